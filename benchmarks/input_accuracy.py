"""Accuracy on Cora with new nodes, and with messy features, through the command line."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import citation, heading, percent, row
from scipy import sparse

METHODS = sys.argv[1:] or ("auto", "dgcn", "gcn")


def nodewave(folder, *arguments):
    command = [sys.executable, "-m", "nodewave", *map(str, arguments), "--quiet"]
    return pl.read_csv(io.BytesIO(subprocess.check_output(command, cwd=folder)))


def write_tables(folder, cora, seed):
    """Write the whole graph, its split into old and new nodes, and a messy node table."""
    rng, n_nodes = np.random.default_rng(seed), cora.graph.n_nodes
    labels = np.full(n_nodes, np.nan)
    labels[cora.train[0]] = cora.train[1]
    keys = pl.DataFrame({"id": range(n_nodes), "label": pl.Series(labels).fill_nan(None).cast(int)})
    words = cora.graph.features.toarray()
    nodes = keys.hstack(pl.DataFrame(words.astype(int)))
    edges = pl.DataFrame(dict(zip(("source", "target"), sparse.triu(cora.graph.adjacency).coords)))
    new = rng.choice(cora.test[0], 300, replace=False).tolist()
    for name, table, ends in ("nodes", nodes, ["id"]), ("edges", edges, ["source", "target"]):
        is_new = pl.any_horizontal(pl.col(ends).is_in(new))
        table.write_csv(folder / f"{name}.csv")
        table.filter(is_new).write_csv(folder / f"new_{name}.csv")
        table.filter(~is_new).write_csv(folder / f"old_{name}.csv")
    messy = np.column_stack(
        [words, rng.lognormal(10, 1, n_nodes), rng.integers(1950, 2025, n_nodes)]
    )
    messy[rng.random(messy.shape) < 0.01] = np.nan
    keys.hstack(pl.DataFrame(messy).fill_nan(None)).write_csv(folder / "messy.csv")
    return new


def measure(cora, method, seed):
    def accuracy(table, nodes):
        answers = table.filter(pl.col("id").is_in(list(nodes)))
        return np.mean(answers["label"].to_numpy() == cora.labels[answers["id"]])

    with tempfile.TemporaryDirectory() as folder:
        new, options = write_tables(Path(folder), cora, seed), ("--method", method, "--seed", seed)
        whole = nodewave(folder, "label", "edges.csv", "--nodes", "nodes.csv", *options)
        messy = nodewave(folder, "label", "edges.csv", "--nodes", "messy.csv", *options)
        nodewave(
            folder, "label", "old_edges.csv", "--nodes", "old_nodes.csv", "--save", "m.nw", *options
        )
        later = nodewave(folder, "predict", "m.nw", "new_nodes.csv", "--edges", "new_edges.csv")
    test = cora.test[0]
    return accuracy(whole, new), accuracy(later, new), accuracy(whole, test), accuracy(messy, test)


if __name__ == "__main__":
    cora = citation("cora")
    heading(
        "Cora, 3 draws, %", "300 nodes, seen unlabelled", "The same, new", "Clean", "Noise and gaps"
    )
    for method in METHODS:
        row(method, *map(percent, zip(*(measure(cora, method, seed) for seed in range(3)))))

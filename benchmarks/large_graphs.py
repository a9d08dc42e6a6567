"""Time, memory and accuracy on large graphs. Name the parts to run, or none for all.

The generated files are kept in the folder ``NODEWAVE_SCRATCH``, by default ``scratch``.
"""

import subprocess
import sys
import time

import graphs
import numpy as np
import polars as pl
import psutil
from common import DEVICE, PARTS, SCRATCH, heading, percent, process, row
from planted import write_planted
from scipy import sparse
from sknetwork.classification import DiffusionClassifier

import nodewave as nw

OUT = SCRATCH / "labelled.parquet"


def accuracy(truth):
    table = pl.read_parquet(OUT)
    ids = table["id"].to_numpy() if "id" in table else np.arange(len(truth))
    is_right = table["label"].to_numpy() == truth[ids]
    return f"{100 * is_right[ids >= len(truth) // 100].mean():.1f}"


def label(*arguments):
    return "-m", "nodewave", "label", *arguments, "--out", OUT, "--quiet", "--device", DEVICE


def parquet():
    heading("From Parquet to predictions", "Seconds", "Peak GB", "%")
    for n_nodes in 100_000, 1_000_000:
        edges, nodes, truth = write_planted(SCRATCH / str(n_nodes), n_nodes)
        runs = {m: label(edges, "--nodes", nodes, "--method", m) for m in ("auto", "gcn", "dgcn")}
        runs["PyG on sampled neighbours"] = "large_pyg.py", edges, nodes, OUT, f"--{DEVICE}"
        runs["logistic regression on SIGN features"] = "large_sign.py", edges, nodes, OUT
        for name, command in runs.items():
            seconds, peak, _ = process(*command)
            row(f"{n_nodes:,} nodes, {name}", f"{seconds:.1f}", f"{peak:.2f}", accuracy(truth))


def relations():
    """The same million nodes. Direction and types are random, so they only cost."""
    edges, nodes, truth = write_planted(SCRATCH / "1000000", 1_000_000)
    table, typed = pl.read_parquet(edges), edges.with_name("typed.parquet")
    table.with_columns(type=pl.format("t{}", pl.int_range(pl.len()) % 3)).write_parquet(typed)
    heading("1,000,000 nodes", "Seconds", "Peak GB", "%")
    runs = {"Undirected": (edges, "--undirected"), "Three directed types": (typed, "--directed")}
    for title, given in runs.items():
        seconds, peak, _ = process(*label(*given, "--nodes", nodes))
        row(title, f"{seconds:.1f}", f"{peak:.2f}", accuracy(truth))


def saved():
    """Private memory is what is resident and not backed by a file, sampled every 20 ms."""
    edges, nodes, truth = write_planted(SCRATCH / "5000000", 5_000_000)
    graph = edges.with_name("graph.nwg")
    heading("5,000,000 nodes", "Seconds", "Private GB", "%")
    runs = {"pack": ("-m", "nodewave", "pack", edges, "--nodes", nodes, "--save", graph, "--quiet")}
    runs |= {method: label(graph, "--method", method) for method in ("auto", "gcn", "dgcn")}
    for name, command in runs.items():
        start, peak, run = (
            time.perf_counter(),
            0,
            psutil.Popen([sys.executable, *map(str, command)]),
        )
        while run.poll() is None:
            memory = run.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        if run.returncode:
            raise subprocess.CalledProcessError(run.returncode, command)
        seconds = time.perf_counter() - start
        row(name, f"{seconds:.0f}", f"{peak / 1e9:.2f}", "" if name == "pack" else accuracy(truth))


def batches():
    heading("500 labels, 3 draws, %", "Whole graph", "Batches of 256", "Batches of 64")
    for name in "pubmed", "coauthor":
        graph, nodes, labels = graphs.load(name)
        draws = [graphs.draw(nodes, labels, seed) for seed in range(3)]
        for kind in nw.GCN, nw.DGCN:
            models = [kind(graph, batch_size=size, random_state=0) for size in (None, 256, 64)]
            scores = ([model.fit(*a).score(*b) for a, b in draws] for model in models)
            row(f"{kind.__name__}, {name}", *map(percent, scores))


def arxiv():
    graph, split = graphs.load("arxiv")[0], np.load(graphs.path(graphs.FILES["arxiv"]["edges"]))
    train, test = (
        (split[name], split["labels"][split[name]]) for name in ("idx_train", "idx_test")
    )
    heading("ogbn-arxiv without features or validation labels", "%")
    models = (nw.NodeClassifier(graph, random_state=seed) for seed in range(3))
    row("The default, 3 seeds", percent([model.fit(*train).score(*test) for model in models]))
    given = dict(zip(*(part.tolist() for part in train)))
    found = DiffusionClassifier().fit_predict(sparse.csr_matrix(graph.adjacency, copy=True), given)
    row("DiffusionClassifier", f"{100 * (found[test[0]] == test[1]).mean():.1f}")


if __name__ == "__main__":
    for part in PARTS or ("parquet", "relations", "saved", "batches", "arxiv"):
        globals()[part]()

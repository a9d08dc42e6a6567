"""Does the estimate hold for labels as people pick them?  Parts: picks random leaks cost"""

import cProfile
import pstats

import numpy as np
import polars as pl
from common import PARTS, heading, row
from graphs import PICKS, TEN, draw_as, load, path, split
from scipy import sparse

import nodewave as nw

GRAPHS = {
    "used for settings": [name for name in TEN if name not in ("pubmed", "coauthor")],
    "unseen": ["pubmed", "coauthor", "polblogs", "telegram", "squirrel", "minesweeper"],
}
SEEDS = range(1, 3)  # the settings were chosen on seed 0
CHECKS = ("leaks", "find_twins", "examine", "forecast", "_temper", "other_nodes")


def trial(graph, train, test, seed):
    model = nw.NodeClassifier(graph, random_state=seed).fit(*train)
    table = model.predict_table(test[0]).with_columns(truth=pl.Series(test[1].tolist()))
    table = table.filter(status="predicted")
    hits, is_sure = (table["label"] == table["truth"]).to_numpy(), table["confidence"] >= 0.9
    low, high = model.estimate()["interval"] or (None, None)
    found = {"truth": hits.mean(), "low": low, "high": high}
    return found | {"sure": is_sure.sum(), "sure_hits": hits[is_sure.to_numpy()].sum()}


def trials(kinds, seeds):
    found = []
    for group, names in GRAPHS.items():
        for name in names:
            graph, nodes, labels = load(name)
            for kind, seed in ((kind, seed) for kind in kinds for seed in seeds):
                result = trial(graph, *draw_as(kind, graph, nodes, labels, seed), seed)
                found.append({"group": group, "graph": name, "kind": kind} | result)
                row(name, kind, seed, *claim_and_truth(result))
    return pl.DataFrame(found, infer_schema_length=None)


def claim_and_truth(result):
    claim = "withheld" if result["low"] is None else "{low:.0%} to {high:.0%}".format(**result)
    return claim, f"{result['truth']:.1%}"


def summarise(found):
    heading("Draws", "", "Holds or withheld", "Withheld", "≤ 30 points", "Sure and right", "Width")
    width, holds = pl.col("high") - pl.col("low"), pl.col("truth").is_between("low", "high")
    shares = {
        "holds": holds.fill_null(True).mean(),
        "withheld": width.is_null().mean(),
        "narrow": (width <= 0.3).fill_null(False).mean(),
        "sure": pl.sum("sure_hits") / pl.sum("sure"),
        "width": width.mean(),
    }
    for by in pl.col("kind"), pl.col("group"), pl.lit("all"):
        table = found.group_by(by, maintain_order=True).agg(pl.len(), **shares)
        for title, count, *values in table.rows():
            row(title, count, *(f"{value:.1%}" for value in values))


def picks():
    heading("Graph", "Labels", "Seed", "Interval", "Truth")
    summarise(trials(PICKS, SEEDS))


def random():
    heading("Graph", "Labels", "Seed", "Interval", "Truth")
    summarise(found := trials(["random"], range(1, 5)))
    print(f"\nMean accuracy: {found['truth'].mean():.2%}")


def leaks():
    heading("Table, 10 draws", "Accuracy", "Holds or withheld", "Withheld")
    found = pl.DataFrame([{"table": title} | result for title, result in leak_trials()])
    holds, is_withheld = pl.col("truth").is_between("low", "high"), pl.col("low").is_null()
    shares = pl.mean("truth"), holds.fill_null(True).mean().alias("holds"), is_withheld.mean()
    for title, *values in found.group_by("table", maintain_order=True).agg(*shares).rows():
        row(title, *(f"{value:.1%}" for value in values))


def leak_trials():
    """The counties' vote, cut into thirds, beside columns that only the labelled rows fill."""
    edges = path("suite/county_election/edges.parquet")
    table = pl.read_parquet(path("suite/county_election/nodes.parquet"))
    ids, vote, table = table["id"].to_numpy(), table["label"], table.drop("label")
    ninths = (vote.rank("ordinal").to_numpy() - 1) * 9 // len(vote)
    labels = np.array(["low", "middle", "high"])[ninths // 3]
    for seed in range(1, 11):
        kept = np.random.default_rng(seed).permutation(len(ids))[:200]
        train, test = split(ids, labels, kept)
        copy = labels.copy()
        copy[kept[0]] = "low" if copy[kept[0]] != "low" else "high"
        columns = {
            "the number": vote,
            "a sub-class": [f"s{n}" for n in ninths],
            "a near copy": copy,
        }
        yield "as it is", trial(nw.Graph(edges, table), train, test, seed)
        for title, cells in columns.items():
            column = pl.when(pl.col("id").is_in(train[0])).then(pl.Series(cells))
            graph = nw.Graph(edges, table.with_columns(note=column))
            yield f"with {title}", trial(graph, train, test, seed)

        rows = np.r_[np.arange(len(ids)), np.tile(kept, 3)]
        graph = nw.read_graph(nodes=table[rows].with_columns(id=np.arange(len(rows))), knn=10).graph
        twins = np.r_[kept, np.arange(len(ids), len(rows))]
        result = trial(graph, (twins, labels[rows[twins]]), test, seed)
        yield "labelled rows four times, knn=10", result

        graph, nodes, classes = load("airports")
        both, nodes = nw.Graph(sparse.block_diag([graph.adjacency] * 2)), graph.locate(nodes)
        kept = np.random.default_rng(seed).permutation(len(nodes))[:200]
        parts = split(np.r_[nodes, nodes + graph.n_nodes], np.tile(classes, 2), kept)
        yield "two copies of the airports", trial(both, *parts, seed)


def cost():
    """The time of the checks, as a share of the rest of a fit."""
    heading("Graph", "Labels", "Fit, s", "Checks")
    for name in "airports", "cora", "lastfm", "photo", "pubmed", "facebook", "arxiv":
        graph, nodes, labels = load(name)
        for kind in ("random", "hubs") if name != "airports" else ("hubs", "random", "hubs"):
            train, _ = draw_as(kind, graph, nodes, labels, 1)
            with cProfile.Profile() as profile:
                nw.NodeClassifier(graph, random_state=1).fit(*train)
            times = pstats.Stats(profile).get_stats_profile()
            spent = sum(times.func_profiles[check].cumtime for check in CHECKS)
            row(name, kind, f"{times.total_tt:.2f}", f"{spent / (times.total_tt - spent):.1%}")


if __name__ == "__main__":
    for part in PARTS or ("picks", "random", "leaks", "cost"):
        globals()[part]()

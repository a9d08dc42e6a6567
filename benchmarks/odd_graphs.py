"""The default on meaningless relations, a long path, and very many classes."""

import time

import numpy as np
from common import heading, row
from planted import planted
from suite_accuracy import load

import nodewave as nw


def meaningless(name, regime):
    """Give a plain graph's edges a direction, or one of three types, at random."""
    data, rng, cells = load(name), np.random.default_rng(0), []
    edges, ids = data.edges, data.table["id"].to_numpy()
    ends = rng.permuted(edges[["source", "target"]].to_numpy(), axis=1)
    turned = edges.assign(source=ends[:, 0], target=ends[:, 1])
    for data.edges in edges, turned, edges.assign(type=rng.choice(list("abc"), len(edges))):
        scores, n_claims = [], 0
        for seed, known, rest in data.draws(regime):
            facts = (model := data.fit(known, seed)).estimate()
            scores.append(data.score(rest, data.outputs(model, ids)))
            n_claims += any([facts["direction_helps"], *facts["types_help"].values()])
        cells.append(f"{100 * np.mean(scores):.1f}; {n_claims}")
    row(f"{name}, {regime} labels", *cells)


def line(title, graph, classes, known):
    start = time.perf_counter()
    model = nw.NodeClassifier(graph, random_state=0).fit(known, classes[known])
    seconds, rest = time.perf_counter() - start, np.setdiff1d(graph.ids, known)
    row(title, f"{100 * model.score(rest, classes[rest]):.1f}", f"{seconds:.0f}")


if __name__ == "__main__":
    heading("%; draws that claim help", "Plain", "Random direction", "Random types")
    for regime in "few", "many":
        meaningless("cora", regime)
    heading("Graph", "%", "Seconds")
    path, rng = (
        nw.Graph({"source": range(4999), "target": range(1, 5000)}),
        np.random.default_rng(0),
    )
    line(
        "A path of 5,000 in four parts, 100 labels",
        path,
        np.arange(5000) // 1250,
        rng.permutation(5000)[:100],
    )
    ends, features, classes = planted(8000, 32, 2000, agreement=0.6, signal=1)
    graph = nw.Graph(dict(zip(("source", "target"), np.sort(ends, axis=0))), features)
    line("2,000 classes on 8,000 nodes, half labelled", graph, classes, np.arange(4000))

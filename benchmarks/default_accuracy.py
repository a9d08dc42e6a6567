"""Accuracy, calibration and honesty of the default method. Name the parts to run, or none for all.

``--cache FOLDER`` keeps each graph's results, so that a long run can be done in pieces.
"""

import argparse
import json
from pathlib import Path

import graphs
import numpy as np
from common import CITATIONS, citation, heading, percent, row
from node_peers import PEERS
from scipy import sparse
from sklearn.preprocessing import normalize

import nodewave as nw
from nodewave.targets.metrics import wilson

ROW_NORMS = {"cora": "l1", "citeseer": "l1", "coauthor": "l2"}  # of the features for PyG
OTHERS = ("tolokers", "polblogs", "school")  # never used to choose a setting


def cached(key, compute):
    path = OPTIONS.cache and OPTIONS.cache / f"{key}.json"
    if path and path.exists():
        return json.loads(path.read_text())
    result = compute()
    if path:
        path.write_text(json.dumps(result))
    return result


def ours(graph, train, rest, seed):
    model = nw.NodeClassifier(graph, random_state=seed).fit(*train)
    odds, estimate = model.predict_proba(rest[0]), model.estimate()
    hits, confidence = model.classes_[odds.argmax(1)] == rest[1], odds.max(1)
    gaps = np.bincount((confidence * 10).astype(int).clip(0, 9), confidence - hits)
    if estimate["interval"] is None:  # no claim counts as a miss
        estimate |= {"accuracy": 0.5, "interval": (2, 3)}
    (low, high), plain = estimate["interval"], wilson(estimate["accuracy"], len(train[0]), 1.645)
    return {
        "accuracy": hits.mean(),
        "ece": abs(gaps).sum() / len(hits),
        "covered": bool(low <= hits.mean() <= high),
        "width": (high - low) / (plain[1] - plain[0]),
        "helps": estimate["graph_helps"],
    }


def draws_of(name, n_labels=None, n_draws=10):
    graph, nodes, labels = graphs.load(name)
    return [(graph, *graphs.draw(nodes, labels, seed, n_labels), seed) for seed in range(n_draws)]


def our_runs(name, n_labels=None, n_draws=10):
    return cached(
        f"ours-{name}-{n_labels}", lambda: [ours(*d) for d in draws_of(name, n_labels, n_draws)]
    )


def peer_score(name, peer, graph, train, rest, seed):
    if peer == "PyG GCN-64" and name in ROW_NORMS:
        graph = nw.Graph(graph.adjacency, normalize(graph.features.copy(), ROW_NORMS[name]))
    return np.mean(PEERS[peer](graph, train, rest[0], seed) == rest[1])


def peer_runs(name, n_draws=10):
    def compute():
        draws = draws_of(name, None, n_draws)
        return {peer: [peer_score(name, peer, *draw) for draw in draws] for peer in PEERS}

    return cached(f"peers-{name}", compute)


def mean(runs, key):
    return np.mean([run[key] for run in runs])


def compare(names, n_draws):
    heading(f"5% labelled, {n_draws} draws, %", *PEERS, "nodewave", "Lead", "ECE")
    leads, errors = [], []
    for name in names:
        runs, peers = (
            our_runs(name, None, n_draws),
            [np.mean(s) for s in peer_runs(name, n_draws).values()],
        )
        leads.append(100 * (mean(runs, "accuracy") - max(peers)))
        errors.append(mean(runs, "ece"))
        scores = [f"{100 * score:.1f}" for score in (*peers, mean(runs, "accuracy"))]
        row(name, *scores, f"{leads[-1]:+.1f}", f"{errors[-1]:.3f}")
    row("Mean", *[""] * 5, f"{np.mean(leads):+.1f}", f"{np.mean(errors):.3f}")


def ten():
    compare(graphs.TEN, 10)


def others():
    compare(OTHERS, 5)


def intervals():
    heading("The 90% interval", "Draws", "Holds the accuracy", "Width, against Wilson's")
    usual = [run for name in graphs.TEN for run in our_runs(name)]
    few = [run for name in ("cora", "citeseer", "email", "airports") for run in our_runs(name, 30)]
    for title, runs in ("5% labelled", usual), ("30 labels", few), ("All", usual + few):
        row(title, len(runs), f"{mean(runs, 'covered'):.0%}", f"{mean(runs, 'width'):.2f}")


def public():
    heading("Public split, 10 seeds", "%")
    for name in CITATIONS:
        graph, _, train, validation, test = citation(name)
        models = (nw.NodeClassifier(graph, random_state=seed) for seed in range(10))
        row(name, percent([model.fit(*train, validation).score(*test) for model in models]))


def scarce():
    heading("10 draws, %", "nodewave", "Peer", "Says that the graph does not help")
    for name in "cora", "citeseer":
        graph, nodes, labels = graphs.load(name)
        draws = [(graph, *graphs.draw_by_class(nodes, labels, seed, 3), seed) for seed in range(10)]
        against(name, "3 labels a class, beside PyG", draws, "PyG GCN-64")
    draws = []
    for graph, train, rest, seed in draws_of("cora"):
        ends = np.random.default_rng(seed).integers(graph.n_nodes, size=(2, graph.n_edges))
        edges = sparse.coo_array((np.ones(graph.n_edges), tuple(ends)), graph.adjacency.shape)
        draws.append((nw.Graph(edges, graph.features), train, rest, seed))
    against("cora", "random edges, beside logistic regression", draws, "Logistic")
    against("generated", "unlike neighbours, beside PyG", list(map(ring, range(10))), "PyG GCN-64")


def ring(seed, n_nodes=2400, n_classes=6):
    """Draw a graph without features, whose classes form a ring: most edges join one to the next."""
    rng, nodes = np.random.default_rng(seed), np.arange(n_nodes)
    sources, targets = rng.choice(nodes, (2, 6 * n_nodes))
    following = targets - targets % n_classes + (sources + 1) % n_classes
    ends = sources, np.where(rng.random(len(sources)) < 0.8, following, targets)
    graph = nw.Graph(sparse.coo_array((np.ones(len(sources)), ends), (n_nodes,) * 2))
    return graph, *graphs.draw(nodes, nodes % n_classes, seed), seed


def against(name, title, draws, peer):
    runs = [ours(*draw) for draw in draws]
    denials = sum(run["helps"] is False for run in runs)
    theirs = percent([peer_score(name, peer, *draw) for draw in draws])
    row(
        f"{name}, {title}",
        percent([run["accuracy"] for run in runs]),
        theirs,
        f"{denials} of {len(runs)}",
    )


def suspects():
    graph, _, (nodes, labels), *_ = citation("cora")
    found = []
    for seed in range(10):
        rng, noisy = np.random.default_rng(seed), labels.copy()
        flipped = rng.choice(len(nodes), 14, replace=False)
        noisy[flipped] = (noisy[flipped] + rng.integers(1, 7, 14)) % 7
        model = nw.NodeClassifier(graph, random_state=seed).fit(nodes, noisy)
        found.append(np.isin(model.suspects(14)["id"], nodes[flipped]).sum())
    heading("Cora, 14 of 140 labels flipped, 10 draws", "Flipped ones among the first 14 suspects")
    row("suspects", f"{np.mean(found):.1f} ± {np.std(found):.1f}")


def explanations():
    """Delete ten words from the whole graph: those named, or random ones from near the node."""
    graph, _, train, _, (nodes, _) = citation("cora")
    model, rng = nw.NodeClassifier(graph, random_state=0).fit(*train), np.random.default_rng(0)

    def drop(node, columns):
        kept = sparse.diags_array(1.0 - np.isin(np.arange(graph.features.shape[1]), columns))
        changed = type(model._inputs())(
            nw.Graph(graph.adjacency, graph.features @ kept), model.preparation_
        )
        before, after = model.probabilities_[node], model._link(model._infer(changed))[node]
        return before.max() - after[before.argmax()]

    drops = []
    for node in rng.choice(nodes, 50, replace=False):
        named = model.explain(node).features["feature"].cast(int)
        nearby = graph.features[[node, *graph.adjacency[[node]].indices]].indices
        drops.append((drop(node, named), drop(node, rng.choice(np.unique(nearby), 10))))
    heading(
        "Cora, 50 nodes", "The 10 words named", "10 random words of the node and its neighbours"
    )
    row("Fall in probability", *(f"{value:.3f}" for value in np.mean(drops, axis=0)))


def ablation():
    """Add DGCN's further options one by one."""
    data, settings = [citation(name) for name in CITATIONS], {"hidden": (32,), "epochs": 150}
    heading("DGCN, public split, 3 seeds, %", *CITATIONS)
    for title, more in {
        "As in the paper": {},
        "+ 8 hops": {"hops": 8, "learning_rate": 0.03, "input_dropout": 0.5},
        "+ node dropout 0.3": {"node_dropout": 0.3},
        "+ a sharpened target": {"temperature": 0.2, "consistency": 1.5, "weight_decay": 1.5e-3},
        "The adjacency in place of the PPMI view": {"second_view": "adjacency"},
    }.items():
        settings |= more
        scores = [
            [
                nw.DGCN(d.graph, random_state=s, **settings)
                .fit(*d.train, d.validation)
                .score(*d.test)
                for s in range(3)
            ]
            for d in data
        ]
        row(title, *map(percent, scores))


PARTS = (public, ten, others, intervals, scarce, suspects, explanations, ablation)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(part.__name__ for part in PARTS))
    parser.add_argument("--cache", type=Path)
    OPTIONS = parser.parse_args()
    for part in PARTS:
        if part.__name__ in OPTIONS.parts or not OPTIONS.parts:
            part()

"""The default on public splits and with scarce labels. Name the parts to run, or none for all."""

import copy

import graphs
import numpy as np
from common import CITATIONS, PARTS, citation, heading, percent, row
from node_peers import PEERS
from scipy import sparse
from sklearn.preprocessing import normalize

import nodewave as nw

ROW_NORMS = {"cora": "l1", "citeseer": "l1", "coauthor": "l2"}  # of the features for PyG


def draws_of(name):
    graph, nodes, labels = graphs.load(name)
    return [(graph, *graphs.draw(nodes, labels, seed, None), seed) for seed in range(10)]


def peer_score(name, peer, graph, train, rest, seed):
    if peer == "PyG GCN-64" and name in ROW_NORMS:
        graph = nw.Graph(graph.adjacency, normalize(graph.features.copy(), ROW_NORMS[name]))
    return np.mean(PEERS[peer](graph, train, rest[0], seed) == rest[1])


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
    models = [nw.NodeClassifier(g, random_state=seed).fit(*train) for g, train, _, seed in draws]
    ours = percent([model.score(*draw[2]) for model, draw in zip(models, draws)])
    denials = sum(model.estimate()["graph_helps"] is False for model in models)
    theirs = percent([peer_score(name, peer, *draw) for draw in draws])
    row(f"{name}, {title}", ours, theirs, f"{denials} of {len(draws)}")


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
        words = graph.encoded._replace(matrix=graph.features @ kept)
        (changed := copy.copy(model)).graph_ = graph.of(graph, encoded=words)
        before, after = (own.predict_proba([node])[0] for own in (model, changed.extend()))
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


if __name__ == "__main__":
    for part in PARTS or ("public", "scarce", "suspects", "explanations", "ablation"):
        globals()[part]()

"""The public graphs of the benchmarks, read from ``NODEWAVE_DATA`` as they lie."""

import os
from pathlib import Path

import numpy as np
from common import CITATIONS, citation
from scipy.sparse.csgraph import breadth_first_order

import nodewave as nw

FILES = {
    "photo": {"edges": "npz/amazon_photo.npz"},
    "coauthor": {"edges": "npz/coauthor_cs.npz"},
    "facebook": {
        "edges": "facebook_pages/facebook_edges.csv",
        "labels": "facebook_pages/facebook_target.csv",
        "features": "facebook_pages/facebook.json",
    },
    "actor": {"edges": "actor/out1_graph_edges.txt", "nodes": "actor/out1_node_feature_label.txt"},
    "lastfm": {"edges": "lastfm_asia/edges.csv", "labels": "lastfm_asia/target.csv"},
    "email": {
        "edges": "email_eu_core/email-Eu-core.txt",
        "labels": "email_eu_core/email-Eu-core-department-labels.txt",
    },
    "airports": {
        "edges": "airports/usa-airports.edgelist",
        "labels": "airports/labels-usa-airports.txt",
    },
    "tolokers": {"edges": "npz/tolokers.npz"},
    "arxiv": {"edges": "npz/ogbn_arxiv.npz"},
    "nell": {"edges": "nell/nell_0.001_partial_labels.npz"},
    "simplified_nell": {"edges": "nell/nell_simplified_partial_labels.npz"},
    "polblogs": {"edges": "formats/polblogs.gml"},
    "school": {"edges": "formats/sp_data_school_day_1_g.gexf"},
}
OPTIONS = {
    "facebook": {"target": "page_type"},
    "polblogs": {"target": "value", "ignore": ["label", "source"]},
    "school": {"target": "classname", "ignore": ["label"], "weight": ""},
}
TEN = (*CITATIONS, *list(FILES)[:7])
PICKS = ("hubs", "degree²", "breadth-first", "by class")


def path(name):
    return Path(os.environ["NODEWAVE_DATA"], name)


def load(name):
    """Return the graph, the ids of its labelled nodes, and their labels."""
    if name in CITATIONS:
        graph, labels, *_ = citation(name)
        return graph, np.flatnonzero(labels >= 0), labels[labels >= 0]
    if name not in FILES:
        folder = path("suite") / name
        words = folder / "features.npz"
        files = {"nodes": folder / "nodes.parquet", "features": words if words.exists() else None}
        return nw.read_graph(folder / "edges.parquet", **files, target="label", unlabelled="")
    files = {role: path(file) for role, file in FILES[name].items()}
    return nw.read_graph(**files, **OPTIONS.get(name, {}), unlabelled=-1)


def split(nodes, labels, kept):
    rest = np.setdiff1d(np.arange(len(nodes)), kept)
    return (nodes[kept], labels[kept]), (nodes[rest], labels[rest])


def draw(nodes, labels, seed, n_labels=None):
    """Keep ``n_labels`` at random: by default 5%, but 50 to 500. Return them and the rest."""
    n_labels = n_labels or int(np.clip(0.05 * len(nodes), 50, 500))
    return split(nodes, labels, np.random.default_rng(seed).permutation(len(nodes))[:n_labels])


def draw_by_class(nodes, labels, seed, per_class):
    rng = np.random.default_rng(seed)
    kept = [rng.permutation(np.flatnonzero(labels == c))[:per_class] for c in np.unique(labels)]
    return split(nodes, labels, np.concatenate(kept))


def draw_as(kind, graph, nodes, labels, seed, n_labels=200):
    """Pick labels as people do; ``kind`` is one of `PICKS`."""
    rng, positions = np.random.default_rng(seed), graph.locate(nodes)
    degrees = np.diff(graph.adjacency.indptr)[positions].astype(float)
    if kind == "by class":
        return draw_by_class(nodes, labels, seed, max(n_labels // len(np.unique(labels)), 2))
    if kind == "hubs":
        order = np.lexsort((rng.random(len(nodes)), -degrees))
    elif kind == "degree²":
        order = np.argsort(rng.exponential(size=len(nodes)) / (degrees**2 + 1e-9))
    elif kind == "breadth-first":  # from a node of the largest component
        sizes = np.bincount(graph.components)[graph.components[positions]]
        start = rng.choice(positions[sizes == sizes.max()])
        turns = np.full(graph.n_nodes, graph.n_nodes)
        visited = breadth_first_order(graph.adjacency.copy(), start, return_predecessors=False)
        turns[visited] = np.arange(len(visited))
        order = np.argsort(turns[positions], kind="stable")
    else:
        order = rng.permutation(len(nodes))
    return split(nodes, labels, order[:n_labels])

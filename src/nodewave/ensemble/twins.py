"""Labelled nodes that are near copies of each other. Held out apart, they would be too easy."""

import numpy as np
import scipy

from nodewave.data.adjacency import merge_edges
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.nearest import nearest
from nodewave.linalg.rows import LazyRows
from nodewave.targets.target import Labels

FEWEST = 10  # nodes to compare, and groups to make folds of


def find_twins(inputs: NodeInputs, labelled: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Return for each labelled node the index of its first twin, or its own.

    Twins are far closer to each other than unlabelled nodes are to any label: in their features
    or, if there are none, in their neighbours.
    """
    graph, firsts = inputs.graph, np.arange(len(labelled))
    if inputs.features.shape[1]:
        points, is_known = inputs.projected, graph.described
    else:  # a random projection of each row of the adjacency keeps its distances
        noise = np.random.default_rng(0).standard_normal((graph.n_nodes, 8), dtype=np.float32)
        points = LazyRows(graph.n_nodes, lambda rows: graph.adjacency[rows] @ noise)
        is_known = np.diff(graph.adjacency.indptr) > 0
    rows, rest = np.flatnonzero(is_known[labelled]), rest[is_known[rest]][:300]
    if min(len(rows), len(rest)) < FEWEST:
        return firsts
    own, step = points[labelled[rows]].astype(float), len(rows) // 300 + 1
    theirs, ours = _distances(points[rest], own, 0), _distances(own[::step], own, 1)
    reach = np.quantile(theirs, 0.2) / 2 - 1e-5
    if (ours < reach).mean() < max(0.1, 3 * (theirs < reach).mean()):
        return firsts
    others, distances = nearest(own, min(10, len(own) - 1))
    pairs = rows[(is_near := distances < reach).nonzero()[0]], rows[others[is_near]]
    groups = scipy.sparse.csgraph.connected_components(merge_edges(*pairs, None, len(firsts))[0])[1]
    return np.unique(groups, return_index=True)[1][groups] if groups.max() >= FEWEST else firsts


def _distances(points: np.ndarray, others: np.ndarray, rank: int) -> np.ndarray:
    """Return each point's distance to the nearest of the others, or to the second nearest."""
    points = points.astype(float)  # or rounding would set exact copies apart
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T
    squares += (others**2).sum(axis=1)
    return np.sqrt(np.partition(squares, rank)[:, rank].clip(0))


def shared_folds(labels: Labels, twins: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    firsts, groups = np.unique(twins, return_inverse=True)
    return labels.target.folds(labels.values[firsts], n_folds, seed)[groups]

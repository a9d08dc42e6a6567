"""Short dense descriptions of nodes: principal directions, embeddings and degree features."""

from typing import Any

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.graph_ops.ppmi import ppmi
from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import Matrix, reciprocal, with_entries
from nodewave.linalg.rows import held
from nodewave.linalg.sparse_kernel import Product, multiplier

MOST_WALKED = 200_000  # nodes


def top_directions(product: Product, size: int, rank: int, rounds: int) -> tuple[Any, Any]:
    """Return the leading eigenvectors and values of a positive map, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((size, min(rank + 8, size)), dtype=np.float32)
    for _ in range(rounds):
        basis = _orthonormal(product(basis))
    values, turn = np.linalg.eigh(basis.T @ product(basis))
    return basis @ turn[:, : -rank - 1 : -1], values[: -rank - 1 : -1].clip(0)


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    """Whiten the columns, which takes a fraction of the time of QR on a tall matrix."""
    values, turn = np.linalg.eigh((basis.T @ basis).astype(np.float64))
    scale = reciprocal(np.sqrt(np.where(values > 1e-7 * abs(values[-1]), values, 0)))
    return basis @ (turn * scale).astype(np.float32)


def degree_features(view: View) -> np.ndarray:
    """Return (n_nodes, 4): log degree, its mean one and two steps away, and the share of walks."""
    own = np.log1p(view.states.sums(np.diff(view.links.indptr)), dtype=np.float32)[:, None]
    near = held(view.neighbor_means(own))
    shares = reciprocal(view.degrees).clip(max=1e20).astype(np.float32)[:, None]
    walks = held(view.neighbor_means(shares)) * view.degrees[:, None]
    further = held(view.neighbor_means(near))
    return np.hstack([own, near, further, np.log(0.01 + walks)], dtype=float)


def positional_embedding(graph: BaseGraph, seed: int) -> np.ndarray:
    """Return unit rows that are alike for nodes in one region: an SVD of the PPMI matrix.

    Where its walks would take too long, the leading eigenvectors of the graph stand in.
    """
    if graph.n_nodes <= MOST_WALKED:
        n_walks = int(np.clip(400_000 // graph.n_nodes, 4, 20))
        step, rounds = multiplier(ppmi(graph, 10, 5, n_walks, random_state=seed)), 3
    else:
        view = View(graph.adjacency, 1.0)
        step, rounds = lambda x: view.step(x.copy()) + x, 8
    vectors, values = top_directions(lambda x: step(step(x)), graph.n_nodes, 64, rounds)
    return unit_rows(vectors * values**0.25)


def evened(adjacency: sparse.csr_array, usual: float) -> View:
    """Return the graph with weights ``w / (w + usual)``: one heavy edge would dominate."""
    weights = adjacency.data
    if len(weights) and weights.min() < weights.max():
        adjacency = with_entries(adjacency, weights / (weights + usual))
    return View(adjacency, 0.0)


def spectral_embedding(view: View) -> np.ndarray:
    """Return the graph's strongest eigenvectors, of either sign, for `spectral_rows`.

    Negative eigenvalues tell which nodes have like neighbours, however those differ from them.
    """
    # Adding the mean degree keeps small loose parts from claiming the largest eigenvalues.
    scale = reciprocal(np.sqrt(view.degrees + view.degrees.mean())).astype(np.float32)[:, None]
    links = multiplier(view.links)
    vectors, values = top_directions(
        lambda x: scale * links(scale * scale * links(scale * x)), view.n_nodes, 32, 8
    )
    # The first follows the degrees, so the second sets the scale, unless it is only rounding.
    unit = max(values[:2].min(), 1e-6 * values[0])
    return vectors * (scale / scale.max()) * (values / unit).clip(max=1) ** 1.5


def spectral_rows(view: View, known: np.ndarray) -> np.ndarray:
    """Return unit rows: each node's mean of the embedding at its ``known`` neighbours.

    A new node with none is like those two steps away, whatever the eigenvalues' signs.
    """
    found = unit_rows(held(view.neighbor_means(_padded(known, view.n_nodes))))
    apart = len(known) + np.flatnonzero(~found[len(known) :].any(axis=1))
    return _filled(found, apart, view.links[apart] @ view.links) if len(apart) else found


def grown_embedding(known: np.ndarray, adjacency: sparse.csr_array) -> np.ndarray:
    """Put each node beyond the ``known`` ones in the middle of its neighbours."""
    new = np.arange(len(known), adjacency.shape[0])
    return _filled(_padded(known, adjacency.shape[0]), new, adjacency[new]) if len(new) else known


def _padded(x: np.ndarray, n_rows: int) -> np.ndarray:
    return np.pad(x, ((0, n_rows - len(x)), (0, 0)))


def _filled(found: np.ndarray, rows: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Set empty ``rows`` to the mean of those that they have ``links`` to."""
    n_before, n_placed = -1, 0
    while n_placed > n_before:  # new nodes may reach the known ones only through each other
        found[rows] = unit_rows(links @ found)
        n_before, n_placed = n_placed, int(found[rows].any(axis=1).sum())
    return found


def unit_rows(x: np.ndarray) -> np.ndarray:
    return (x * reciprocal(np.linalg.norm(x, axis=1, keepdims=True))).astype(np.float32)


def principal_directions(features: Matrix, rank: int) -> np.ndarray:
    """Return (n_features, rank): the leading right singular vectors."""
    sample = features[:: features.shape[0] // 50_000 + 1]
    forward, back = multiplier(sample), multiplier(sample.T)
    return top_directions(lambda x: back(forward(x)), features.shape[1], rank, 3)[0]

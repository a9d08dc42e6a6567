"""Short dense descriptions of nodes: their features' main directions, their place, their role."""

import numpy as np
from scipy import sparse

from nodewave.algorithms.normalize import local_view, reciprocal, transitions
from nodewave.algorithms.ppmi import ppmi
from nodewave.algorithms.products import Product, multiplier
from nodewave.graph import Graph
from nodewave.tables.matrices import Matrix

MOST_WALKED = 200_000  # nodes


def top_directions(
    product: Product, size: int, rank: int, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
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


def roles(adjacency: sparse.csr_array) -> np.ndarray:
    """Return (n_nodes, 4): log degree, its mean one and two steps away, and the share of walks."""
    step, degrees = transitions(adjacency), np.diff(adjacency.indptr).astype(float)
    own = np.log1p(degrees)
    near = step @ own
    return np.column_stack([own, near, step @ near, np.log(0.01 + step.sum(axis=0))])


def places(graph: Graph, seed: int, rank: int = 64) -> np.ndarray:
    """Return unit rows that are alike for nodes in one region: an SVD of the PPMI matrix.

    Where its walks would take too long, the leading eigenvectors of the graph stand in.
    """
    if graph.n_nodes <= MOST_WALKED:
        n_walks = int(np.clip(400_000 // graph.n_nodes, 4, 20))
        matrix = ppmi(graph, 10, 5, n_walks, random_state=seed)
    else:
        matrix = local_view(graph) + sparse.eye_array(graph.n_nodes)
    product = multiplier(matrix)
    rounds = 3 if graph.n_nodes <= MOST_WALKED else 8
    vectors, values = top_directions(lambda x: product(product(x)), graph.n_nodes, rank, rounds)
    return unit_rows(vectors * values**0.25)


def grown_places(known: np.ndarray, adjacency: sparse.csr_array) -> np.ndarray:
    """Put each node beyond the ``known`` ones in the middle of its neighbours."""
    n_known = len(known)
    if n_known == adjacency.shape[0]:
        return known
    found, links = np.pad(known, ((0, adjacency.shape[0] - n_known), (0, 0))), adjacency[n_known:]
    n_placed = -1
    # New nodes may reach the known ones only through each other.
    while n_placed < (n_placed := int(found[n_known:].any(axis=1).sum())):
        found[n_known:] = unit_rows(links @ found)
    return found


def unit_rows(x: np.ndarray) -> np.ndarray:
    return (x * reciprocal(np.linalg.norm(x, axis=1, keepdims=True))).astype(np.float32)


def main_directions(features: Matrix, rank: int) -> np.ndarray:
    """Return (n_features, rank): the leading right singular vectors."""
    sample = features[:: features.shape[0] // 50_000 + 1]
    forward, back = multiplier(sample), multiplier(sample.T)
    return top_directions(lambda x: back(forward(x)), features.shape[1], rank, 3)[0]

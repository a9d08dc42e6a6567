"""Place nodes in the plane so that neighbours lie close together."""

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.graph_ops.embedding import top_directions
from nodewave.graph_ops.normalize import local_view
from nodewave.linalg.sparse_kernel import CSR, kernel_arrays, multiplier
from nodewave.runtime.kernels import kernel

MOST_MOVES = 6_000_000


def spectral_layout(graph: BaseGraph) -> np.ndarray:
    """Return the two smoothest eigenvectors that are not constant, which unfold a grid or a cap."""
    step = multiplier((local_view(graph) + sparse.eye_array(graph.n_nodes)) / 2)
    vectors = top_directions(lambda x: step(step(step(step(x)))), graph.n_nodes, 3, 60)[0]
    vectors = np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1])))
    return vectors[:, 1:] / np.sqrt(1 + graph.adjacency.sum(axis=1))[:, None]


def force_layout(graph: BaseGraph, start: np.ndarray) -> np.ndarray:
    """Refine ``start``: edges pull their ends together, and random pairs push apart."""
    rng = np.random.default_rng(0)
    points = 4 * start / (start.std() or 1) + rng.normal(0, 0.5, start.shape)
    n_moves = min(200 * graph.n_nodes, MOST_MOVES)
    draws = rng.integers(graph.n_nodes, size=(2, n_moves), dtype=np.int32)
    _move(kernel_arrays(graph.adjacency, None), *draws, points)
    return points


@kernel
def _move(csr: CSR, nodes: np.ndarray, others: np.ndarray, points: np.ndarray) -> None:
    indptr, indices, _ = csr
    for move in range(nodes.size):
        node, rate = nodes[move], 1 - move / nodes.size
        degree = indptr[node + 1] - indptr[node]
        for turn in range(4 if degree else 0):
            other = others[move - turn] if turn else indices[indptr[node] + others[move] % degree]
            dx, dy = points[other, 0] - points[node, 0], points[other, 1] - points[node, 1]
            square = dx * dx + dy * dy
            pull = rate / (1 + square) * (-0.5 / (square + 0.1) if turn else 1.0)
            points[node, 0] += pull * dx
            points[node, 1] += pull * dy

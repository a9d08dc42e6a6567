"""Place nodes in the plane so that neighbours lie close together."""

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.graph_ops.embedding import top_directions
from nodewave.graph_ops.views import View
from nodewave.linalg.sparse_kernel import CSR, kernel_arrays, multiplier
from nodewave.runtime.kernels import kernel

MOST_MOVES, MOST_PARTS = 6_000_000, 6


def spectral_layout(graph: BaseGraph) -> np.ndarray:
    """Lay the larger parts out side by side, and put all other nodes in rows below them."""
    sizes, points = np.bincount(graph.components), np.full((graph.n_nodes, 2), np.nan)
    left, parts = 0.0, np.argsort(-sizes, stable=True)[:MOST_PARTS]
    for part in parts[sizes[parts] > 3]:
        nodes, side = np.flatnonzero(graph.components == part), np.sqrt(sizes[part] / sizes.max())
        own = _smoothest(graph.adjacency[nodes][:, nodes])
        points[nodes] = side * (own - own.min(axis=0)) / (np.ptp(own, axis=0) + 1e-12) + (left, 0)
        left += side + 0.1
    rest = np.flatnonzero(np.isnan(points[:, 0]))
    width = int(np.sqrt(graph.n_nodes)) + 1
    rows, columns = np.divmod(np.argsort(np.argsort(graph.components[rest], stable=True)), width)
    points[rest] = np.c_[columns * max(left, 1), -1 - rows - 0.3 * (columns % 2)] / width
    return points


def _smoothest(adjacency: sparse.csr_array) -> np.ndarray:
    """Return the two smoothest eigenvectors that are not constant, which unfold a grid or a cap."""
    view, n_nodes = View(adjacency, adjacency.data.mean()), adjacency.shape[0]
    step = multiplier((view.matrix + sparse.eye_array(n_nodes)) / 2)
    vectors = top_directions(lambda x: step(step(step(step(x)))), n_nodes, 3, 60)[0]
    return vectors[:, 1:] * view.scale[:, None]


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

"""The normalised matrices that the networks propagate over."""

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import reciprocal, scale_rows
from nodewave.runtime.errors import check_number


def local_view(graph: BaseGraph) -> sparse.csr_array:
    """Return ``norm(W + I)``, the matrix of a GCN.

    >>> nw.local_view(nw.grid_graph(1, 2)).toarray().round(2).tolist()
    [[0.73, 0.27], [0.27, 0.73]]
    """
    return View(graph.adjacency, 1.0).matrix


def scaled_laplacian(graph: BaseGraph, lambda_max: float | str = 2.0) -> sparse.csr_array:
    """Return ``2 L / λmax − I`` for ``L = I − norm(W)``; ``"auto"`` computes a bound on λmax.

    >>> nw.scaled_laplacian(nw.grid_graph(1, 2)).toarray().round(2).tolist()
    [[0.0, -1.0], [-1.0, 0.0]]
    """
    normalized = View(graph.adjacency, 0.0).matrix
    identity = sparse.eye_array(graph.n_nodes, format="csr")
    if lambda_max == "auto":
        lambda_max = min(_top_eigenvalue_bound(identity - normalized), 2.0)
    check_number("lambda_max, unless 'auto',", lambda_max, zero=False)
    scale = 2 / float(lambda_max)
    return sparse.csr_array((scale - 1) * identity - scale * normalized)


def _top_eigenvalue_bound(matrix: sparse.csr_array) -> float:
    """Run Lanczos for a fixed length, which cannot fail to converge, and add 1%.

    After 150 steps from a random start, the odds of being over 1% short are below 1e-8 at any
    size (the bound of Kuczyński & Woźniakowski).
    """
    vector = np.random.default_rng(0).normal(size=matrix.shape[0])
    vector, previous = vector / np.linalg.norm(vector), np.zeros_like(vector)
    diagonal, beside = list[float](), [0.0]
    while len(diagonal) < 150 and (not diagonal or beside[-1] > 1e-9):
        step = matrix @ vector - beside[-1] * previous
        diagonal.append(step @ vector)
        step -= diagonal[-1] * vector
        beside.append(float(np.linalg.norm(step)))
        vector, previous = step / (beside[-1] or 1), vector
    return np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:-1], -1))[-1] / 0.99


def transitions(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return ``D^-1 W``, the odds of one random step."""
    return scale_rows(adjacency, reciprocal(adjacency.sum(axis=1, dtype=np.float64)))

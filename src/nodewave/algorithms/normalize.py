"""The normalised matrices that the networks propagate over."""

import numpy as np
from scipy import sparse


def normalize(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return ``D^-1/2 M D^-1/2`` with ``D`` the row sums; an empty row stays empty."""
    scale = reciprocal(np.sqrt(matrix.sum(axis=1, dtype=np.float64)))
    values = matrix.data * np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def with_loops(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return ``W + I``."""
    return adjacency + sparse.eye_array(adjacency.shape[0], dtype=adjacency.dtype, format="csr")


def local_view(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return ``norm(W + I)``."""
    return normalize(with_loops(adjacency))


def global_view(ppmi: sparse.csr_array) -> sparse.csr_array:
    """Return ``norm(P)``. An empty row gets a loop, or its constant output would drag others."""
    empty = np.diff(ppmi.indptr) == 0
    return normalize(ppmi + sparse.diags_array(empty.astype(ppmi.dtype), format="csr"))


def transitions(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return ``D^-1 W``, the odds of one random step."""
    return scale_rows(adjacency, reciprocal(adjacency.sum(axis=1, dtype=np.float64)))


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return ``1 / values``, and 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)

"""Multiply by a fixed matrix outside torch, with the same sparse kernel."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nodewave.algorithms.sparse_kernel import kernel_arrays, multiply_rows
from nodewave.kernels import in_threads, n_threads
from nodewave.tables.matrices import Matrix

Product = Callable[[np.ndarray], np.ndarray]


def multiplier(matrix: Matrix) -> Product:
    """Return the function ``x ↦ matrix @ x`` for two-dimensional ``x``, in float32."""
    if not sparse.issparse(matrix):
        return lambda x: matrix @ x
    arrays, n_rows = kernel_arrays(sparse.csr_array(matrix), np.float32), matrix.shape[0]
    n_parts = n_threads() if matrix.nnz > 500_000 else 1
    cuts = [0, *np.searchsorted(arrays[0], np.arange(1, n_parts) * matrix.nnz / n_parts), n_rows]

    def product(x: np.ndarray) -> np.ndarray:
        x, out = (
            np.require(x, np.float32, ["C", "W"]),
            np.empty((n_rows, x.shape[1]), dtype=np.float32),
        )
        in_threads(
            lambda i: multiply_rows(*arrays, x, 1.0, out, 0.0, out, cuts[i], cuts[i + 1]), n_parts
        )
        return out

    return product

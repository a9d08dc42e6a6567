"""Multiply by a fixed matrix outside torch, with the same sparse kernel."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nodewave.linalg.matrices import Matrix
from nodewave.linalg.sparse_kernel import kernel_arrays, multiply_rows
from nodewave.runtime.kernels import in_threads, n_threads

Product = Callable[..., np.ndarray]
MOST_CONVERTED = 5_000_000  # entries; a larger matrix is used as it lies


def multiplier(matrix: Matrix) -> Product:
    """Return the function ``x, rows ↦ matrix[rows] @ x`` in float32, for a slice of ``rows``."""
    if not sparse.issparse(matrix):
        return lambda x, rows=slice(None): matrix[rows] @ x
    precision = np.float32 if matrix.nnz < MOST_CONVERTED else None
    indptr, *entries = kernel_arrays(sparse.csr_array(matrix), precision)

    def product(x: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        start, stop, _ = rows.indices(matrix.shape[0])
        starts, x = indptr[start : stop + 1], np.require(x, np.float32, ["C", "W"])
        out = np.empty((stop - start, x.shape[1]), dtype=np.float32)
        n_parts = n_threads() if starts[-1] - starts[0] > 150_000 else 1
        middles = np.linspace(starts[0], starts[-1], n_parts + 1)[1:-1].astype(np.int64)
        cuts, given = [0, *np.searchsorted(starts, middles), len(out)], (starts, *entries, x)
        in_threads(lambda i: multiply_rows(*given, 1.0, out, 0.0, out, *cuts[i : i + 2]), n_parts)
        return out

    return product

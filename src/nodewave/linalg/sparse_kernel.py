"""The CPU kernel for sparse @ dense, and its use outside torch."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from scipy import sparse

from nodewave.linalg import lanes
from nodewave.linalg.matrices import Matrix
from nodewave.runtime.kernels import in_threads, lean_kernel, n_threads

CSR = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices, values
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
        csr, terms = (starts, *entries), (1.0, x, 0.0, out)
        if starts[-1] - starts[0] < 150_000:
            multiply_rows(csr, terms, out, 0, len(out))
            return out
        middles = np.linspace(starts[0], starts[-1], (n_parts := n_threads()) + 1)[1:-1]
        cuts = [0, *np.searchsorted(starts, middles.astype(np.int64)), len(out)]
        in_threads(lambda i: multiply_rows(csr, terms, out, *cuts[i : i + 2]), n_parts)
        return out

    return product


def parts_of(matrix: sparse.csr_array) -> CSR:
    return matrix.indptr, matrix.indices, matrix.data


def kernel_arrays(matrix: sparse.csr_array, precision: Any) -> CSR:
    """Return the form that the kernel is compiled for; without a ``precision``, not as a copy."""
    indptr = np.ascontiguousarray(matrix.indptr, dtype=np.int64).view()
    indices = np.ascontiguousarray(matrix.indices, dtype=np.int32).view()
    indptr.flags.writeable = indices.flags.writeable = False
    if precision is None:
        return indptr, indices, np.ascontiguousarray(matrix.data)
    return indptr, indices, np.require(matrix.data, precision, ["C", "W"])


@lean_kernel
def multiply_rows(csr: CSR, factors: Any, out: np.ndarray, start: int, stop: int) -> None:
    """Set rows ``start:stop`` of ``out`` to ``scale * csr @ x + extra_scale * extra``."""
    (indptr, indices, values), (scale, x, extra_scale, extra) = csr, factors
    terms = indices, values, x, scale, extra, extra_scale, out
    width = x.shape[1]
    if width == 1:
        for row in range(start, stop):
            total = x.dtype.type(0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += values[entry] * x[np.uint32(indices[entry]), 0]
            out[row, 0] = scale * total + (extra_scale * extra[row, 0] if extra_scale else 0)
        return
    for row in range(start, stop):
        column = 0
        while width - column >= 32:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 32)
            column += 32
        while width - column > 8:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 16)
            column += 16
        if width - column > 0:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 8)


@numba.njit(inline="always")
def _multiply_run(terms: Any, row: int, first: int, last: int, column: int, n_lanes: int) -> None:
    indices, values, x, scale, extra, extra_scale, out = terms
    zeros = total = lanes.zeros(x, n_lanes)
    for entry in range(np.uint64(first), np.uint64(last)):  # unsigned indices need no wrapping
        total = lanes.add_scaled(total, values[entry], lanes.peek(x, indices[entry], column, zeros))
    total = lanes.add_scaled(zeros, scale, total)
    if extra_scale:
        total = lanes.add_scaled(total, extra_scale, lanes.peek(extra, row, column, zeros))
    lanes.store(out, row, column, total)

"""The CPU kernel for sparse @ dense."""

from typing import Any

import numba
import numpy as np
from scipy import sparse

from nodewave.linalg import lanes
from nodewave.runtime.kernels import lean_kernel


def kernel_arrays(matrix: sparse.csr_array, precision: Any) -> tuple[Any, ...]:
    """Return the three arrays in the form that the kernel is compiled for.

    Without a ``precision``, the values are not copied.
    """
    indptr = np.ascontiguousarray(matrix.indptr, dtype=np.int64).view()
    indices = np.ascontiguousarray(matrix.indices, dtype=np.int32).view()
    indptr.flags.writeable = indices.flags.writeable = False
    if precision is None:
        return indptr, indices, np.ascontiguousarray(matrix.data)
    return indptr, indices, np.require(matrix.data, precision, ["C", "W"])


@lean_kernel
def multiply_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    scale: float,
    extra: np.ndarray,
    extra_scale: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set rows ``start:stop`` of ``out`` to ``scale * csr @ x + extra_scale * extra``."""
    terms = indices, values, x, scale, extra, extra_scale, out
    width = x.shape[1]
    for row in range(start, stop):
        column = 0
        while width - column > 32:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 64)
            column += 64
        if width - column > 16:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 32)
        elif width - column > 8:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 16)
        elif width - column > 0:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 8)


@numba.njit(inline="always")
def _multiply_run(terms: Any, row: int, first: int, last: int, column: int, n_lanes: int) -> None:
    indices, values, x, scale, extra, extra_scale, out = terms
    zeros = total = lanes.zeros(x, n_lanes)
    for entry in range(np.uint64(first), np.uint64(last)):  # unsigned indices need no wrapping
        total = lanes.add_scaled(total, values[entry], lanes.load(x, indices[entry], column, zeros))
    total = lanes.add_scaled(zeros, scale, total)
    if extra_scale:
        total = lanes.add_scaled(total, extra_scale, lanes.load(extra, row, column, zeros))
    lanes.store(out, row, column, total)

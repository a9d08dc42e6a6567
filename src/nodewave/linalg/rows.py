"""Matrices that are too large to copy, and so are made and used a block at a time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.linalg.matrices import Matrix, dense

BLOCK = 2**21  # numbers


class LazyRows:
    """A matrix whose rows are made when they are asked for, by a slice or by positions."""

    def __init__(self, n_rows: int, make: Callable[[Any], Matrix]) -> None:
        self.make, first = make, make(slice(0, 1))
        self.shape, self.dtype = (n_rows, first.shape[1]), first.dtype

    def __getitem__(self, rows: Any) -> Matrix:
        return self.make(rows)


def aligned(shape: Sequence[int], dtype: Any = np.float32) -> np.ndarray:
    """Return an empty array that starts a cache line, so that a short row takes one, not two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.empty(n_bytes + 64, dtype=np.uint8)
    first = -space.ctypes.data % 64
    return space[first : first + n_bytes].view(dtype).reshape(shape)


def row_blocks(matrix: Matrix) -> list[slice]:
    n_rows, width = matrix.shape
    if sparse.issparse(matrix):
        width = matrix.nnz // max(n_rows, 1)
    size = max(BLOCK // max(width, 128), 512)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows or 1, size)]


def held(matrix: Matrix, out: np.ndarray | None = None) -> np.ndarray:
    """Return all rows as one dense array, which may be given."""
    blocks = row_blocks(matrix)
    if out is None and len(blocks) == 1:
        return dense(matrix[:])
    out = aligned(matrix.shape, matrix.dtype) if out is None else out
    for rows in blocks:
        out[rows] = dense(matrix[rows])
    return out


def column_blocks(n_rows: int, width: int) -> list[slice]:
    """Cut a tall matrix into strips of one cache line, which a sparse product reads as fast."""
    size = max(8 * BLOCK // n_rows // 16, 1) * 16
    return [slice(start, min(start + size, width)) for start in range(0, width, size)]


def strip_of(matrix: np.ndarray, columns: slice) -> np.ndarray:
    strip = aligned(matrix[:, columns].shape)
    strip[:] = matrix[:, columns]
    return strip

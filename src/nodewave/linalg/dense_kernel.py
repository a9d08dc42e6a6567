"""The CPU kernel for dense @ dense, on processors with 32 wide vector registers."""

from typing import Any

import numba
import numpy as np

from nodewave.linalg import lanes
from nodewave.runtime.kernels import compiled_for, kernel, lean_kernel

ROWS, COLUMNS, PANEL = 240, 64, 128 * 64  # a tile of the result, and numbers for the first cache
MATRIX, STACK = numba.float32[:, :], numba.float32[:, :, :]  # with any strides


@numba.njit(inline="always")
def _add_six_rows(terms: Any, row: int, last: int, fresh: bool, n_lanes: int) -> None:
    """Hold six rows of the result in registers; rows past ``last`` just repeat it."""
    a, panel, out = terms
    r0, r1, r2 = row, min(row + 1, last), min(row + 2, last)
    r3, r4, r5 = min(row + 3, last), min(row + 4, last), min(row + 5, last)
    zeros = t0 = t1 = t2 = t3 = t4 = t5 = lanes.zeros(out, n_lanes)
    if not fresh:
        t0, t1 = lanes.load(out, r0, 0, zeros), lanes.load(out, r1, 0, zeros)
        t2, t3 = lanes.load(out, r2, 0, zeros), lanes.load(out, r3, 0, zeros)
        t4, t5 = lanes.load(out, r4, 0, zeros), lanes.load(out, r5, 0, zeros)
    for s in range(len(a)):
        for k in range(a.shape[2]):
            b = lanes.load(panel, s * a.shape[2] + k, 0, zeros)
            t0, t1 = lanes.add_scaled(t0, a[s, r0, k], b), lanes.add_scaled(t1, a[s, r1, k], b)
            t2, t3 = lanes.add_scaled(t2, a[s, r2, k], b), lanes.add_scaled(t3, a[s, r3, k], b)
            t4, t5 = lanes.add_scaled(t4, a[s, r4, k], b), lanes.add_scaled(t5, a[s, r5, k], b)
    lanes.store(out, r0, 0, t0)
    lanes.store(out, r1, 0, t1)
    lanes.store(out, r2, 0, t2)
    lanes.store(out, r3, 0, t3)
    lanes.store(out, r4, 0, t4)
    lanes.store(out, r5, 0, t5)


@numba.njit(inline="always")
def _pack(b: np.ndarray, panel: np.ndarray) -> None:
    """Copy a stack of matrices into the panel, one below the other."""
    depth, zeros = b.shape[1], lanes.zeros(panel, 16)
    for s in range(len(b)):
        if b.strides[2] == b.itemsize:
            for k in range(depth):
                for column in range(0, b.shape[2], 16):
                    lanes.store(panel, s * depth + k, column, lanes.load(b[s], k, column, zeros))
        else:
            for column in range(b.shape[2]):
                for k in range(depth):
                    panel[s * depth + k, column] = b[s, k, column]


@numba.njit(inline="always")
def _fetch_ahead(
    a: np.ndarray, b: np.ndarray, out: np.ndarray, row: int, first: int, depth: int
) -> None:
    """Fetch the next six rows of ``out``, and these six rows' share of the next panel, which lies
    further down or else further right."""
    ahead, aside = (first + depth, 0) if first + depth < len(b) else (0, COLUMNS)
    share = -(-min(len(b), depth) // -(-len(out) // 6))
    soon = range(ahead + row // 6 * share, ahead + (row // 6 + 1) * share)
    if a.strides[0] < a.strides[1] <= 512 and len(b) > 1024:  # the transpose of a long, thin matrix
        for k in soon:
            for above in range(0, len(a), 16):
                lanes.prefetch(a, above, k)
    for column in range(0, out.shape[1], 16):
        for k in soon:
            lanes.prefetch(b, k, aside + column)
        for below in range(row + 6, row + 12):
            lanes.prefetch(out, below, column)


@compiled_for(STACK, STACK, MATRIX, numba.float32[::1], numba.boolean)
@lean_kernel
def add_tile(a: np.ndarray, b: np.ndarray, out: np.ndarray, space: np.ndarray, fresh: bool) -> None:
    """Add ``Σ_s a[s] @ b[s]`` to ``out``, or to zeros if ``fresh``; at most `COLUMNS` wide."""
    width, last, length = out.shape[1], out.shape[0] - 1, a.shape[2]
    n_lanes = 64 if width > 32 else 32 if width > 16 else 16
    panel = space.reshape(PANEL // n_lanes, n_lanes)
    n_terms = max(len(panel) // length, 1)  # short sums share a panel
    for term in range(0, len(a), n_terms):
        for first in range(0, length, len(panel)):
            stack, run = slice(term, term + n_terms), slice(first, first + len(panel))
            terms, is_new = (a[stack, :, run], panel, out), fresh and term == first == 0
            _pack(b[stack, run], panel)
            for row in range(0, last + 1, 6):
                _fetch_ahead(a[term], b[term], out, row, first, len(panel))
                if n_lanes == 64:
                    _add_six_rows(terms, row, last, is_new, 64)
                elif n_lanes == 32:
                    _add_six_rows(terms, row, last, is_new, 32)
                else:
                    _add_six_rows(terms, row, last, is_new, 16)


@kernel
def new_panel() -> np.ndarray:
    space = np.zeros(PANEL + 16, dtype=np.float32)
    aligned = -np.int64(space.ctypes.data) % 64 // 4
    return space[aligned : aligned + PANEL]


@compiled_for(STACK, STACK, STACK, numba.int64, numba.int64)
@kernel
def multiply_tiles(a: np.ndarray, b: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """Fill tiles ``start:stop`` of the stacked products or, if ``out`` is one matrix, of their sum.

    Only ``out``'s rows must be contiguous.
    """
    panel = new_panel()
    across, down = -(-out.shape[2] // COLUMNS), -(-out.shape[1] // ROWS)
    for tile in range(start, stop):
        batch, row, column = tile // (across * down), tile // across % down, tile % across
        rows = slice(row * ROWS, (row + 1) * ROWS)
        columns = slice(column * COLUMNS, (column + 1) * COLUMNS)
        terms = slice(batch, batch + len(a) // len(out))
        add_tile(a[terms, rows], b[terms, :, columns], out[batch, rows, columns], panel, True)

"""Tell from their values what signals are: counts, pictures, courses in time, or none of those."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nodewave.linalg.matrices import Matrix, dense, entries

SAMPLE = 2_000_000  # numbers
SHORTEST_COURSE = 8


class SignalKind(NamedTuple):
    are_counts: bool = False  # mostly zeros, and never negative
    picture: tuple[int, int] | None = None  # its height and width
    course: tuple[int, int] | None = None  # the nodes and the steps of time


def sample_of(values: Matrix) -> Matrix:
    n_rows, width = values.shape
    return values[np.arange(0, n_rows, max(n_rows // max(SAMPLE // width, 50), 1))]


def find_kind(values: Matrix, n_nodes: int) -> SignalKind:
    sample, width = sample_of(values), values.shape[1]
    x = np.nan_to_num(dense(sample[:200] if sparse.issparse(sample) else sample).astype("f"))
    is_sparse = np.count_nonzero(x) < 0.25 * x.size and x.min() >= 0
    if width > n_nodes:
        return SignalKind(course=(n_nodes, width // n_nodes) if _is_smooth(x, n_nodes) else None)
    x = x - x.mean(axis=0)
    # In a picture, a pixel is more like the one below it than like those half a row further on.
    sides = [side for side in range(4, width // 4 + 1) if width % side == 0]
    beside = _correlation(x, 1) if width >= 16 else 0
    rises = {s: _correlation(x, s) - _correlation(x, s - s // 2) for s in sides if beside > 0.2}
    if rises and rises[side := max(rises, key=rises.__getitem__)] > 0.15:
        return SignalKind(picture=(width // side, side))
    if is_sparse and width >= 50:
        return SignalKind(are_counts=True)
    return SignalKind(course=(1, width) if beside > 0.6 else None)


def _is_smooth(x: np.ndarray, n_nodes: int) -> bool:
    """Long runs of channels are time even if they are noise-like; short ones must show it."""
    courses = x.reshape(len(x) * n_nodes, -1)
    if courses.shape[1] < SHORTEST_COURSE:
        return False
    centred = courses - courses.mean(axis=1, keepdims=True)
    return courses.shape[1] >= 4 * SHORTEST_COURSE or _correlation(centred, 1) > 0.2


def _correlation(x: np.ndarray, lag: int) -> float:
    return float(np.einsum("ij,ij->", x[:, lag:], x[:, :-lag]) / (np.vdot(x, x) or 1))


def find_placeholder(values: Matrix) -> tuple[float, float] | None:
    """Find a number that stands for "no reading", such as 100 among strengths of -104 to 0.

    Return it, and the value just beyond the end of the readings at which those thin out last.
    """
    if sparse.issparse(values):
        return None
    x = entries(sample_of(values)).astype(float).ravel()
    if not len(x := x[~np.isnan(x)]) or (usual := np.median(x)) == 0:
        return None
    rest = x[x != usual]
    if not 0 < len(rest) < len(x) / 2 or len(np.unique(rest)) < 10:
        return None
    low, middle, high = np.quantile(rest, [0, 0.5, 1])
    if max(low - usual, usual - high) < (high - low) / 2:
        return None
    step = (high - low) / 100
    return float(usual), float(low - step if middle - low < high - middle else high + step)

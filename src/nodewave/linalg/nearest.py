"""Find each point's nearest others, exactly, with no array of all pairs.

In many dimensions, scikit-learn's search takes two to three times as long.
"""

from typing import Any

import numpy as np
import scipy
from scipy import sparse

from nodewave.linalg.matrices import Matrix, dense
from nodewave.runtime.kernels import in_threads, lean_kernel, n_threads, spans

TREE_DIMENSIONS = 10  # beyond this, a k-d tree visits most points anyway
RUN = 64
BLOCK = 4_000_000  # pairs compared at once


def nearest(points: Matrix, k: int, first: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``k`` nearest other points of those from ``first`` on, and their distances."""
    own = np.arange(first, points.shape[0])
    if points.shape[1] > TREE_DIMENSIONS:
        return _by_products(points, k, own)
    tree = scipy.spatial.KDTree(dense(points), balanced_tree=False)
    turns = tree.indices[tree.indices >= first]  # asking in this order stays in the cache
    distances, others = np.empty((len(own), k + 1)), np.empty((len(own), k + 1), dtype=np.int64)
    found = tree.query(tree.data[turns], k + 1, workers=n_threads())
    distances[turns - first], others[turns - first] = found
    # Among equal points, a point itself may come at any place, or not at all.
    is_self = others == own[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    return others[~is_self].reshape(-1, k), distances[~is_self].reshape(-1, k)


def _by_products(points: Matrix, k: int, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Use ``|a − b|² = |a|² + |b|² − 2 a·b``, a block of rows at a time."""
    if not sparse.issparse(points):
        points = points - points.mean(axis=0)  # so that an offset swallows no digits
    squares = np.asarray((points * points).sum(axis=1))
    columns = points.T.tocsr() if sparse.issparse(points) else points.T
    others, gaps = np.empty((len(own), k), dtype=np.int64), np.full((len(own), k), np.inf)
    worst, size = np.full(len(own), np.inf, squares.dtype), max(BLOCK // len(squares), 128)
    # Dense products are spread over the cores by BLAS. With one thread here, each can serve both
    # of its points, and half of them are spared.
    parts = spans(len(own), n_threads() if sparse.issparse(points) else 1)
    is_mutual = not sparse.issparse(points) and own[0] == 0

    def work(part: int) -> None:
        start, stop = parts[part]
        for first in range(start, stop, size):
            block = points[own[first : min(first + size, stop)]]
            products = dense(block @ (columns[:, first:] if is_mutual else columns))
            _select(products, squares, own, first, is_mutual, (others, gaps, worst))

    in_threads(work, len(parts))
    squared = gaps + squares[own, None]
    squared[squared < 8 * np.finfo(squares.dtype).eps * squares[own, None]] = 0
    return others, np.sqrt(squared)


@lean_kernel
def _select(products: Any, squares: Any, own: Any, first: int, is_mutual: bool, best: Any) -> None:
    """Keep each point's smallest ``|b|² − 2 a·b``, from its row of the products with the last
    points. If ``is_mutual``, it has met the earlier points in their rows."""
    others, gaps, worst = best
    skipped = squares.size - products.shape[1]
    for row in range(first, first + len(products)):
        point = own[row]
        for start in range(point + 1 if is_mutual else 0, squares.size, RUN):
            near, run = squares[start : start + RUN], products[row - first, start - skipped :]
            theirs, square, limit, n_closer = worst[start:], squares[point], worst[row], 0
            for other in range(near.size):  # most runs have none, and these loops are vectorised
                n_closer += near[other] - run[other] - run[other] < limit
            for other in range(near.size if n_closer else 0):
                gap = near[other] - run[other] - run[other]
                if gap < worst[row] and start + other != point:
                    worst[row] = _insert(others[row], gaps[row], start + other, gap)
            n_closer = 0
            for other in range(near.size if is_mutual else 0):
                n_closer += square - run[other] - run[other] < theirs[other]
            for other in range(near.size if n_closer else 0):
                gap = square - run[other] - run[other]
                if gap < theirs[other]:
                    theirs[other] = _insert(others[start + other], gaps[start + other], point, gap)


@lean_kernel
def _insert(others: np.ndarray, gaps: np.ndarray, other: int, gap: float) -> float:
    """Put a point in order, behind its equals, and return the largest gap that is left."""
    place = gaps.size - 1
    while place > 0 and gaps[place - 1] > gap:
        gaps[place], others[place] = gaps[place - 1], others[place - 1]
        place -= 1
    gaps[place], others[place] = gap, other
    return gaps[-1]

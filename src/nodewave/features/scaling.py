"""Bring features and signals to one scale, keeping sparse ones sparse."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.linalg.matrices import (
    Matrix,
    centred,
    compact,
    entries,
    medians,
    reciprocal,
    scale_rows,
    with_entries,
)
from nodewave.linalg.rows import row_blocks
from nodewave.runtime.kernels import in_threads, n_threads
from nodewave.storage.state import stored

FEWEST_WORDS = 50  # this many mostly empty columns are treated as a bag of words
FEWEST_DIMENSIONS = 32  # this many others may be one vector, whose shape should be kept
IN_CACHE = 2**17  # numbers that go through all steps of the scaling together
MOST_CELLS = 10_000_000  # of dense signals, enough to find their scale


@stored("scaler", "method center factor words bag_length gain knee")
class Scaler(NamedTuple):
    """``(x - center) * factor``, with outliers damped and each bag of words of one length.

    A column's centre is its median, so a mostly empty column stays so. Its spread is the mean
    distance of the other values from it. A factor of 0 switches a column off.
    """

    method: str | None
    center: np.ndarray
    factor: np.ndarray
    words: np.ndarray
    bag_length: float = 1.0
    gain: float = 1.0
    knee: float = 3  # spreads, within which the damping is nearly linear

    def __call__(self, features: Matrix) -> Matrix:
        """Return the scaled features in float32, sparse if that is the cheaper form."""
        return compact(self.apply(features))

    def apply(self, features: Matrix) -> Matrix:
        """Scale, keeping the form. A missing value lands on its column's centre."""
        if sparse.issparse(features) or features.size <= IN_CACHE:
            return self._apply(features)
        out, size = np.empty(features.shape, np.float32), max(IN_CACHE // features.shape[1], 1)
        n_parts = n_threads() if features.size > 8 * IN_CACHE else 1

        def work(part: int) -> None:
            for start in range(part * size, len(out), n_parts * size):
                out[start : start + size] = self._apply(features[start : start + size])

        in_threads(work, n_parts)
        return out

    def _apply(self, features: Matrix) -> Matrix:
        x = _map_columns(features, self.center, self.factor)
        if self.method == "sum":
            return scale_rows(x, reciprocal(abs(x).sum(axis=1)))
        if self.method != "auto":
            return x
        values = entries(x)
        _arcsinh(values / self.knee, values)
        values *= self.knee * self.gain
        if not self.words.any():
            return x
        lengths = np.sqrt((x * x) @ self.words.astype(np.float32))
        scaled = scale_rows(x, self.bag_length * self.gain * reciprocal(lengths))
        if sparse.issparse(x):
            return with_entries(x, np.where(self.words[x.indices], scaled.data, x.data))
        return np.where(self.words, scaled, x)


def _arcsinh(x: np.ndarray, out: np.ndarray) -> None:
    """NumPy's own is vectorised only for AVX-512. This one is off by 1e-7 at most near 0."""
    size = np.minimum(abs(x), 1e18)
    root = np.sqrt(size * size + 1)
    root += size
    np.copysign(np.log(root, out=root), x, out=out)


def fit_scaler(features: Matrix, method: str | None, unused: np.ndarray) -> Scaler:
    """Learn the scale of every column but the ``unused``; rows get a mean square length of 1."""
    scaler = _unscaled(features, method, unused)
    if method != "auto":
        return scaler
    center, spread, share = _measure(features, scaler.factor)
    words = (center == 0) & (share < 0.5) & (spread > 0)
    words &= words.sum() >= FEWEST_WORDS
    bag_length, gain = np.sqrt(share[words].sum()), 1 / np.sqrt(share.sum() or 1)
    if words.any():  # they keep their relative sizes, such as idf, unless far out of line
        spread[words] /= np.clip(spread[words] / np.median(spread[words]), 1 / 3, 3)
    if (others := ~words & (spread > 0)).sum() >= FEWEST_DIMENSIONS:
        ratios = spread[others] / np.median(spread[others])
        spread[others] /= np.where((ratios > 1 / 2) & (ratios < 2), ratios, 1)
    return Scaler(method, center, reciprocal(spread), words, float(bag_length), float(gain))


def fit_signal_scaler(
    signals: Matrix, method: str | None, unused: Any, are_counts: bool = False
) -> Scaler:
    """Learn the scale of signals. Unless they are counts, their strength is information, and so
    rows keep their lengths."""
    scaler = _unscaled(signals, method, np.asarray(unused, dtype=int))
    if method == "max":
        top = max(np.nanmax(abs(entries(signals[rows])), initial=0) for rows in row_blocks(signals))
        return scaler._replace(factor=scaler.factor / (top or 1))
    if method != "auto":
        return scaler
    step = 1 if sparse.issparse(signals) else -(-np.prod(signals.shape) // MOST_CELLS)
    if are_counts:
        return _count_scaler(signals[::step], scaler)
    center, spread, share = _measure(signals[::step], scaler.factor)
    # Nodes on one scale, such as pixels, share their centre and factor, since they share filters.
    usual = np.median(spread[spread > 0]) if spread.any() else 1.0
    is_alike = (abs(center - np.median(center)) < 3 * usual) & (spread < 3 * usual)
    is_alike &= (spread > usual / 3) | (share < 0.5)  # a node that is seldom active shows no scale
    center[is_alike], spread[is_alike] = np.median(center), usual
    return scaler._replace(center=center, factor=scaler.factor * reciprocal(spread))


def _count_scaler(counts: Matrix, scaler: Scaler) -> Scaler:
    """Damp large counts, let rare nodes count for more, and give every row one length."""
    is_there = counts > 0
    usual = np.nanmedian(entries(counts)[entries(counts) > 0]) if is_there.sum() else 1.0
    rarity = np.log((2 + counts.shape[0]) / (1 + is_there.sum(axis=0)))
    factor = scaler.factor * rarity / np.median(rarity) / usual
    return scaler._replace(
        factor=factor, words=np.ones(len(factor), bool), bag_length=10.0, knee=1.0
    )


def _unscaled(features: Matrix, method: str | None, unused: np.ndarray) -> Scaler:
    n_columns = features.shape[1]
    factor = np.ones(n_columns)
    factor[unused] = 0
    return Scaler(method, np.zeros(n_columns), factor, np.zeros(n_columns, dtype=bool))


def _measure(features: Matrix, is_used: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each column's median, its spread, and the share of its values off the median."""
    n_rows = features.shape[0]
    center = medians(features)
    n_off_center, total = np.zeros((2, features.shape[1]))
    for rows in row_blocks(features):
        distances = abs(_map_columns(features[rows], center, is_used))
        n_off_center += (distances != 0).sum(axis=0)
        total += distances.sum(axis=0, dtype=np.float64)
    spread = total / np.maximum(n_off_center, 1)
    return center, spread, n_off_center / n_rows


def _map_columns(features: Matrix, center: np.ndarray, factor: np.ndarray) -> Matrix:
    x = centred(features, center)
    if sparse.issparse(x):
        return with_entries(x, np.nan_to_num(x.data * factor[x.indices]).astype(np.float32))
    x *= factor.astype(x.dtype)
    x[np.isnan(x)] = 0
    return x.astype(np.float32, copy=False)

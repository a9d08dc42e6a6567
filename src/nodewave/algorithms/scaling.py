"""Bring node features to one scale, keeping sparse ones sparse."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nodewave.algorithms.normalize import reciprocal, scale_rows
from nodewave.tables.matrices import Matrix, compact

SCALINGS = ("auto", "sum", None)
FEWEST_WORDS = 50  # this many mostly empty columns are treated as a bag of words
MOST_ROWS = 100_000  # enough to find a median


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

    def __call__(self, features: Matrix) -> Matrix:
        """Return the scaled features in float32, sparse if that is the cheaper form."""
        x = _map_columns(features, self.center, self.factor)
        if self.method == "sum":
            x = _scale_rows(x, reciprocal(abs(x).sum(axis=1)))
        elif self.method == "auto":
            values = x.data if sparse.issparse(x) else x
            np.arcsinh(values / 3, out=values)  # nearly linear within three spreads
            values *= 3 * self.gain
            if self.words.any():
                lengths = np.sqrt((x * x) @ self.words.astype(np.float32))
                x = _scale_rows(x, self.bag_length * self.gain * reciprocal(lengths), self.words)
        return compact(x)


def fit_scaler(features: Matrix, method: str | None, unused: np.ndarray) -> Scaler:
    """Learn the scale of every column but the ``unused``; rows get a mean square length of 1."""
    n_nodes, n_columns = features.shape
    center, factor = np.zeros(n_columns), np.ones(n_columns)
    words = np.zeros(n_columns, dtype=bool)
    factor[unused] = 0
    if method != "auto":
        return Scaler(method, center, factor, words)

    n_stored = (features != 0).sum(axis=0)
    full = np.flatnonzero(2 * n_stored >= n_nodes)
    sample = features[:: -(-n_nodes // MOST_ROWS)][:, full]
    if full.size:
        center[full] = np.median(sample.toarray() if sparse.issparse(sample) else sample, axis=0)
    distances = abs(_map_columns(features, center, factor))
    n_off_center = (distances != 0).sum(axis=0)
    spread = distances.sum(axis=0, dtype=np.float64) / np.maximum(n_off_center, 1)
    rare = (2 * n_stored < n_nodes) & (spread > 0)
    if rare.sum() >= FEWEST_WORDS:
        # Words keep their weights relative to each other, such as idf, unless far out of line.
        words, usual = rare, np.median(spread[rare])
        spread[words] /= np.clip(spread[words] / usual, 1 / 3, 3)
    factor = reciprocal(spread)
    energy = (spread > 0) * n_off_center / n_nodes
    bag_length, gain = np.sqrt(energy[words].sum()), 1 / np.sqrt(energy.sum() or 1)
    return Scaler(method, center, factor, words, float(bag_length), float(gain))


def _map_columns(features: Matrix, center: np.ndarray, factor: np.ndarray) -> Matrix:
    if not sparse.issparse(features):
        shifted = features - center.astype(features.dtype)
        return (shifted * factor.astype(features.dtype)).astype(np.float32, copy=False)
    if center.any():
        ones = sparse.csr_array(np.ones((features.shape[0], 1)))
        features = features - ones @ sparse.csr_array(center[None])
    values = (features.data * factor[features.indices]).astype(np.float32)
    return sparse.csr_array((values, features.indices, features.indptr), shape=features.shape)


def _scale_rows(x: Matrix, factors: np.ndarray, columns: np.ndarray | None = None) -> Matrix:
    scaled = scale_rows(x, factors) if sparse.issparse(x) else x * factors[:, None]
    if columns is None:
        return scaled
    if sparse.issparse(x):
        scaled.data = np.where(columns[x.indices], scaled.data, x.data)
        return scaled
    return np.where(columns, scaled, x)

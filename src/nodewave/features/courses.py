"""Describe courses in time, (n_signals, n_nodes, n_steps)."""

from typing import Any, NamedTuple, Self

import numpy as np

from nodewave.runtime.kernels import each, lean_kernel, spans
from nodewave.storage.state import stored

TAPS, MOST_FILTERS, MOST_WORK = 9, 1000, 4e8


def without_gaps(x: np.ndarray) -> np.ndarray:
    """Repeat a short recording to the full length, and fill other gaps with the node's mean."""
    if not (gaps := np.isnan(x)).any():
        return x
    lengths = x.shape[2] - gaps.all(axis=1)[:, ::-1].argmin(axis=1)
    steps = np.arange(x.shape[2]) % lengths[:, None]
    gaps = np.isnan(x := np.take_along_axis(x, steps[:, None], axis=2))
    means = np.nansum(x, axis=2, keepdims=True) / (~gaps).sum(axis=2, keepdims=True).clip(1)
    return np.where(gaps, means, x).astype(np.float32)


@stored("band_power", "edges")
class BandPower(NamedTuple):
    """Each node's mean, and the logarithm of its power in bands of frequency."""

    edges: np.ndarray

    @classmethod
    def of(cls, n_steps: int) -> Self:
        return cls(np.unique(np.geomspace(1, n_steps // 2 + 1, 11).astype(int))[:-1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        power = np.add.reduceat(abs(np.fft.rfft(x)) ** 2, self.edges, axis=2) / x.shape[2] ** 2
        return np.dstack([x.mean(axis=2), np.log(power + 1e-6)]).reshape(len(x), -1)


@stored("stretches", "starts is_referenced")
class Stretches(NamedTuple):
    """Each node's mean in stretches of time: the slow response to an event at a fixed time."""

    starts: np.ndarray
    is_referenced: bool  # to the mean of all nodes, as electrodes are

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        return cls(np.unique(np.arange(16) * x.shape[2] // 16), x.shape[1] >= 16)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(x, self.starts, axis=2) / np.diff(self.starts, append=x.shape[2])
        return (means - self.is_referenced * means.mean(axis=1, keepdims=True)).reshape(len(x), -1)


@stored("covariance", "whitening ridge")
class Covariance(NamedTuple):
    """The logarithm of the nodes' covariance matrix, seen from the mean of such matrices."""

    whitening: np.ndarray
    ridge: float = 1e-3

    @classmethod
    def of(cls, x: np.ndarray, most: int = 64) -> Self:
        values, vectors = np.linalg.eigh(cls(np.eye(x.shape[1])).matrices(x).mean(axis=0))
        values, vectors = values[-most:], vectors[:, -most:]
        return cls(vectors * (values / values.mean()) ** -0.25)

    def matrices(self, x: np.ndarray) -> np.ndarray:
        centred = self.whitening.T.astype(np.float32) @ (x - x.mean(axis=2, keepdims=True))
        products = (centred @ centred.mT).astype(float) / x.shape[2]
        return products + self.ridge * np.eye(products.shape[1])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.matrices(x))
        logs = vectors * np.log(values.clip(self.ridge / 2))[:, None] @ vectors.mT
        return logs[:, *np.triu_indices(logs.shape[1])]


@stored("temporal_filters", "mixes taps dilations levels")
class TemporalFilters(NamedTuple):
    """Random convolutions in time, each followed by a graph filter at one node or a few.

    Each gives the share of the time that it spends above some levels, and its mean size, as in
    MiniRocket (https://arxiv.org/abs/2012.08791). Time wraps round, so a shift changes nothing.
    """

    mixes: np.ndarray  # (n_filters, n_nodes)
    taps: np.ndarray
    dilations: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, smoothing: Any, n_signals: int) -> Self:
        rng, (_, n_nodes, n_steps) = np.random.default_rng(0), x.shape
        size = int(np.clip(MOST_WORK / n_signals / n_steps, 100, MOST_FILTERS))
        mixes = np.zeros((size, n_nodes), np.float32)
        for share in (1, 0.5, 0.5):
            signs = rng.choice([-1, 1], size) * (rng.random(size) < share)
            mixes[range(size), rng.integers(n_nodes, size=size)] += signs
        mixes[::2] = mixes[::2] @ smoothing if smoothing is not None else mixes[::2]
        taps = rng.standard_normal((size, TAPS), np.float32)
        taps[size // 8 :] -= taps[size // 8 :].mean(axis=1, keepdims=True)  # a few see the level
        dilations = (max(n_steps / TAPS, 1.0) ** rng.random(size)).round().astype(np.int64)
        # A filter's levels are values that it takes in one of the signals.
        mixed = np.stack([mix @ x[rng.integers(len(x))] for mix in mixes])
        steps = (
            rng.integers(n_steps, size=(size, 3, 1)) + dilations[:, None, None] * np.arange(TAPS)
        ) % n_steps
        levels = (mixed[np.arange(size)[:, None, None], steps] * taps[:, None]).sum(axis=2)
        return cls(mixes, taps, dilations, levels.astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        (n_filters, n_levels), n_steps = self.levels.shape, x.shape[2]
        if not len(self.mixes) == len(self.taps) == len(self.dilations) == n_filters:
            raise ValueError("The filters' parts differ in length.")  # the kernel checks no bounds
        out = np.empty((len(x), n_filters, n_levels + 1), np.float32)
        shifts = np.outer(self.dilations, range(self.taps.shape[1])) % n_steps
        parts = np.array(self.taps), shifts.astype(np.uint64), np.array(self.levels)

        def work(span: tuple[int, int]) -> None:
            room = np.empty(2 * n_steps, np.float32), np.empty(n_steps, np.float32)
            for row in range(*span):
                _pool(self.mixes @ x[row], *parts, *room, out[row])

        each(work, spans(len(x), 8))
        np.log(out[..., -1] + 1e-3, out=out[..., -1])
        return out.reshape(len(x), -1)


@lean_kernel
def _pool(x: Any, taps: Any, shifts: Any, levels: Any, twice: Any, response: Any, out: Any) -> None:
    n_steps = np.uint64(x.shape[1])
    for row in range(len(x)):
        for step in range(n_steps):
            twice[step] = twice[n_steps + step] = x[row, step]
            response[step] = 0
        for tap in range(taps.shape[1]):
            weight, shift = taps[row, tap], shifts[row, tap]
            for step in range(n_steps):
                response[step] += weight * twice[shift + step]
        for index in range(levels.shape[1]):
            level, count = levels[row, index], np.int32(0)
            for step in range(n_steps):
                count += np.int32(response[step] > level)
            out[row, index] = count / n_steps
        size = np.float32(0)
        for step in range(n_steps):
            size += abs(response[step])
        out[row, -1] = size / n_steps

"""What the members for signals share: the cleaned signals, their views, and the splits."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.features.courses import (
    BandPower,
    Covariance,
    Stretches,
    TemporalFilters,
    without_gaps,
)
from nodewave.features.scaling import Scaler, fit_signal_scaler
from nodewave.features.signal_kinds import SignalKind, sample_of
from nodewave.graph_ops.embedding import unit_rows
from nodewave.graph_ops.normalize import transitions
from nodewave.linalg.matrices import Matrix, dense, join, reciprocal
from nodewave.linalg.rows import LazyRows, row_blocks
from nodewave.linalg.sparse_kernel import multiplier
from nodewave.storage.state import stored


@stored("scaled_view", "scaler")
class Scaled(NamedTuple):
    """The values on one scale."""

    scaler: Scaler

    def __call__(self, values: Matrix) -> Matrix:
        return self.scaler(values)


@stored("peaks_view", "is_used power")
class Peaks(NamedTuple):
    """Which nodes are strongest, whatever the strength of the whole signal."""

    is_used: np.ndarray
    power: float = 2.0

    def __call__(self, values: Matrix) -> Matrix:
        x = np.nan_to_num(dense(values).astype(float)).clip(0) * self.is_used
        return unit_rows((x * reciprocal(x.max(axis=1, keepdims=True))) ** self.power)


@stored("filtered_view", "scaler smoothing steps")
class Filtered(NamedTuple):
    """The values after some steps of averaging over the graph."""

    scaler: Scaler
    smoothing: sparse.csr_array
    steps: int

    def __call__(self, values: Matrix) -> Matrix:
        x, n_nodes = dense(self.scaler.apply(values)), self.smoothing.shape[0]
        x = x.reshape(len(x), n_nodes, -1).transpose(1, 0, 2).reshape(n_nodes, -1)
        for _ in range(self.steps):
            x = multiplier(self.smoothing)(x)
        return x.reshape(n_nodes, values.shape[0], -1).transpose(1, 0, 2).reshape(values.shape)


@stored("course_view", "center factor describe")
class Course(NamedTuple):
    """A description of each signal's course, with one centre and factor for each node."""

    center: np.ndarray
    factor: np.ndarray
    describe: Any = None

    def courses(self, values: Matrix) -> np.ndarray:
        x = dense(values).astype(np.float32).reshape(values.shape[0], len(self.center), -1)
        return without_gaps((x - self.center[:, None]) * self.factor[:, None])

    def __call__(self, values: Matrix) -> Matrix:
        return self.describe(self.courses(values)).astype(np.float32)


@stored("standard_view", "view center factor most")
class Standard(NamedTuple):
    """Another view, with each column at a mean of 0 and a deviation of 1."""

    view: Any
    center: np.ndarray
    factor: np.ndarray
    most: float = 6.0

    @classmethod
    def of(cls, view: Any, sample: Matrix) -> "Standard":
        x = dense(view(sample))
        spread = x.std(axis=0)
        # A column that hardly varies in training must not shout later.
        return cls(
            view,
            x.mean(axis=0),
            reciprocal(spread + 0.1 * np.median(spread[spread > 0]) if spread.any() else spread),
        )

    def __call__(self, values: Matrix) -> Matrix:
        return ((dense(self.view(values)) - self.center) * self.factor).clip(-self.most, self.most)


@dataclass
class SignalInputs:
    """Signals with a row each. For training, all are labelled, and the other fields are set."""

    values: Matrix
    graph: Any = None
    kind: SignalKind = field(default_factory=SignalKind)
    unused: Any = ()  # columns
    splits: Any = None  # (n_repeats, n_signals): each one's fold; -1 is never left out, -2 unused
    fine_splits: Any = None  # the same, with all signals in some fold
    few_folds: Any = None  # one row of fewer folds, for the costly members
    discount: float = 0.0  # how little the labels' mean says about those to come
    settings: dict[str, Any] = field(default_factory=dict)  # for the network
    has_positions = False
    _last: tuple[Any, Any, Any] = None, None, None

    @property
    def is_large(self) -> bool:
        """Whether just one part is held out."""
        return bool((self.splits < 0).any())

    def lazily_scaled(self) -> LazyRows:
        return LazyRows(self.values.shape[0], lambda rows: self.scaled(self.values[rows]))

    def traits(self, rows: Any) -> np.ndarray:
        """Return what may say how hard signals are: their mean, size and share of zeros."""
        x = np.nan_to_num(dense(self.values[rows]).astype(np.float32))
        return np.c_[x.mean(axis=1), x.std(axis=1), x.max(axis=1), (x == 0).mean(axis=1)]

    def seen_as(self, view: Any, rows: Any = None) -> Matrix:
        """Return some signals or all in a view. Members of one view come in turn, and share it."""
        if self._last[0] is not view or not np.array_equal(self._last[1], rows):  # type: ignore[arg-type]
            own = (
                self.values if rows is None else LazyRows(len(rows), lambda r: self.values[rows[r]])
            )
            self._last = None, None, None
            self._last = view, rows, join([view(own[block]) for block in row_blocks(own)], 0)
        return self._last[2]

    @cached_property
    def sample(self) -> Matrix:
        return sample_of(self.values)

    @cached_property
    def scaled(self) -> Scaled:
        return Scaled(fit_signal_scaler(self.values, "auto", self.unused, self.kind.are_counts))

    @cached_property
    def standard(self) -> Any:
        return None if self.kind.are_counts or self.peaks else Standard.of(self.scaled, self.sample)

    @cached_property
    def peaks(self) -> Any:
        """For strengths of which most are 0, such as those of radio beacons."""
        if self.kind.are_counts or self.kind.picture:
            return None
        x = np.nan_to_num(dense(self.sample))
        is_used = ~np.isin(np.arange(x.shape[1]), self.unused)
        return Peaks(is_used) if x.min() == 0 and (x == 0).mean() > 0.5 else None

    @cached_property
    def filtered(self) -> Any:
        return self._filtered(self.smoothing)

    @cached_property
    def shuffled(self) -> Any:
        """`filtered`, over a graph whose nodes have changed places."""
        order = np.random.default_rng(0).permutation(self.graph.n_nodes)
        return self._filtered(self.smoothing[order][:, order])

    @cached_property
    def smoothing(self) -> sparse.csr_array:
        identity = sparse.eye_array(self.graph.n_nodes, format="csr")
        steps = transitions(self.graph.adjacency)
        return sparse.csr_array((identity + steps) / 2, dtype=np.float32)

    @cached_property
    def band_power(self) -> Any:
        return self.kind.course and self._course(lambda x: BandPower.of(x.shape[2]))

    @cached_property
    def stretches(self) -> Any:
        is_long = self.kind.course and self.kind.course[1] >= 64
        return self._course(Stretches.of) if is_long else None

    @cached_property
    def covariance(self) -> Any:
        return self._course(Covariance.of) if self.kind.course and self.kind.course[0] > 1 else None

    @cached_property
    def temporal(self) -> Any:
        if self.kind.course is None:
            return None
        smoothing = self.smoothing if self.kind.course[0] > 1 else None
        return self._course(lambda x: TemporalFilters.of(x, smoothing, self.values.shape[0]))

    def _filtered(self, smoothing: sparse.csr_array) -> Any:
        is_affordable = self.values.shape[1] < 5000 or not self.kind.are_counts  # it fills them in
        return (
            Filtered(self.scaled.scaler, smoothing, 1)
            if self.graph.n_edges and is_affordable
            else None
        )

    def _course(self, describe: Any) -> Standard:
        assert self.kind.course
        x = dense(self.sample).astype(np.float32).reshape(-1, *self.kind.course)
        x = without_gaps(x)
        center, spread = (
            x.mean(axis=(0, 2)),
            np.median(x.std(axis=2), axis=0) + 0.1 * x.std(axis=(0, 2)),
        )
        is_used = ~np.isin(np.arange(len(center)), np.asarray(self.unused, int) // x.shape[2])
        view = Course(center, reciprocal(spread) * is_used)
        return Standard.of(view._replace(describe=describe(view.courses(self.sample))), self.sample)

"""One number for each node or signal. Scores are standardised, after any logarithm."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import scipy

from nodewave.runtime.errors import InputError
from nodewave.storage.state import stored
from nodewave.tables.cells import MISSING, flat_array, series_of
from nodewave.tables.column import Column
from nodewave.tables.table import Table
from nodewave.targets.labels import label_array
from nodewave.targets.metrics import bootstrap
from nodewave.targets.target import Array, Labels, Target, dealt

LARGEST = 1e30


@stored("numbers", "offset center scale limits quantiles")
@dataclass(eq=False)
class Numbers(Target):
    """Outputs are the value, and the two ends of its 90% interval."""

    task, metric, has_spread, n_outputs, names = "number", "r2", True, 1, ()
    offset: float | None  # that is added before the logarithm, if there is one
    center: float = 0.0
    scale: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)  # of scores, so that none overflows
    quantiles: tuple[float, float] = (-1.645, 1.645)  # of the errors, over their expected size

    @classmethod
    def as_labels(cls, labels: Any, n_rows: int | None = None, what: str = "") -> Array:
        return label_array(flat_array(labels), n_rows, what)

    @classmethod
    def of(cls, labels: Array, unlabelled: Any) -> Self:
        values = cls(None).encode(labels, unlabelled).values
        check_varies(values, "The labels")
        offset = None
        if (
            values.min() >= 0
            and len(values) > 2
            and (skew := scipy.stats.skew(values / values.max())) > 1
        ):
            offset = 0.0 if values.min() > 0 else float(values[values > 0].min())
            is_better = abs(scipy.stats.skew(np.log(values + offset))) < skew / 2
            offset = offset if is_better else None
        own = cls(offset).matrix(values)
        reach = np.ptp(own) / own.std()
        low, high = (
            (own.min() - own.mean()) / own.std() - reach,
            (own.max() - own.mean()) / own.std() + reach,
        )
        return cls(offset, float(own.mean()), float(own.std()), (float(low), float(high)))

    def encode(self, labels: Array, unlabelled: Any) -> Labels:
        cells = series_of(labels, "target")
        values = number_cells(Table("The labels", cells.to_frame()), "target", unlabelled)
        if not len(rows := np.flatnonzero(values.is_not_null())):
            raise InputError("There is no label.")
        return Labels(self, rows, values.to_numpy()[rows])

    def matrix(self, values: Array) -> Array:
        own = values if self.offset is None else np.log((values + self.offset).clip(1e-300))
        return ((own - self.center) / self.scale).clip(*self.limits)[:, None]

    def written(self, values: Array) -> pl.Series:
        return pl.Series(values, dtype=pl.Float64)

    def folds(self, values: Array, n_folds: int, seed: int) -> Array:
        return dealt(np.argsort(np.argsort(values, stable=True)) // (2 * n_folds), n_folds, seed)

    def usual(self, values: Array) -> Array:
        return np.quantile(values, [0.5, 0.05, 0.95])

    def link(self, scores: Array) -> Array:
        spread = np.exp(scores[:, 1:]) if scores.shape[1] > 1 else 1
        own = scores[:, :1].astype(float) + spread * np.array([0, *self.quantiles])
        own = own.clip(*self.limits) * self.scale + self.center
        return own if self.offset is None else (np.exp(own) - self.offset).clip(0)

    def unlink(self, outputs: Array, floor: float) -> Array:
        return outputs

    def scores_of(self, outputs: Array) -> Array:
        middle, low, high = map(self.matrix, outputs.T)
        return np.c_[middle, np.log((high - low).clip(1e-12) / (np.ptp(self.quantiles) or 1))]

    def loss(self, scores: Any, truth: Any) -> Any:
        weighted, weights = truth[:, :1], truth[:, 1:]
        return ((scores - weighted / weights.clamp(min=1e-30)).square() * weights).sum() / 2

    def derivatives(self, scores: Array, right: Array) -> tuple[Array, Array]:
        return scores - right, np.ones_like(scores)

    def losses(self, scores: Array, values: Array) -> Array:
        return (scores[:, 0] - self.matrix(values)[:, 0]) ** 2 / 2

    def blend_loss(self, scores: Array, values: Array) -> tuple[Array, Array]:
        """Nearly the absolute error: where a fit is close, squares would be ruled by a few misses,
        and be too small to move the weights from their start."""
        sizes = np.hypot(errors := scores - self.matrix(values), 0.02)
        return sizes[:, 0] / 2, errors / sizes / 2

    def settle(self, scores: Array, values: Array) -> None:
        """Take the quantiles as conformal prediction does. Few errors cannot show a skew."""
        errors, n_labels = self._errors(scores, values), len(values)
        if n_labels >= 200:
            low, high = np.quantile(errors, [0.05, 0.95], method="weibull")
            self.quantiles = min(float(low), 0), max(float(high), 0)
        elif n_labels:
            reach = float(np.quantile(abs(errors), 0.9, method="weibull")) * (1 + 1 / n_labels)
            self.quantiles = -reach, reach

    def doubted(self, outputs: Array, doubt: Array) -> Array:
        wider = outputs[:, :1] + (outputs - outputs[:, :1]) * (1 + 4 * doubt)
        return wider if self.offset is None else wider.clip(0)

    def merits(self, scores: Array, values: Array) -> Array:
        return -abs(self.link(scores)[:, 0] - values)

    def measure(self, scores: Array, values: Array, weights: Any = None) -> float:
        """As in scikit-learn, it is 0 for labels that are all the same."""
        errors, away = self.merits(scores, values), values - np.average(values, weights=weights)
        misses, spread = (np.average(own**2, weights=weights) for own in (errors, away))
        return float(1 - misses / spread) if np.ptp(values) else 0.0

    def facts(
        self, scores: Any, values: Array, shown: Array, worth: float, z: float
    ) -> dict[str, Any]:
        scores = scores["both"]
        (_, low, high), errors = self.link(scores).T, -self.merits(scores, values)
        size = len(values), worth, z
        return {
            "r2": self.measure(scores, values),
            "interval": bootstrap(lambda w: self.measure(scores, values, w), *size, least=-np.inf),
            "mean_error": float(errors.mean()),
            "mean_error_interval": bootstrap(lambda w: w @ errors / w.sum(), *size, most=np.inf),
            "coverage": float(((low <= values) & (values <= high)).mean()),
        }

    def doubts(self, scores: Array, values: Array, prior: Array) -> Array:
        """Right labels err as a Laplace distribution does, and wrong ones are like any label."""
        size = np.exp(scores[:, 1])
        right = np.exp(-abs(self._errors(scores, values))) / (2 * size)
        return (wrong := 0.02 * scipy.stats.cauchy.pdf(self.matrix(values)[:, 0])) / (wrong + right)

    def decode(self, outputs: Array) -> Array:
        return outputs[:, 0].astype(float)

    def answers(self, outputs: Array) -> dict[str, pl.Series]:
        return dict(zip(("value", "low", "high"), map(self.written, outputs.T)))

    def given(self, values: Array) -> list[pl.Series]:
        return [self.written(values)] * 3

    def claim(self, outputs: Array, label: Any) -> tuple[Any, float | None]:
        if label is not None:
            raise InputError("A number has no classes to choose from. Leave out --label.")
        return float(outputs[0]), None

    def contrast(self, outputs: Array, label: Any) -> tuple[Array, Any]:
        """Effects come out in the target's units, near this answer."""
        slope = self.scale * (1 if self.offset is None else outputs[0] + self.offset)
        return np.array([slope], dtype=np.float32), None

    def support(self, outputs: Array, own: Array, label: Any) -> Array:
        return outputs[:, 0]

    def _errors(self, scores: Array, values: Array) -> Array:
        return (self.matrix(values)[:, 0] - scores[:, 0]) / np.exp(scores[:, 1])


def number_cells(table: Table, name: str, unlabelled: Any) -> pl.Series:
    """Return a column as floats, with null for no label, and refuse anything else."""
    column = Column(cells := table.frame[name], table)
    if cells.dtype.is_nested():
        raise InputError(f"{table.origin}, column {name!r} holds lists. For tags, use --task tags.")
    marks = [str(m) for m in (unlabelled if isinstance(unlabelled, list | tuple) else [unlabelled])]
    if cells.dtype == pl.String:
        is_blank = cells.is_in(marks) | cells.str.to_lowercase().is_in(MISSING)
        column = Column(cells.set(is_blank.fill_null(False), None), table)  # type: ignore[arg-type]
    values = column.checked(column.numbers(), "Correct it, or add --task class.").fill_nan(None)
    if (is_huge := values.abs() > LARGEST).any():
        raise InputError(
            f"{column.cell(is_huge.arg_max() or 0)} is infinite or beyond 1e30. Correct it, or "
            "leave it empty."
        )
    is_mark = values.is_in(pl.Series(marks).cast(pl.Float64, strict=False).drop_nulls().implode())
    return values.set(is_mark.fill_null(False), None).alias(name)  # type: ignore[arg-type]


def check_varies(values: np.ndarray, place: str) -> None:
    if len(values) and not np.ptp(values) > 1e-12 * abs(values).max():
        raise InputError(
            f"{place}: every labelled row, from the first on, has {values[0]:g}. There is nothing "
            "to learn."
        )

"""Linear and kernel models of signals, each in one view."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from nodewave.ensemble.member import Member, Problem
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.ridge import coefficients, cross_validated, gram, squares
from nodewave.linalg.rows import LazyRows
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.loop import Job

PENALTIES = 0.01, 0.1, 1.0  # beside a kernel whose diagonal varies by about 1
MOST_TRIED = 1000  # signals on which the penalty of a large set is chosen
MOST_ROWS, MOST_SPARSE_ROWS, MOST_NUMBERS = 5000, 11_000, 30_000_000
VIEWS = {
    "scaled": ("the signals", "features"),
    "standard": ("standardised signals", "features"),
    "peaks": ("the strongest nodes", "features"),
    "filtered": ("graph-filtered signals", "both"),
    "shuffled": ("signals filtered over a shuffled graph", "shuffled"),
    "band_power": ("band power", "features"),
    "stretches": ("means over stretches of time", "features"),
    "covariance": ("the nodes' covariance", "features"),
    "temporal": ("convolutions in time", "features"),
}


@stored("kernel_member", "source width view scale points weights intercept")
@dataclass
class KernelMachine(Member):
    """Ridge regression on the labels: linear, or with a Gaussian kernel of some ``width``."""

    start, cost = 0.1, 1
    source: str  # the name of its view among the inputs
    width: float | None
    view: Any = None
    scale: float = 1.0
    points: Any = None  # the training signals in that view, unless it is linear
    weights: Any = None
    intercept: Any = 0.0

    def __post_init__(self) -> None:
        (of, self.sees), is_linear = VIEWS[self.source], self.width is None
        self.name = f"{'linear' if is_linear else 'kernel'}_{self.source}"
        self.title = f"{'Linear' if is_linear else 'Kernel'} model of {of}"

    def applies(self, problem: Problem) -> bool:
        return getattr(problem.inputs, self.source) is not None

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        inputs, view = problem.inputs, getattr(problem.inputs, self.source)
        x = inputs.seen_as(view, rows := _affordable(inputs, view))
        mean = np.asarray(x.mean(axis=0))
        scale = max(float(squares(x).mean() - mean @ mean), 1e-6 * float(mean @ mean)) or 1.0
        worth = float(problem.standing.held_out.weights.mean())
        trial = Trial(
            gram(x, x, self.width, scale), problem.labels.take(rows), worth, inputs.discount
        )
        scores = np.zeros((len(problem.labels.values), trial.y.shape[1]), np.float32)
        n_rows, n_seen = len(rows), int((inputs.splits[0, rows] < 0).sum())
        if inputs.is_large:
            few = np.arange(0, n_seen, n_seen // MOST_TRIED + 1)
            penalty = trial.take(few).best(inputs.fine_splits[:, rows[few]])[0]
            (weights, intercept), final = trial.solve(penalty, [n_seen, n_rows])
            unseen = trial.kernel[n_seen:, :n_seen] @ weights + intercept
        else:
            penalty, unseen = trial.best(inputs.splits)
            (final,) = trial.solve(penalty, [n_rows])
        factor = trial.take(np.arange(n_seen, n_rows)).factor(unseen)[0]
        scores[rows[n_seen:]] = factor * unseen
        weights, intercept = (factor * part for part in final)
        if self.width is None:
            weights, intercept = x.T @ weights / scale, intercept + weights.sum(axis=0)
        points = None if self.width is None else x
        fitted = replace(
            self, view=view, scale=scale, points=points, weights=weights, intercept=intercept
        )
        return ranks.shared((fitted, scores))

    def predict(self, problem: Problem) -> Matrix:
        x = problem.inputs.seen_as(self.view)

        def make(rows: Any) -> np.ndarray:
            own = (
                x[rows]
                if self.width is None
                else gram(x[rows], self.points, self.width, self.scale)
            )
            return own @ self.weights + self.intercept

        return LazyRows(x.shape[0], make)


class Trial(NamedTuple):
    """A kernel and its labels. If those come in groups, each is ``worth`` less than 1."""

    kernel: np.ndarray
    labels: Labels
    worth: float
    discount: float  # the share of their mean that is taken off the outputs

    @property
    def y(self) -> np.ndarray:
        return self.labels.matrix().astype(float)

    def take(self, rows: np.ndarray) -> "Trial":
        return Trial(self.kernel[np.ix_(rows, rows)], self.labels.take(rows), *self[2:])

    def solve(self, penalty: float, sizes: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the weights and the intercept from the first so many rows."""
        found = coefficients(self.kernel, self.y, penalty, sizes)
        means = (self.y[:size].mean(axis=0, dtype=np.float32) for size in sizes)
        return [(own.astype("f"), -self.discount * mean) for own, mean in zip(found, means)]

    def best(self, splits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalty whose unseen outputs are best, and those."""
        tried = (
            (p, cross_validated(self.kernel, self.y, splits, p, self.discount)) for p in PENALTIES
        )
        return min(tried, key=lambda pair: self.factor(pair[1])[1])

    def factor(self, outputs: np.ndarray) -> tuple[float, float]:
        """Return the factor that makes scores of the outputs, and their loss."""
        target, _, values = self.labels

        def loss(
            log: float,
        ) -> float:  # the penalty keeps a perfect split from boundless confidence
            return self.worth * target.losses(np.exp(log) * outputs, values).sum() + 0.5 * log**2

        best = scipy.optimize.minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 0.02})
        return float(np.exp(best.x)), best.fun


def _affordable(inputs: Any, view: Any) -> np.ndarray:
    """Return the rows to fit on: as many as there is time for, and then all that are held out."""
    first, parts = view(inputs.values[:1]), inputs.splits[0]
    most = min(MOST_ROWS, max(MOST_NUMBERS // first.shape[1], 500))
    if scipy.sparse.issparse(first) and first.shape[1] > MOST_ROWS:  # many words need many texts
        most = MOST_SPARSE_ROWS
    others = np.random.default_rng(0).permutation(np.flatnonzero(parts == -1))
    return np.r_[np.sort(others[:most]), np.flatnonzero(parts >= 0)]

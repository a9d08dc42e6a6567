"""Nearest neighbours among signals. Numbers such as places vary too finely for the other models."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.member import Member, Problem
from nodewave.linalg.matrices import Matrix, compact, dense
from nodewave.linalg.ridge import squares
from nodewave.storage.state import stored
from nodewave.training import ranks
from nodewave.training.loop import Job

COUNTS = 1, 3, 8, 20  # of neighbours, among which the held-out labels choose
MOST_POINTS, MOST_NUMBERS, BLOCK = 30_000, 20_000_000, 256


@stored("nearest_signals_member", "view points values count")
@dataclass
class NearestSignals(Member):
    name, title, sees, start, cost = "nearest", "Nearest signals", "features", 0.1, 1
    view: Any = None
    points: Any = None
    values: Any = None
    count: int = 1

    def applies(self, problem: Problem) -> bool:
        return problem.labels.target.has_spread

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        inputs, right, folds = problem.inputs, problem.labels.matrix(), problem.inputs.splits[0]
        most = int(np.clip(MOST_NUMBERS // inputs.values.shape[1], 1000, MOST_POINTS))
        rows = np.sort(np.random.default_rng(0).permutation(len(folds))[:most])
        view, scores = inputs.peaks or inputs.scaled, np.zeros_like(right, np.float32)
        fitted = replace(self, view=view, points=inputs.seen_as(view, rows), values=right[rows])
        tried = np.zeros((len(COUNTS), *scores.shape), np.float32)
        for fold in range(folds.max() + 1):
            # Rows that are unused belong to the held-out groups, so they are not seen either.
            seen, unseen = (
                (folds[rows] != fold) & (folds[rows] != -2),
                np.flatnonzero(folds == fold),
            )
            own = replace(fitted, points=fitted.points[seen], values=fitted.values[seen])
            tried[:, unseen] = own.means(view(inputs.values[unseen]), COUNTS)
        best = int(((tried - right)[:, folds >= 0] ** 2).sum(axis=(1, 2)).argmin())
        fitted = replace(fitted, points=compact(fitted.points), count=COUNTS[best])
        return ranks.shared((fitted, tried[best]))

    def predict(self, problem: Problem) -> Matrix:
        return self.means(problem.inputs.seen_as(self.view), [self.count])[0]

    def means(self, x: Matrix, counts: Any) -> np.ndarray:
        """Return the mean of each row's nearest labels, weighted by closeness, for each count."""
        found, lengths = [], squares(self.points)
        if not (most := min(max(counts), len(lengths))):
            return np.zeros((len(counts), x.shape[0], 1))
        for start in range(0, x.shape[0], BLOCK):
            own = dense(x[start : start + BLOCK])
            gaps = lengths + squares(own)[:, None] - 2 * (self.points @ own.T).T
            near = np.argpartition(gaps, most - 1)[:, :most]
            near = np.take_along_axis(near, np.take_along_axis(gaps, near, 1).argsort(), 1)
            weights = np.take_along_axis(gaps, near, 1).clip(1e-4 * (lengths.mean() or 1)) ** -0.5
            means = np.cumsum(weights * self.values[near, 0], 1) / np.cumsum(weights, 1)
            found.append(means[:, np.minimum(counts, most) - 1].T)
        return np.hstack(found)[..., None]

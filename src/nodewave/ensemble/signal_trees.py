"""Boosted trees on the values of signals and, if they run over time, on their band power."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.forests import fit_forests, some_labels, trees_apply
from nodewave.ensemble.member import Folds, Member, Problem
from nodewave.linalg.matrices import Matrix, dense
from nodewave.linalg.rows import LazyRows
from nodewave.storage.state import stored
from nodewave.training.loop import Job

MOST_ROWS, MOST_NUMBERS = 8000, 20_000_000


@stored("signal_trees_member", "view columns forests")
@dataclass
class SignalTrees(Member):
    name, title, sees, start, cost = "trees", "Boosted trees", "features", 0.1, 3
    view: Any = None
    columns: Any = None
    forests: Any = None

    def applies(self, problem: Problem) -> bool:
        return trees_apply(problem)

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        inputs = problem.inputs
        view, folds = inputs.band_power or inputs.scaled, inputs.few_folds
        sample = view(inputs.sample)
        # Of counts, only the commoner columns are worth a split.
        columns = np.sort(
            np.argsort(-(sample != 0).sum(axis=0), stable=True)[
                : 2000 if inputs.kind.are_counts else None
            ]
        )
        fitted, rows = (
            replace(self, view=view, columns=columns),
            some_labels(problem, min(MOST_ROWS, MOST_NUMBERS // len(columns))),
        )
        table = fitted._table(inputs.values)
        inner = problem._replace(folds=Folds.of(folds, folds.max() + 1))
        fitted.forests = fit_forests(
            [held(table, rows)] * len(inner.folds.shares), rows, inner, job
        )
        scores = np.zeros((len(folds), problem.labels.target.n_outputs), np.float32)
        for fold in range(folds.max() + 1):
            scores[folds == fold] = fitted.forests.of_copy(
                fold, table[np.flatnonzero(folds == fold)]
            )
        return fitted, scores

    def predict(self, problem: Problem) -> Matrix:
        table, n_copies = self._table(problem.inputs.values), len(self.forests.forests)
        folds = Folds.of(np.empty(0), n_copies - 1)
        return LazyRows(
            table.shape[0], lambda rows: folds.mean(self.forests([table[rows]] * n_copies))
        )

    def _table(self, values: Matrix) -> LazyRows:
        return LazyRows(
            values.shape[0], lambda rows: dense(self.view(values[rows])[:, self.columns])
        )


def held(table: LazyRows, rows: np.ndarray) -> np.ndarray:
    return np.vstack([table[part] for part in np.array_split(rows, len(rows) // 1000 + 1)])

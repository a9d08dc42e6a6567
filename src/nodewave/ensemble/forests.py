"""Boosted trees for a member: a forest for every copy."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nodewave.ensemble.member import Problem
from nodewave.runtime.kernels import each
from nodewave.storage.state import stored
from nodewave.training import ranks
from nodewave.training.loop import Job
from nodewave.trees.boosting import Booster, Forest

STRIDE, MOST_STRIDES, PATIENCE = 20, 25, 2  # trees between two looks at the unseen labels
FEWEST_LABELS, MOST_ROWS, MOST_OUTPUTS = 40, 50_000, 200


@stored("forests", "order usual forests")
class Forests(NamedTuple):
    order: np.ndarray  # of the columns: a split chooses among neighbours, so they are shuffled
    usual: np.ndarray  # their medians
    forests: list[Forest]

    def __call__(self, tables: Iterable[np.ndarray]) -> np.ndarray:
        """Return the scores of each copy, side by side, for its own table."""
        pairs = list(enumerate(tables))
        run: Any = each if len(pairs[0][1]) > 200 else map  # threads take a millisecond to start
        return np.hstack(list(run(lambda pair: self.of_copy(*pair), pairs)))

    def of_copy(self, copy: int, table: np.ndarray) -> np.ndarray:
        return self.forests[copy](table.take(self.order, axis=1))

    def effects(self, row: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        """Return what each column of a row adds to a contrast, beside its usual value."""
        rows = np.where(np.eye(len(row) + 1, len(row), dtype=bool), self.usual, row)
        *without, whole = self.of_copy(-1, rows) @ contrast
        return whole - np.array(without)


def trees_apply(problem: Problem) -> bool:
    labels = problem.labels
    return len(labels.values) >= FEWEST_LABELS and labels.target.n_outputs <= MOST_OUTPUTS


def some_labels(problem: Problem, most: int = MOST_ROWS) -> np.ndarray:
    """Return the indices of as many labels as trees can afford."""
    return np.sort(
        np.random.default_rng(0).permutation(len(problem.labels.values))[: min(most, MOST_ROWS)]
    )


def fit_forests(
    tables: Sequence[np.ndarray], rows: np.ndarray, problem: Problem, job: Job, deepest: int = 6
) -> Forests:
    """Boost each copy on its table, which holds the labels at ``rows``.

    All get the number of trees at which the folds' unseen labels are likeliest.
    """
    (target, _, values), seen = problem.labels.take(rows), problem.folds.seen()[:, rows]
    order = np.random.default_rng(0).permutation(tables[0].shape[1])
    depth = int(np.clip(np.log2(len(values)) - 3, 3, deepest))

    def begin(copy: int) -> Booster:
        x, own = tables[copy].take(order, axis=1), seen[copy]
        right, start = target.matrix(values[own]).astype(np.float32), target.prior(values[own])
        return Booster(
            x[own], x[~own], start, lambda s: target.derivatives(s, right), depth, [job.seed, copy]
        )

    boosters, losses = list(map(begin, range(len(seen)))), list[float]()
    while len(losses) < min(int(np.argmin(losses or 0)) + 1 + PATIENCE, MOST_STRIDES):
        # Noisy labels are soon exhausted and need small steps; others can take ever larger ones.
        rate = min(0.08 * (1 + len(losses) / 4), 0.3)
        each(lambda booster, rate=rate: booster.grow(STRIDE, rate), boosters)  # type: ignore[misc]
        unseen = (target.losses(b.other_scores, values[~own]) for b, own in zip(boosters, seen))
        losses.append(sum(map(np.sum, unseen)) * (1 + 0.001 * len(losses)))  # trees cost time
        job.progress(len(losses) / MOST_STRIDES)
    forests = [booster.forest(STRIDE * (int(np.argmin(losses)) + 1)) for booster in boosters]
    return ranks.shared(
        Forests(order, np.median(tables[-1][:: len(rows) // 1000 + 1], axis=0), forests)
    )

"""Scores of rankings, and intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np

Interval = tuple[float, float]


def wilson(share: float, count: float, z: float) -> Interval:
    middle = (share + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * np.sqrt(share * (1 - share) / count + (z / count / 2) ** 2) / (1 + z * z / count)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def bootstrap(
    measure: Callable[[Any], float],
    n_rows: int,
    worth: float,
    z: float,
    least: float = 0,
    most: float = 1,
) -> Interval:
    """Return ``z`` standard errors around a ``measure``, which takes a weight for each row."""
    draws = np.random.default_rng(0).exponential(size=(40, n_rows))
    middle, reach = measure(np.ones(n_rows)), z * np.std(list(map(measure, draws)))
    reach *= np.sqrt(n_rows / worth)
    return float(max(middle - reach, least)), float(min(middle + reach, most))


class Ranking:
    """Rows in falling order of a score, and which of them are hits. Ties are taken together."""

    def __init__(self, scores: np.ndarray, hits: np.ndarray) -> None:
        self.order = np.argsort(-scores, stable=True)
        self.scores, self.hits = scores[self.order], hits[self.order]
        self.ends = np.flatnonzero(np.diff(self.scores, append=-np.inf))

    def counts(self, weights: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the hits and all rows down to each distinct score."""
        own = np.ones(len(self.hits)) if weights is None else weights[self.order]
        return np.cumsum(own * self.hits)[self.ends], np.cumsum(own)[self.ends]

    def average_precision(self, weights: Any = None) -> float:
        hits, rows = self.counts(weights)
        return float(np.diff(hits, prepend=0) @ (hits / rows.clip(1e-12)) / (hits[-1] or 1))

    def auc(self, weights: Any = None) -> float:
        hits, rows = (np.append(0, part) for part in self.counts(weights))
        return float(np.trapezoid(hits, rows - hits) / (hits[-1] * (rows - hits)[-1] or np.inf))

    def precision_in(self, share: float) -> float:
        """Return the precision in the first ``share`` of the rows, or in as many more as it takes
        to have 30 rows and 10 hits."""
        hits, rows = self.counts()
        enough = rows[np.searchsorted(hits, min(10, hits[-1]))]
        count = min(max(share * rows[-1], 30, enough), rows[-1])
        return float(np.interp(count, np.append(0, rows), np.append(0, hits)) / count)

    def cut(
        self, choose: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
    ) -> tuple[float, float, float]:
        """Return the threshold that a function of precisions, recalls and numbers of rows chooses,
        with its precision and recall."""
        hits, rows = self.counts()
        place = choose(precisions := hits / rows, recalls := hits / (hits[-1] or 1), rows)
        return float(self.scores[self.ends[place]]), float(precisions[place]), float(recalls[place])

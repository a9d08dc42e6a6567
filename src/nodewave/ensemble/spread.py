"""How far off each answer of a blend of numbers is likely to be."""

from typing import Any, NamedTuple

import numpy as np

from nodewave.ensemble.forests import Forests, fit_forests
from nodewave.ensemble.member import Folds, Problem
from nodewave.evaluation.evaluation import Evaluation
from nodewave.evaluation.splits import repeated_folds
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training.loop import Job

FEWEST_LABELS, N_FOLDS = 60, 3


class _Sizes:
    """The target of the trees: errors that follow a Laplace distribution, by its log scale."""

    def matrix(self, sizes: np.ndarray) -> np.ndarray:
        return sizes[:, None]

    def prior(self, sizes: np.ndarray) -> np.ndarray:
        return np.log([sizes.mean()])

    def derivatives(self, scores: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (1 - sizes * np.exp(-scores)).clip(-5), np.ones_like(scores)

    def losses(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return scores[:, 0] + sizes * np.exp(-scores[:, 0]) + 20  # kept above 0


@stored("spread", "usual forests")
class Spread(NamedTuple):
    """Trees that foretell the log of the error from the answer, from how far the members
    disagree, and from what the inputs say about the row."""

    usual: float
    forests: Forests | None

    def __call__(
        self, scores: np.ndarray, disagreement: np.ndarray, traits: np.ndarray
    ) -> np.ndarray:
        if self.forests is None:
            return np.full_like(scores, self.usual)
        table = np.hstack([scores, disagreement, traits], dtype=np.float32)
        return self.forests([table] * N_FOLDS).mean(axis=1, keepdims=True)


def disagreement(votes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted deviation of votes, (n_rows, 1, n_members)."""
    shares = weights / (weights.sum() or 1)
    return np.sqrt((votes - (votes @ shares)[..., None]) ** 2 @ shares)


def fit_spread(
    found: Evaluation, disagreements: np.ndarray, traits: np.ndarray, job: Job
) -> tuple[Spread, np.ndarray]:
    """Return the model, and its answers for the held-out labels by trees that did not see them."""
    scores, rows = found.scores["both"], np.arange(len(traits))
    sizes = abs(found.labels.matrix() - scores)[:, 0] + 1e-4
    usual = float(np.log(sizes.mean())) if len(sizes) else 0.0
    folds = repeated_folds(found.labels, found.groups, N_FOLDS, 1, job.seed)[0]
    if len(rows) < FEWEST_LABELS or folds.max() < N_FOLDS - 1:
        return Spread(usual, None), np.full_like(scores, usual)
    target: Any = _Sizes()
    table = np.hstack([scores, disagreements, traits], dtype=np.float32)
    problem = Problem(None, Labels(target, rows, sizes), Folds(folds, [1 / N_FOLDS] * N_FOLDS))
    forests = fit_forests(
        [table] * N_FOLDS, rows, problem, job._replace(progress=lambda _: None), 3
    )
    return Spread(usual, forests), forests([table] * N_FOLDS)[rows, folds, None]

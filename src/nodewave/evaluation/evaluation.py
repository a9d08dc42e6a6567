"""How far to trust a model, judged on labels that it did not see."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from nodewave.storage.state import stored
from nodewave.targets.target import Labels

# For 90%. The usual 1.645 is too small for folds: they share their training labels, and each has
# fewer than the final model.
INTERVAL_Z = 2.1
FEWEST_TO_AFFIRM, FEWEST_TO_DENY = 10, 50  # labels for a yes and for a no in `graph_helps`


@stored("evaluation", "labels usable weights scores groups")
class Evaluation(NamedTuple):
    """Held-out labels, and the scores of models by what they see: the model itself sees ``both``,
    and its baselines the ``features``, the ``graph`` or ``nothing``."""

    labels: Labels
    usable: np.ndarray  # whether there was another label to learn it from
    weights: Any  # of the labels, adding up to their effective number; None for all 1
    scores: dict[str, np.ndarray]
    groups: np.ndarray | None = None  # such as subjects, whose labels do not count one by one

    @classmethod
    def of(cls, labels: Labels, usable: Any = True, weights: Any = 1.0, **scores: Any) -> Self:
        ones, prior = np.ones(len(labels.values)), labels.target.prior(labels.values)
        scores = {"nothing": np.tile(prior, (len(ones), 1)), **scores}
        return cls(labels, ones * usable > 0, ones * weights, scores)

    @classmethod
    def in_groups(cls, labels: Labels, groups: np.ndarray | None) -> Self:
        """A label is usable if another group has its like."""
        if groups is None:
            return cls.of(labels, labels.target.has_peers(labels.values))
        pairs = np.unique(
            np.c_[groups, labels.values], axis=0, return_index=True, return_inverse=True
        )
        usable = labels.target.has_peers(labels.values[pairs[1]])[pairs[2]]
        # Their effective number lies between that of the groups and that of the labels.
        weight = np.sqrt(len(np.unique(groups)) / len(groups))
        return cls.of(labels, usable, weight)._replace(groups=groups)

    def take(self, rows: Any) -> Self:
        scores = {sees: own[rows] for sees, own in self.scores.items()}
        groups = None if self.groups is None else self.groups[rows]
        return type(self)(
            self.labels.take(rows), self.usable[rows], self.weights[rows], scores, groups
        )

    def worth(self, values: np.ndarray, rows: Any = slice(None)) -> float:
        """Return the number of independent labels that the mean of some ``values`` is worth.

        That is Kish's, from the correlation within groups, which few groups leave nearer to 1.
        """
        if self.groups is None:
            return len(values)
        _, _, inverse, sizes = np.unique_all(self.groups[rows])
        size, away = sizes @ sizes / len(values), values - values.mean()
        effect = (np.bincount(inverse, away) ** 2).sum() / (away @ away) if away.any() else size
        within = np.clip((effect - 1) / max(size - 1, 1e-9), 0, 1)
        within += (1 - within) / (1 + len(sizes) ** 2 / 8)
        return len(values) / (1 + (size - 1) * within)

    def widened(self, z: float) -> float:
        """Allow for a spread that is known from only a few groups, as Student's t does."""
        return z if self.groups is None else z * (1 + 2 / len(np.unique(self.groups)))

    def by_group(self, names: np.ndarray) -> dict[str, float]:
        """Return each group's accuracy, or its mean error."""
        distinct, _, inverse, sizes = np.unique_all(names)
        return dict(
            zip(
                distinct.tolist(), (np.bincount(inverse, abs(self.merits() * 1.0)) / sizes).tolist()
            )
        )

    def has_enough_labels(self) -> bool:
        return bool(3 * self.usable.sum() > len(self.usable))

    def merits(self, sees: str = "both") -> np.ndarray:
        return self.labels.target.merits(self.scores[sees], self.labels.values)

    def log_likelihoods(self, sees: str = "both") -> np.ndarray:
        return -self.labels.target.losses(self.scores[sees], self.labels.values)

    def facts(self, z: float = 1.645) -> dict[str, Any]:
        """Return the estimate as plain data, with ``None`` if the labels are too few."""
        target = self.labels.target
        if not self.has_enough_labels():
            return {
                "tested": 0,
                target.metric: None,
                "interval": None,
                "baselines": {},
                "recall": {},
            }
        # A class's only label counts, mostly as a miss: it stands for the classes with none.
        own = self if self.weights is None else self.take(self.weights > 0)
        values, worth = own.labels.values, own.worth(own.merits())
        facts = target.facts(own.scores, values, own.usable, worth, self.widened(z))
        baselines = {sees: target.measure(scores, values) for sees, scores in own.scores.items()}
        return {"tested": len(values), **facts, "baselines": baselines}

    def doubts(self) -> np.ndarray:
        """Return the probability that each label is wrong."""
        target, _, values = self.labels
        return self.usable * target.doubts(self.scores["both"], values, self.scores["nothing"])

    def beats(self, rival: str) -> bool | None:
        """Test whether the labels are likelier than under a baseline (one-sided, 5%)."""
        counts = self.usable if self.weights is None else self.usable & (self.weights > 0)
        gains = (self.log_likelihoods() - self.log_likelihoods(rival))[counts]
        if len(gains) < FEWEST_TO_AFFIRM or not self.has_enough_labels():
            return None
        noise = self.widened(1.645) * gains.std() / np.sqrt(self.worth(gains, counts))
        margin = min(0.01, -0.02 * self.log_likelihoods(rival)[counts].mean())
        ours, theirs = (
            self.labels.target.standing(self.scores[s], self.labels.values) for s in ("both", rival)
        )
        if gains.mean() > noise + margin and ours > theirs:
            return True
        return False if len(gains) >= FEWEST_TO_DENY else None

    def graph_helps(self) -> bool | None:
        helps = self.beats("features" if "features" in self.scores else "nothing")
        return helps and ("shuffled" not in self.scores or self.beats("shuffled"))

    def contest(self, rival: str) -> tuple[int, bool]:
        """Return the model's lead in answers, and whether it is clear (McNemar's exact test)."""
        gaps = self.merits().astype(int) - self.merits(rival)
        n_wins, n_gaps = int((gaps > 0).sum()), np.count_nonzero(gaps)
        return gaps.sum(), bool(n_gaps and scipy.stats.binomtest(n_wins, n_gaps).pvalue < 0.05)

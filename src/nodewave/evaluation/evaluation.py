"""How far to trust a model, judged on labels that it did not see."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from nodewave.storage.state import stored
from nodewave.targets.target import Labels

# For 90%. The usual 1.645 is too small for folds: they share their training labels, and each has
# fewer than the final model.
INTERVAL_Z = 2.1
LABEL_NOISE = 0.1  # the share of labels that `doubts` takes to name a class at random
FEWEST_TO_AFFIRM, FEWEST_TO_DENY = 10, 50  # labels for a yes and for a no in `graph_helps`


@stored("evaluation", "labels usable weights scores")
class Evaluation(NamedTuple):
    """Held-out labels, and the scores of models by what they see: the model itself sees ``both``,
    and its baselines the ``features``, the ``graph`` or ``nothing``."""

    labels: Labels
    usable: np.ndarray  # whether there was another label to learn it from
    weights: Any  # of the labels, adding up to their effective number; None for all 1
    scores: dict[str, np.ndarray]

    @classmethod
    def of(cls, labels: Labels, usable: Any = True, weights: Any = 1.0, **scores: Any) -> Self:
        ones, prior = np.ones(len(labels.values)), labels.target.prior(labels.values)
        scores = {"nothing": np.tile(prior, (len(ones), 1)), **scores}
        return cls(labels, ones * usable > 0, ones * weights, scores)

    def has_enough_labels(self) -> bool:
        return bool(3 * self.usable.sum() > len(self.usable))

    def merits(self, sees: str = "both") -> np.ndarray:
        return self.labels.target.merits(self.scores[sees], self.labels.values)

    def log_likelihoods(self, sees: str = "both") -> np.ndarray:
        return -self.labels.target.losses(self.scores[sees], self.labels.values)

    def facts(self, z: float = 1.645) -> dict[str, Any]:
        """Return the estimate as plain data, with ``None`` if most classes have just one label."""
        if not self.has_enough_labels():
            return {"tested": 0, "accuracy": None, "interval": None, "baselines": {}, "recall": {}}
        # A class's only label counts, mostly as a miss: it stands for the classes with none.
        target, _, values = self.labels
        counts = np.ones(len(values), dtype=bool) if self.weights is None else self.weights > 0
        means = {sees: float(self.merits(sees)[counts].mean()) for sees in self.scores}
        return {
            "tested": int(counts.sum()),
            "accuracy": means["both"],
            "interval": wilson(means["both"], counts.sum(), z),
            "baselines": means,
            **target.breakdown(self.scores["both"], values, self.usable),
        }

    def doubts(self) -> np.ndarray:
        """Return the probability that each label is wrong."""
        right, by_chance = (np.exp(self.log_likelihoods(sees)) for sees in ("both", "nothing"))
        wrong = LABEL_NOISE * by_chance * (1 - right)
        return self.usable * wrong / (wrong + (1 - LABEL_NOISE) * right)

    def graph_helps(self) -> bool | None:
        """Test whether the labels are likelier with the graph (one-sided, 5%)."""
        without = "features" if "features" in self.scores else "nothing"
        counts = self.usable if self.weights is None else self.usable & (self.weights > 0)
        gains = (self.log_likelihoods() - self.log_likelihoods(without))[counts]
        if len(gains) < FEWEST_TO_AFFIRM or not self.has_enough_labels():
            return None
        is_likelier = gains.mean() > 1.645 * gains.std() / np.sqrt(len(gains)) + 0.01
        if is_likelier and self.merits().mean() > self.merits(without).mean():
            return True
        return False if len(gains) >= FEWEST_TO_DENY else None

    def contest(self, rival: str) -> tuple[int, bool]:
        """Return the model's lead in answers, and whether it is clear (McNemar's exact test)."""
        gaps = self.merits().astype(int) - self.merits(rival)
        n_wins, n_gaps = int((gaps > 0).sum()), np.count_nonzero(gaps)
        return gaps.sum(), bool(n_gaps and scipy.stats.binomtest(n_wins, n_gaps).pvalue < 0.05)


def wilson(share: float, count: float, z: float) -> tuple[float, float]:
    middle = (share + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * np.sqrt(share * (1 - share) / count + (z / count / 2) ** 2) / (1 + z * z / count)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))

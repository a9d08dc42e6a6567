"""How far to trust a model, judged on labels that it did not see."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from nodewave.storage.state import stored
from nodewave.targets.target import Labels

# For 90%. Wilson's 1.645 is too small here: the folds share their training labels, and each has
# fewer than the final model.
INTERVAL_Z = 2.1
LABEL_NOISE = 0.1  # the share of labels that `doubts` takes to name a class at random
FEWEST_TO_AFFIRM, FEWEST_TO_DENY = 10, 50  # labels, that the graph helps


@stored("evaluation", "labels usable scores")
class Evaluation(NamedTuple):
    """Held-out labels, and the scores of models by what they see: the model itself sees ``both``,
    and its baselines the ``features``, the ``graph`` or ``nothing``."""

    labels: Labels
    usable: np.ndarray  # whether there was another label to learn it from
    scores: dict[str, np.ndarray]

    @classmethod
    def of(cls, labels: Labels, usable: Any = True, **scores: np.ndarray) -> "Evaluation":
        n_labels, prior = len(labels.values), labels.target.prior(labels.values)
        usable = np.ones(n_labels, dtype=bool) & usable
        return cls(labels, usable, {"nothing": np.tile(prior, (n_labels, 1)), **scores})

    def is_telling(self) -> bool:
        return bool(3 * self.usable.sum() > len(self.usable))

    def merits(self, sees: str = "both") -> np.ndarray:
        return self.labels.target.merits(self.scores[sees], self.labels.values)

    def log_likelihoods(self, sees: str = "both") -> np.ndarray:
        return self.labels.target.log_likelihoods(self.scores[sees], self.labels.values)

    def facts(self) -> dict[str, Any]:
        """Return the estimate as plain data, with ``None`` if most classes have just one label."""
        if not self.is_telling():
            return {"tested": 0, "accuracy": None, "interval": None, "baselines": {}, "recall": {}}
        # A class's only label counts, mostly as a miss: it stands for the classes with none.
        (target, _, values), merits = self.labels, self.merits()
        return {
            "tested": len(merits),
            "accuracy": float(merits.mean()),
            "interval": wilson(merits.mean(), len(merits), INTERVAL_Z),
            "baselines": {sees: float(self.merits(sees).mean()) for sees in self.scores},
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
        gains = (self.log_likelihoods() - self.log_likelihoods(without))[self.usable]
        if len(gains) < FEWEST_TO_AFFIRM or not self.is_telling():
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


def wilson(share: float, count: int, z: float) -> tuple[float, float]:
    middle = (share + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * np.sqrt(share * (1 - share) / count + (z / count / 2) ** 2) / (1 + z * z / count)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))

"""How far to trust the default method, judged on labels that its members did not see."""

from typing import Any, NamedTuple

import numpy as np

from nodewave.algorithms.blending import cross_blend, fit_sharpness, fit_weights, log_softmax
from nodewave.estimators.members import RECIPES

# For 90%. Wilson's 1.645 is too small here: the folds share their training labels, and each has
# fewer than the final model.
INTERVAL_Z = 2.1
FEWEST_TO_DENY = 50  # labels below which "no sign that the graph helps" means little


class Assessment(NamedTuple):
    """For each held-out label: its node, its class, and the log-probabilities of blends that were
    not fitted to it, by what they see (``both``, ``features``, ``graph``)."""

    positions: np.ndarray
    codes: np.ndarray
    logs: dict[str, np.ndarray]
    usable: np.ndarray  # whether its class had another label to learn from

    def hits(self, sees: str = "both") -> np.ndarray:
        return self.logs[sees].argmax(axis=1) == self.codes

    def facts(self, classes: list[str]) -> dict[str, Any]:
        """Return the estimate as plain data, with ``None`` if no class has two labels."""
        if not self.usable.any():
            unknown = dict.fromkeys(("accuracy", "interval", "graph_helps"))
            return {"tested": 0, **unknown, "baselines": {}, "recall": {}}
        hits = self.hits()
        return {
            "tested": len(hits),
            "accuracy": float(hits.mean()),
            "interval": wilson(hits.mean(), len(hits), INTERVAL_Z),
            "graph_helps": self._graph_helps(),
            "baselines": {sees: float(self.hits(sees).mean()) for sees in self.logs},
            "recall": {
                classes[c]: float(hits[self.codes == c].mean()) for c in np.unique(self.codes)
            },
        }

    def doubts(self) -> np.ndarray:
        """Return how improbable each given label is; 0 if nothing else has its class."""
        return self.usable * (1 - np.exp(self.logs["both"][range(len(self.codes)), self.codes]))

    def _graph_helps(self) -> bool | None:
        """Test whether the given labels are likelier with the graph (one-sided, 5%)."""
        without = "features" if "features" in self.logs else "nothing"
        gains = (self.logs["both"] - self.logs[without])[range(len(self.codes)), self.codes][
            self.usable
        ]
        is_more_accurate = self.hits().mean() > self.hits(without).mean()
        if is_more_accurate and gains.mean() > 1.645 * gains.std() / np.sqrt(len(gains)) + 0.01:
            return True
        return False if len(gains) >= FEWEST_TO_DENY else None


def wilson(share: float, count: int, z: float) -> tuple[float, float]:
    middle = (share + z * z / (2 * count)) / (1 + z * z / count)
    reach = z * np.sqrt(share * (1 - share) / count + (z / count / 2) ** 2) / (1 + z * z / count)
    return float(max(middle - reach, 0)), float(min(middle + reach, 1))


def assess(
    votes: dict[str, np.ndarray],
    positions: np.ndarray,
    codes: np.ndarray,
    usable: np.ndarray,
    folds: np.ndarray,
) -> tuple[dict[str, float], Assessment]:
    """Return the members' calibrated weights, and the assessment, from their held-out votes."""
    logs = {}
    for sees in ("nothing", "features", "graph", "both"):
        names = [
            name for name in votes if sees == "both" or RECIPES[name].sees in (sees, "nothing")
        ]
        if sees == "features" and len(names) == 1:
            continue
        stacked = np.stack([votes[name] for name in names], axis=2)
        start = np.array([RECIPES[name].start for name in names])
        start = start * 1.3 / start.sum() if start.any() else start + 1
        scores = cross_blend(stacked, codes, usable, folds, start)
        sharpness = fit_sharpness(scores, codes) if usable.any() else 0.5
        logs[sees] = log_softmax(sharpness * scores).astype(np.float32)
    weights = sharpness * fit_weights(stacked[usable], codes[usable], start)
    return dict(zip(names, weights.tolist())), Assessment(positions, codes, logs, usable)

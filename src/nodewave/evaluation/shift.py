"""Covariate shift: how held-out rows differ from those to predict, and what that does to accuracy.

Both are described by the same numbers, the ``descriptors``, in a matrix with the held-out first.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from nodewave.evaluation.evaluation import INTERVAL_Z
from nodewave.storage.state import stored
from nodewave.targets.metrics import wilson

MOST_DESCRIPTORS = 12  # more would tell a few hundred labels from the rest by chance alone
PENALTIES = 0.1, 25, 4  # on the forecast's intercept, and its slopes by novelty and by confidence
DISCOUNT = 0.15  # the share of the forecast that its lower end gives up on unlike rows
WIDEST = 0.5  # of an interval that still says something


@stored("shift", "columns center scale slopes edge most_doubt")
class Shift(NamedTuple):
    """A logistic model of whether a row is unlabelled, from the descriptors that differ."""

    columns: np.ndarray  # the most telling first
    center: np.ndarray
    scale: np.ndarray
    slopes: np.ndarray
    edge: float = 0.0  # the novelty beyond which there is hardly a label
    most_doubt: float = 0.25

    def novelty(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the log-odds of being unlabelled, up to a constant."""
        return ((descriptors[:, self.columns] - self.center) / self.scale).clip(-4, 4) @ self.slopes

    def doubt(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the share of each row's probability that is to be spread over all classes."""
        return self.most_doubt * np.tanh((self.novelty(descriptors) - self.edge).clip(0))


@stored("forecast", "accuracy worth unlike cause examples")
class Forecast(NamedTuple):
    """The accuracy to expect, which is as sure as if it were measured on ``worth`` labels."""

    accuracy: float | None
    worth: float
    unlike: float  # the share of the rows to predict that resemble no label
    cause: str
    examples: np.ndarray  # rows that are worth a label

    def claim(self) -> tuple[Any, Any]:
        """Return the accuracy and its 90% interval, less what the unlike rows may cost."""
        if self.accuracy is None:
            return None, None
        (low, high), cost = wilson(self.accuracy, self.worth, INTERVAL_Z), DISCOUNT * self.unlike
        low *= 1 - cost
        if high - low > WIDEST:
            return None, None
        return self.accuracy * (1 - cost / 2), (low, high)


def fit_shift(descriptors: np.ndarray, n_held: int, thresholds: np.ndarray) -> Shift | None:
    """Return None unless some descriptor's means differ by its threshold, in standard errors."""
    center, scale = descriptors.mean(axis=0), descriptors.std(axis=0) + 1e-6
    x, n_rest = ((descriptors - center) / scale).clip(-4, 4), len(descriptors) - n_held
    gaps = abs(x[n_held:].mean(axis=0) - x[:n_held].mean(axis=0)) / np.sqrt(1 / n_held + 1 / n_rest)
    columns = np.argsort(-gaps / thresholds)[: min((gaps > thresholds).sum(), MOST_DESCRIPTORS)]
    if not len(columns):
        return None
    is_rest = np.arange(len(x)) >= n_held
    x, weights = np.c_[x[:, columns], np.ones(len(x))], np.where(is_rest, n_held / n_rest, 1)
    slopes = _fit_logistic(x, is_rest, weights, np.append(np.ones(len(columns)), 0))[:-1]
    edge = np.sort(x[:n_held, :-1] @ slopes)[-min(1 + n_held // 100, 3)]
    return Shift(columns, center[columns], scale[columns], slopes, float(edge))


def importance_weights(novelty: np.ndarray) -> np.ndarray:
    """Weigh labels so that they resemble the rest. The weights add up to their effective number."""
    weights = np.exp(novelty - novelty.max())
    weights = np.minimum(weights, weights.mean() * np.sqrt(len(weights)))  # or one may take all
    return weights * weights.sum() / (weights @ weights)


def extrapolate(hits: np.ndarray, novelty: Any, confidence: Any, chance: float) -> Any:
    """Learn from the held-out rows how being right goes with novelty and confidence, and return
    the mean that this foretells for the rest, with the number of labels that it is worth."""
    n_held = len(hits)
    offset = scipy.special.logit(((confidence - chance) / (1 - chance)).clip(0.02, 0.98))
    x = np.c_[
        np.ones(len(offset)), novelty - novelty[:n_held].mean(), offset - offset[:n_held].mean()
    ]
    fitted = _fit_logistic(x[:n_held], hits, 1, np.array(PENALTIES), offset[:n_held], chance)
    right, slopes = _curve(x @ fitted + offset, chance)
    own, mean = x[:n_held], right[n_held:].mean()
    information = own.T * (slopes**2 / (right * (1 - right)))[:n_held] @ own + np.diag(PENALTIES)
    gradient = slopes[n_held:] @ x[n_held:] / (len(x) - n_held)  # for the delta method
    variance = gradient @ np.linalg.solve(information, gradient)
    return float(mean), float(min(mean * (1 - mean) / variance, n_held))


def _curve(scores: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a logistic curve that rises from ``floor`` to 1, and its slope."""
    curve = scipy.special.expit(scores.clip(-25, 25))
    return floor + (1 - floor) * curve, (1 - floor) * curve * (1 - curve)


def _fit_logistic(
    x: np.ndarray, y: np.ndarray, weights: Any, penalties: Any, offset: Any = 0, floor: float = 0
) -> np.ndarray:
    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        chances, rise = _curve(x @ slopes + offset, floor)
        likelihoods = np.where(y, chances, 1 - chances)
        value = penalties @ slopes**2 / 2 - (weights * np.log(likelihoods)).sum()
        return value, penalties * slopes - (weights * np.where(y, rise, -rise) / likelihoods) @ x

    return scipy.optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x

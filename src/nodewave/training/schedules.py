"""Curves over training: λ(t), the weight of the loss between the views, and the rate."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from nodewave.runtime.errors import check_choice, check_count, check_number

Schedule = Callable[[int], float]

RAMPS: dict[str, Callable[[float], float]] = {
    "gaussian": lambda progress: math.exp(-5 * (1 - progress) ** 2),
    "linear": lambda progress: progress,
    "sigmoid": lambda progress: 1 / (1 + math.exp(6 - 12 * progress)) if progress < 1 else 1.0,
    "constant": lambda progress: 1.0,
}


def one_cycle(share: float) -> float:
    """Rise over the first fifth of training, then fall to 0 along a cosine."""
    if share < 0.2:
        return 0.04 + 0.96 * share / 0.2
    return (1 + math.cos(math.pi * (share - 0.2) / 0.8)) / 2


RATES: dict[str, Callable[[float, int], float]] = {  # by the epochs done, and those in all
    "one_cycle": lambda done, epochs: one_cycle(done / epochs),
    # Without the short rise, the first steps from the paper's large weights can kill all units.
    "exponential": lambda done, epochs: 0.95 ** int(done) * min(0.02 + 5 * done, 1),
    "constant": lambda done, epochs: 1,
}


@dataclass
class Plan:
    """How long and how fast to train."""

    epochs: int
    peak_rate: float
    curve: str = "constant"
    patience: int | None = None

    def __post_init__(self) -> None:
        check_count("epochs", self.epochs)
        check_number("learning_rate", self.peak_rate, zero=False)
        check_choice("rate_schedule", self.curve, RATES)
        check_count("patience", 1 if self.patience is None else self.patience)

    def rate(self, done: float) -> float:
        return self.peak_rate * RATES[self.curve](done, self.epochs)


def ramp(curve: str | Schedule, height: float, length: float) -> Schedule:
    """Return λ by epoch: a callable itself, or a curve that is flat after ``length`` epochs."""
    if callable(curve):
        return curve
    check_choice("schedule", curve, RAMPS)
    return lambda epoch: height * RAMPS[curve](min(epoch / length, 1.0) if length else 1.0)

"""Curves over training: λ(t), the weight of the loss between the views, and the rate."""

import math
from collections.abc import Callable

from nodewave.errors import check_choice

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


def rate_curve(name: str, peak: float, epochs: int) -> Callable[[float], float]:
    """Return the learning rate by the epochs done."""
    curves: dict[str, Callable[[float], float]] = {
        "one_cycle": lambda done: peak * one_cycle(done / epochs),
        # Without the short rise, the first steps from the paper's large weights can kill all units.
        "exponential": lambda done: peak * 0.95 ** int(done) * min(0.02 + 5 * done, 1),
        "constant": lambda done: peak,
    }
    check_choice("rate_schedule", name, curves)
    return curves[name]


def ramp(curve: str | Schedule, height: float, length: float) -> Schedule:
    """Return λ by epoch: the named curve, flat at ``height`` after ``length`` epochs.

    A callable is λ itself.
    """
    if callable(curve):
        return curve
    check_choice("schedule", curve, RAMPS)
    return lambda epoch: height * RAMPS[curve](min(epoch / length, 1.0) if length else 1.0)

"""Curves for λ(t), the weight of the loss between the views. Each rises from about 0 to 1."""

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


def ramp(curve: str | Schedule, height: float, length: float) -> Schedule:
    """Return λ by epoch: the named curve, flat at ``height`` after ``length`` epochs.

    A callable is λ itself.
    """
    if callable(curve):
        return curve
    check_choice("schedule", curve, RAMPS)
    return lambda epoch: height * RAMPS[curve](min(epoch / length, 1.0) if length else 1.0)

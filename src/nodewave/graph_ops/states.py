"""Let code that runs on a whole graph run on a patch of it: new nodes and their neighbours.

One run on the whole graph is recorded. The same code then makes the same calls in the same order
on a patch, whose old nodes come first and get from the record what their missing edges would bring.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")


class States:
    """An ordinary run, which keeps nothing."""

    is_taped = is_patch = False

    def constant(self, make: Callable[[], Value]) -> Value:
        """Return a figure of the whole graph."""
        return make()

    def sums(self, x: np.ndarray) -> np.ndarray:
        """Return sums over each node's edges, from those over the edges at hand."""
        return x

    def pinned(self, x: np.ndarray) -> np.ndarray:
        """Return ``x``, in which only the new nodes' rows need be right."""
        return x

    def old_rows(self, x: np.ndarray) -> np.ndarray:
        """Return those rows of a matrix for the first nodes of the whole graph that are at hand."""
        return x


class Recording(States):
    is_taped = True

    def __init__(self) -> None:
        self.tape: list[Any] = []

    def constant(self, make: Callable[[], Value]) -> Value:
        self.tape.append(value := make())
        return value

    def sums(self, x: np.ndarray) -> np.ndarray:
        return self.pinned(x)

    def pinned(self, x: np.ndarray) -> np.ndarray:
        self.tape.append(x.copy())
        return x


class Playback(States):
    is_taped = is_patch = True

    def __init__(self, recording: Recording, old: np.ndarray) -> None:
        self.tape, self.old = iter(recording.tape), old

    def constant(self, make: Callable[[], Value]) -> Value:
        return next(self.tape)

    def sums(self, x: np.ndarray) -> np.ndarray:
        x[: len(self.old)] += next(self.tape)[self.old]
        return x

    def pinned(self, x: np.ndarray) -> np.ndarray:
        x[: len(self.old)] = next(self.tape)[self.old]
        return x

    def old_rows(self, x: np.ndarray) -> np.ndarray:
        return x.take(self.old, axis=0, mode="clip") * (self.old < len(x))[:, None]


ORDINARY = States()

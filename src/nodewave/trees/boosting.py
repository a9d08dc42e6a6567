"""Gradient boosting whose leaves answer for all outputs at once.

The libraries grow a tree for each class or tag. Here, splits are chosen on a few random mixes of
the gradients, as in SketchBoost (https://arxiv.org/abs/2211.12858).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nodewave.storage.state import stored
from nodewave.trees import kernels

SKETCH = 4  # mixes of the gradients
Derivatives = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # of the loss, from scores
PENALTY = 8.0  # on a leaf's values, as a weight of rows


@stored("forest", "start columns cuts values")
class Forest(NamedTuple):
    """Trees of one depth: ``columns`` and ``cuts`` by (tree, node), and ``values`` by leaf."""

    start: np.ndarray
    columns: np.ndarray
    cuts: np.ndarray
    values: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the scores of rows."""
        (n_trees, size), n_outputs = self.cuts.shape, len(self.start)
        fits = self.values.shape == (n_trees, size, n_outputs) and size.bit_count() == 1
        if not fits or self.columns.shape != self.cuts.shape or self.columns.max() >= x.shape[1]:
            raise ValueError("The trees do not fit their input.")  # and the kernel checks no bounds
        out, x = np.tile(self.start, (len(x), 1)), np.require(x, np.float32, ["C", "W"])
        types: Any = np.uint32, np.float32, np.float32
        parts = (np.require(part, own, ["C", "W"]) for part, own in zip(self[1:], types))
        kernels.add_leaves(x, *parts, np.empty(32, np.uint32), out)
        return out


class Booster:
    """Adds trees for the rows ``x`` by Newton steps, and follows the scores of ``other`` rows."""

    def __init__(
        self, x: Any, other: Any, start: Any, derivatives: Derivatives, depth: int, seed: Any
    ) -> None:
        self.x, self.other = np.require(x, np.float32, ["C", "W"]), other
        self.start, self.derivatives = start.astype(np.float32), derivatives
        self.scores, self.other_scores = (
            np.tile(self.start, (len(rows), 1)) for rows in (x, other)
        )
        self.n_leaves, self.rng = 2**depth, np.random.default_rng(seed)
        self.trees: list[tuple[np.ndarray, ...]] = []

    def grow(self, n_trees: int, rate: float) -> None:
        self.trees += (new := [self._tree(rate) for _ in range(n_trees)])
        self.other_scores += Forest(0 * self.start, *map(np.stack, zip(*new)))(self.other)

    def forest(self, n_trees: int) -> Forest:
        return Forest(self.start, *map(np.stack, zip(*self.trees[:n_trees])))

    def _tree(self, rate: float) -> tuple[np.ndarray, ...]:
        slopes, curvatures = self.derivatives(self.scores)
        columns, cuts = np.zeros(self.n_leaves, np.uint32), np.zeros(self.n_leaves, np.float32)
        draws = self.rng.random((self.n_leaves, kernels.WINDOW + 3))
        leaves = kernels.grow(
            self.x, self._pulls(slopes, curvatures), draws, PENALTY, columns, cuts
        )
        sums, totals = np.zeros((2, self.n_leaves, slopes.shape[1]), np.float32)
        kernels.add_by_leaf(leaves, slopes, sums)
        kernels.add_by_leaf(leaves, curvatures, totals)
        values = -rate * (sums / (totals + PENALTY)).clip(-4, 4)
        self.scores += values.take(leaves, axis=0)
        return columns, cuts, values

    def _pulls(self, slopes: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
        n_outputs = slopes.shape[1]
        if n_outputs > SKETCH + 1:
            slopes = slopes @ self.rng.standard_normal((n_outputs, SKETCH), np.float32)
        return np.hstack([curvatures @ np.ones((n_outputs, 1), np.float32), slopes])

"""A table for trees: each node beside its neighbours' features and labels, by relation."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from nodewave.ensemble.member import Problem
from nodewave.graph_ops.aggregation import extremes
from nodewave.linalg.rows import held
from nodewave.linalg.sparse_kernel import multiplier
from nodewave.storage.state import stored

MOST_OUTPUTS = 24  # beyond which the labels are mixed down to so many
N_PARTS = 8  # of a copy's labels; each part sees only the others spread


@stored(
    "table_layout",
    "columns n_extremes n_by_relation n_positions reaches_far mix damping steps none",
)
class Layout(NamedTuple):
    """Which aggregates the table has. Each takes the first so many of the ``columns``."""

    columns: np.ndarray  # of the structure and then the projected features, the weightiest first
    n_extremes: int
    n_by_relation: int
    n_positions: int
    reaches_far: bool  # beyond one step, which takes a pass over the whole graph
    mix: np.ndarray | None
    damping: float = 0.8
    steps: int = 6
    none: float = -9.0  # stands for the mean of no label

    @classmethod
    def of(cls, problem: Problem) -> Self:
        inputs, n_outputs = problem.inputs, problem.labels.target.n_outputs
        n_own, n_features = inputs.structure.shape[1], inputs.projected.shape[1]
        features = n_own + np.arange(min(n_features, 32 if inputs.is_large else 128))
        n_shared = 64 if n_features >= 128 else None  # the later principal components are noise
        columns = np.r_[features[:16], :n_own, features[16:n_shared]]
        mix = np.random.default_rng(0).random((n_outputs, MOST_OUTPUTS), np.float32)
        by_relation = 256 // (1 + len(inputs.preparation.relations))
        sizes = 32, by_relation, 32 * inputs.has_positions, not inputs.is_large
        return cls(columns, *sizes, mix if n_outputs > MOST_OUTPUTS else None)


class Block(NamedTuple):
    """Columns that sum up the first of the layout's, or else none of them."""

    values: np.ndarray
    columns: Any
    relation: int | None = None  # 0 stands for all edges, and None for the node itself


class Aggregates:
    def __init__(self, problem: Problem, layout: Layout) -> None:
        self.inputs, self.labels, self.folds, *_ = problem
        self.layout, self.means = layout, [self.inputs.means, *self.inputs.relation_means]

    def tables(self, rows: Any) -> Iterator[np.ndarray]:
        """Yield the rows as each copy sees them: the `blocks`, and then the labels by relation."""
        shared = np.hstack([block.values for block in self.blocks(rows)], dtype=np.float32)
        links = [means[rows] for means in self.label_means]
        for copy, known in enumerate(self.known):
            near = self._shares(np.stack([own @ known for own in links], axis=1))
            yield np.hstack([shared, near, *(far[rows] for far in self._far[copy : copy + 1])])

    def training_tables(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return the rows of some labels. No label comes back to its own node, by any path."""
        nodes = self.labels.positions[rows]
        tables = list(self.tables(nodes))
        parts = np.random.default_rng(0).permutation(len(self.labels.values)) % N_PARTS
        for table, seen, known in zip(tables, self.folds.seen(), self.known):
            for part in range(N_PARTS if self.layout.reaches_far else 0):
                own = ((parts == part) & seen)[rows]
                far = self._spread(known * (parts != part)[:, None], nodes[own])
                table[own, table.shape[1] - far.shape[1] :] = far
        return tables

    def blocks(self, rows: Any) -> Iterator[Block]:
        (columns, n_extremes, n_by_relation, n_positions, *_), base = self.layout, self._base
        links = self.means[0][rows]
        yield Block(base[rows], columns)
        yield Block(multiplier(links)(base), columns, 0)
        yield Block(extremes(links, self._narrow[0]), np.tile(columns[:n_extremes], 2), 0)
        for relation, means in enumerate(self.means[1:], 1):
            yield Block(multiplier(means[rows])(self._narrow[1]), columns[:n_by_relation], relation)
        if self.layout.reaches_far:
            yield Block(multiplier(links)(self._near_base), columns, 0)
        if n_positions:
            yield Block(
                positions := self.inputs.positional[rows, :n_positions],
                np.full(positions.shape[1], -1),
            )

    @cached_property
    def known(self) -> list[np.ndarray]:
        """For each copy, the labels that it sees, each followed by a 1."""
        right, mix = self.labels.matrix().astype(np.float32), self.layout.mix
        right = np.c_[right if mix is None else right @ mix, np.ones(len(right), np.float32)]
        return [right * seen[:, None] for seen in self.folds.seen()]

    @cached_property
    def label_means(self) -> list[Any]:
        return [means[:, self.labels.positions] for means in self.means]

    @cached_property
    def _base(self) -> np.ndarray:
        inputs, columns = self.inputs, self.layout.columns
        return held(
            inputs.matrix(
                lambda r: np.hstack([inputs.structure[r], inputs.projected[r]]).take(
                    columns, axis=1
                )
            )
        )

    @cached_property
    def _narrow(self) -> list[np.ndarray]:
        widths = self.layout.n_extremes, self.layout.n_by_relation * (len(self.means) > 1)
        return [np.ascontiguousarray(self._base[:, :width]) for width in widths]

    @cached_property
    def _near_base(self) -> np.ndarray:
        return self.inputs.states.pinned(multiplier(self.means[0])(self._base))

    @cached_property
    def _far(self) -> list[np.ndarray]:
        return [self._spread(known, slice(None)) for known in self.known if self.layout.reaches_far]

    def _spread(self, known: np.ndarray, rows: Any) -> np.ndarray:
        """Return the labels two steps away from some rows, and after diffusion."""
        first = self.inputs.states.pinned(multiplier(self.label_means[0])(known))
        second = multiplier(self.means[0][rows])(first)
        far = self.inputs.view.spread(
            self.labels.positions, known, self.layout.damping, self.layout.steps
        )
        return self._shares(np.stack([second, far[rows]], axis=1))

    def _shares(self, sums: np.ndarray) -> np.ndarray:
        """Divide sums of labels by their weight, which stays as the last column."""
        weights = sums[..., -1:]
        shares = np.where(weights > 0, sums / weights.clip(1e-30), np.float32(self.layout.none))
        shares[..., -1:] = weights
        return shares.reshape(len(sums), sums.shape[1] * sums.shape[2])

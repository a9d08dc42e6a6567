"""Edges with their types, direction and repeats, which the symmetric adjacency leaves out."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from nodewave.storage.state import stored

UNTYPED = "edge"  # the name of the one type of a graph that has no others
RARE, NEGATIVE = "(other)", " (negative)"


@stored("events", "types is_directed codes sources targets weights")
class Events(NamedTuple):
    """One entry for each time that an edge was listed, without loops, and with weights above 0.

    An edge without direction that was listed both ways has one entry.
    """

    types: list[str]
    is_directed: list[bool]  # by type
    codes: np.ndarray  # each entry's position in `types`
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: Any) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        ends = {"sources": self.sources[rows], "targets": self.targets[rows]}
        return self._replace(codes=self.codes[rows], weights=weights, **ends)

    def of_type(self, name: str) -> Self:
        return self if self.types == [name] else self.take(self.codes == self.types.index(name))

    def sizes(self) -> np.ndarray:
        if len(self.types) == 1:
            return np.array([len(self.codes)])
        return np.bincount(self.codes, minlength=len(self.types))

    def totals(self, n_nodes: int) -> sparse.csr_array:
        """Return the sum of the weights from each row's node to each column's."""
        weights = np.ones(len(self.codes), np.float32) if self.weights is None else self.weights
        return sparse.csr_array((weights, (self.sources, self.targets)), (n_nodes, n_nodes))

    def matrices(self, name: str, n_nodes: int) -> dict[str, sparse.csr_array]:
        """Return the one relation of a type without direction, or the two of a type with it."""
        totals = self.of_type(name).totals(n_nodes)
        if not self.is_directed[self.types.index(name)]:
            return {name: totals + totals.T}
        return dict(zip(self.relations(name), (totals, totals.T.tocsr())))

    def relations(self, name: str) -> list[str]:
        is_directed = self.is_directed[self.types.index(name)]
        return [f"{name} (out)", f"{name} (in)"] if is_directed else [name]

    def with_direction_shuffled(self, rng: np.random.Generator) -> Self:
        is_turned, ends = rng.random(len(self.codes)) < 0.5, (self.sources, self.targets)
        sources, targets = np.where(is_turned, *ends[::-1]), np.where(is_turned, *ends)
        return self._replace(sources=sources, targets=targets)

    def with_type_shuffled(self, name: str, rng: np.random.Generator) -> Self:
        """Deal a type out to edges at random. Those that lose it get the types that it replaces."""
        had, codes = self.codes == self.types.index(name), self.codes.copy()
        has = rng.permutation(had)
        codes[had & ~has], codes[has] = rng.permutation(codes[has & ~had]), self.types.index(name)
        return self._replace(codes=codes)

    def check(self, n_nodes: int) -> None:
        arrays = [self.codes, self.sources, self.targets]
        lengths = {len(part) for part in (*arrays, self.weights) if part is not None}
        limits = len(self.types), n_nodes, n_nodes
        is_inside = (0 <= a.min(initial=0) <= a.max(initial=0) < n for a, n in zip(arrays, limits))
        if len(lengths) > 1 or not all(is_inside):
            raise ValueError("its edges name nodes or types that it lacks")

"""Sum up each node's neighbours: over all edges, and over each relation."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.data.relations import Events
from nodewave.linalg.matrices import with_entries
from nodewave.linalg.sparse_kernel import kernel_arrays
from nodewave.runtime.kernels import lean_kernel
from nodewave.storage.state import stored


@stored("relation", "name types way usual_weight")
class Relation(NamedTuple):
    """The edges of some ``types`` that go ``out`` of a node, come ``in``, or do ``both``."""

    name: str
    types: list[str]
    way: str
    usual_weight: float

    def means(self, events: Events, n_nodes: int) -> sparse.csr_array:
        """Return the matrix that takes the mean over a node's neighbours."""
        codes = [events.types.index(name) for name in self.types]
        own = (
            events if len(codes) == len(events.types) else events.take(np.isin(events.codes, codes))
        )
        if self.way == "in":
            own = own._replace(sources=own.targets, targets=own.sources)
        totals = own.totals(n_nodes)
        return mean_matrix(totals + totals.T if self.way == "both" else totals, self.usual_weight)


@stored("counted", "types usual_weight")
class Counted(NamedTuple):
    """The types whose edges are counted at each node and, if they have weights, added up."""

    types: list[str]
    usual_weight: float | None

    @classmethod
    def of(cls, events: Events, most: int | None) -> "Counted":
        return cls(events.types[:most], None if events.weights is None else _usual_weight(events))

    def degrees(self, events: Events, n_nodes: int) -> tuple[list[str], np.ndarray]:
        """Return the relation of each column, and each node's totals."""
        names, columns = [], []
        for name in self.types:
            own, relations = events.of_type(name), events.relations(name)
            sizes = np.ones(len(own.codes)) if own.weights is None else own.weights
            for weights in [None, sizes / self.usual_weight] if self.usual_weight else [None]:
                sums = [np.bincount(end, weights, n_nodes) for end in (own.sources, own.targets)]
                names += relations
                columns += [x.astype("f") for x in (sums if relations[1:] else [np.add(*sums)])]
        return names, np.stack(columns, axis=1)


def _usual_weight(events: Events) -> float:
    weights = events.weights
    return 1.0 if weights is None else float(np.median(weights[:: len(weights) // 100_000 + 1]))


def choose_relations(events: Events, most: int) -> list[Relation]:
    """Return at most so many relations: the two directions, and then the commonest types."""
    usual = _usual_weight(events)
    directed = [name for name, has in zip(events.types, events.is_directed) if has]
    found = [Relation(f"all ({way})", directed, way, usual) for way in ("out", "in")]
    found *= len(directed) > 1 and len(events.types) + len(directed) > most
    for name in events.types:
        ways = ("out", "in") if name in directed else ("both",)
        if len(found) + len(ways) <= most:
            found += [Relation(n, [name], w, usual) for n, w in zip(events.relations(name), ways)]
    return found


def mean_matrix(totals: sparse.csr_array, usual: float) -> sparse.csr_array:
    """Make rows add up to 1, from the weights ``w / (w + usual)``: a heavy edge would dominate."""
    weights = np.divide(totals.data, totals.data + usual).astype(np.float32).clip(1e-20)
    sums = with_entries(totals, weights) @ np.ones(totals.shape[1], np.float32)
    weights /= np.repeat(sums, np.diff(totals.indptr))
    return with_entries(totals, weights)


def extremes(links: sparse.csr_array, x: np.ndarray) -> np.ndarray:
    """Return the largest and then the smallest of each row's neighbours' ``x``, or zeros."""
    out = np.zeros((links.shape[0], 2, x.shape[1]), dtype=np.float32)
    _fill_extremes(*kernel_arrays(links, None)[:2], x, out)
    return out.reshape(len(out), 2 * x.shape[1])


@lean_kernel
def _fill_extremes(indptr: Any, indices: Any, x: Any, out: Any) -> None:
    for row in range(len(out)):
        largest, smallest = out[row, 0], out[row, 1]
        for entry in range(indptr[row], indptr[row + 1]):
            values, is_first = x[indices[entry]], entry == indptr[row]
            for column in range(len(values)):
                value = values[column]
                largest[column] = value if is_first or value > largest[column] else largest[column]
                smallest[column] = (
                    value if is_first or value < smallest[column] else smallest[column]
                )

"""The record that every model is given."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import scipy
from scipy import sparse

from nodewave.data.kinds import Kinds
from nodewave.data.relations import NEGATIVE, UNTYPED, Events
from nodewave.features.encoding import Features
from nodewave.features.leaks import leaky_columns
from nodewave.linalg.matrices import Matrix, freeze, with_entries
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Notes
from nodewave.storage.state import stored
from nodewave.tables.cells import as_text, flat_array, text_of
from nodewave.tables.ids import positions_in


@stored("graph", "ids adjacency features notes options similarity names events kinds")
@dataclass(frozen=True, eq=False, repr=False)
class BaseGraph:
    """Checked, read-only arrays. `nodewave.Graph` adds the constructor that reads any input."""

    index: pl.Series  # the ids
    adjacency: sparse.csr_array  # symmetric, with no loops
    encoded: Features | None = None
    notes: Notes = ()  # what was read, merged, dropped or imputed
    options: Any = field(default_factory=dict)  # of reading, for the files of later nodes
    similarity: Any = None  # how the edges were made, if from the features
    names: pl.Series | None = None  # to show beside the ids
    events: Events | None = None  # the edges as listed, if that says more than the adjacency
    kinds: Kinds | None = None

    def __post_init__(self) -> None:
        matrices = [self.adjacency, *([self.encoded.matrix] if self.encoded else [])]
        if any(freeze(matrix).shape[0] != len(self.index) for matrix in matrices):
            raise ValueError("its arrays differ in length")  # and the kernels check no bounds
        if self.events:
            self.events.check(self.n_nodes)

    @classmethod
    def of(cls, graph: "BaseGraph", **changes: Any) -> Self:
        """Return a graph of this class that shares the arrays of another."""
        (copy := cls.__new__(cls)).__setstate__(graph.__getstate__() | changes)
        return copy

    @property
    def features(self) -> Matrix | None:
        """The encoded features, (n_nodes, n_features), before any scaling."""
        return self.encoded and self.encoded.matrix

    @cached_property
    def relations(self) -> dict[str, sparse.csr_array]:
        """A matrix for each type of edge and, if it has a direction, for ``out`` and ``in``.

        A node's row holds the total weight of its edges to each neighbour.
        """
        if (events := self.events) is None:
            return {UNTYPED: self.adjacency}
        found = (events.matrices(name, self.n_nodes) for name in events.types)
        return {name: freeze(matrix) for part in found for name, matrix in part.items()}

    @property
    def feature_names(self) -> list[str]:
        return self.encoded.names() if self.encoded else []

    @property
    def described(self) -> np.ndarray:
        """Which nodes have any features."""
        return self.encoded.described if self.encoded else np.zeros(self.n_nodes, dtype=bool)

    @cached_property
    def ids(self) -> np.ndarray:
        return freeze(self.index.to_numpy())

    @property
    def n_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz // 2

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the ids are ``0..N-1``."""
        return self.index.dtype.is_integer() and np.array_equal(self.index, np.arange(self.n_nodes))

    @cached_property
    def components(self) -> np.ndarray:
        """The number of each node's connected component."""
        # Neither the weights nor, as "strong" follows edges one way, the transpose is copied.
        pattern = with_entries(self.adjacency, np.broadcast_to(1.0, self.adjacency.nnz))
        return scipy.sparse.csgraph.connected_components(pattern, connection="strong")[1]

    def identities(self, rows: Any) -> dict[str, pl.Series]:
        """Return the ``id`` of the nodes at some positions, and their ``name`` if they have any."""
        ids, kinds = self.index[rows], self.kinds
        if kinds and kinds.has_integer_ids and not kinds.codes[rows].any():
            ids = ids.cast(pl.Int64, strict=False)
            ids = self.index[rows] if ids.has_nulls() else ids
        return {"id": ids} | ({} if self.names is None else {"name": self.names[rows]})

    def asked(self, labelled: np.ndarray) -> np.ndarray:
        """Mark the nodes that get predictions: those of the kinds that have labels."""
        if self.kinds is None or not len(labelled):
            return np.ones(self.n_nodes, dtype=bool)
        return self.kinds.with_labels(labelled)[self.kinds.codes]

    def leaks(self, labelled: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, Notes]:
        """Return the features that give the labels away, and notes that name them."""
        return leaky_columns(self.encoded, labelled, labels, self.asked(labelled))

    def labels_in_reach(self, labelled: np.ndarray, signed: bool = False) -> np.ndarray:
        """Count the labels that each node has a path to, its own included.

        Only a ``signed`` path may take negative edges.
        """
        parts, events = self.components, self.events
        if signed and events and any(name.endswith(NEGATIVE) for name in events.types):
            parts = scipy.sparse.csgraph.connected_components(events.totals(self.n_nodes))[1]
        return np.bincount(parts[labelled], minlength=self.n_nodes)[parts]

    def locate(self, nodes: Any) -> np.ndarray:
        """Return the positions of node ids, and refuse an id that the graph lacks."""
        values = np.atleast_1d(flat_array(nodes, tuples_as_text=True))
        if values.ndim != 1 or values.dtype == bool:
            raise InputError(
                f"Nodes are given as a flat list of ids, not as {values.dtype} of shape "
                f"{values.shape}. Features go into the Graph; for a mask, use graph.ids[mask]."
            )
        if values.dtype.kind in "iu" and self.is_numbered:
            positions = np.where(values < self.n_nodes, values, -1).astype(np.int64)
        else:
            positions = self.find(pl.Series(map(text_of, values.tolist()), dtype=pl.String))
        if (unknown := positions < 0).any():
            raise InputError(
                f"The graph has no node {a_few(values[unknown])} (unknown ids: {unknown.sum():,}). "
                f"Its ids look like {a_few(self.index, 3)}. "
                "Add new nodes with model.extend, or in a file of their own with nodewave predict."
            )
        return positions

    def find(self, ids: pl.Series) -> np.ndarray:
        """Return the position of each id, or -1, without a pass over the graph's own."""
        (seed, hashes, order), keys = self._hashed, as_text(ids)
        found = order[hashes.searchsorted(keys.hash(seed).to_numpy()).clip(max=len(order) - 1)]
        positions = np.where(as_text(self.index.gather(found)) == keys, found, -1)
        if (positions < 0).any() and not all(map(str.isascii, keys)):  # perhaps in another form
            return positions_in(self.index, keys).astype(np.int64)
        return positions

    def without_edges(self, kept: np.ndarray) -> "BaseGraph":
        """Return some of the nodes alone, with all that is needed to add more."""
        kinds, events = self.kinds, self.events
        return BaseGraph.of(
            self,
            index=self.index.gather(kept),
            adjacency=sparse.csr_array((len(kept), len(kept)), dtype=self.adjacency.dtype),
            encoded=self.encoded and self.encoded.take(kept),
            names=None if self.names is None else self.names.gather(kept),
            events=events and events.take(slice(0)),
            kinds=kinds and kinds._replace(codes=kinds.codes[kept]),
        )

    @cached_property
    def median_weight(self) -> float:
        return float(np.median(self.adjacency.data)) if self.n_edges else 1.0

    @cached_property
    def _hashed(self) -> tuple[int, np.ndarray, np.ndarray]:
        """A seed whose hashes tell the ids apart, those hashes in order, and their positions.

        A dict would be far larger, and Polars' own search waits for threads that a fork has lost.
        """
        for seed in range(4):
            hashes, order = np.unique(as_text(self.index).hash(seed), return_index=True)
            if len(hashes) == self.n_nodes:
                break
        return seed, hashes, order

    def __repr__(self) -> str:
        n_features = 0 if self.features is None else self.features.shape[1]
        parts = [f"{self.n_nodes:,} nodes, {self.n_edges:,} edges, {n_features:,} features"]
        if self.kinds:
            parts.append(f"kinds {a_few(self.kinds.names)}")
        if self.events and self.events.types[1:]:
            parts.append(f"types {a_few(self.events.types)}")
        parts += ["directed"] * bool(self.events and any(self.events.is_directed))
        return f"Graph({'; '.join(parts)})"

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseGraph.__init__(self, **state)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

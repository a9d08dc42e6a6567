"""Edges as given, before they are merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.linalg.matrices import as_numbers, checked_csr
from nodewave.runtime.errors import InputError
from nodewave.runtime.notes import Notes
from nodewave.tables.ids import given_ids
from nodewave.tables.table import Table

NO_WEIGHTS = "--weight '' to use none"


class Edges(NamedTuple):
    """Each edge's two ends as positions in ``ids``. ``complete`` ids list isolated nodes too."""

    origin: str
    ids: pl.Series
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    complete: bool = False
    notes: Notes = ()
    has_rows: bool = True  # whether their order is that of a matrix's rows
    types: list[str] = []  # noqa: RUF012
    codes: np.ndarray | None = None  # of each edge's type, if there are several
    directed: bool | None = None  # if their source says
    ends: tuple[str, str] = ("", "")  # what the two ends are called
    kinds: tuple[str, str] | None = None  # of node at the two ends, if their source says
    columns: Sequence[str] = ()  # of their table
    undirected_types: Sequence[str] = ()  # of lists that said so, once those are joined

    def by_type(self) -> list["Edges"]:
        """Return a list for each type, with its own ids."""
        if self.codes is None or len(self.types) < 2:
            return [self]
        found = []
        for code, name in enumerate(self.types):
            rows = self.codes == code
            used, ends = np.unique([self.sources[rows], self.targets[rows]], return_inverse=True)
            own = self._replace(
                origin=f"{self.origin} (type {name!r})",
                ids=self.ids.gather(used),
                sources=ends.reshape(2, -1)[0],
                targets=ends.reshape(2, -1)[1],
                weights=None if self.weights is None else self.weights[rows],
                notes=() if code else self.notes,
            )
            found.append(own._replace(complete=False, types=[name], codes=None))
        return found


NO_EDGES = Edges("the edges", pl.Series("id", [], pl.Int64), *np.empty((2, 0), dtype=np.int32))


def edges_of_matrix(adjacency: Any, ids: Any, origin: str) -> Edges:
    if getattr(adjacency, "format", None) != "coo":  # whose repeats a conversion would add up
        adjacency = checked_csr(adjacency, origin)
    matrix = sparse.coo_array(adjacency)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{origin} must be square, not {matrix.shape}. Give edges as a frame.")
    weights = as_numbers(matrix.data, origin)
    ids = given_ids(ids, matrix.shape[0])
    return checked_weights(Edges(origin, ids, matrix.row, matrix.col, weights, complete=True))


def checked_weights(edges: Edges, table: Table | None = None) -> Edges:
    """Refuse weights that are no finite numbers."""
    weights = np.empty(0) if edges.weights is None else edges.weights
    bad = np.flatnonzero(~(abs(weights) < np.float64(1e100)))
    if bad.size:
        first = bad[0]
        ends = (edges.ids[int(end[first])] for end in (edges.sources, edges.targets))
        raise InputError(
            f"{table.place(first) if table else edges.origin}: the edge from {next(ends)!r} to "
            f"{next(ends)!r} has weight {weights[first]:g} (bad weights: {bad.size:,}). "
            f"Use numbers of a size below 1e100{f', or add {NO_WEIGHTS}' if table else ''}."
        )
    return edges

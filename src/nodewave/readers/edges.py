"""Edges as given, before they are merged."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.relations import UNTYPED
from nodewave.linalg.matrices import as_numbers, checked_csr
from nodewave.runtime.errors import InputError
from nodewave.runtime.notes import Notes, note
from nodewave.tables import names
from nodewave.tables.cells import as_text
from nodewave.tables.column import Column
from nodewave.tables.ids import given_ids, id_column, number_ids
from nodewave.tables.table import Reading, Table

LIKE_A_TIMESTAMP = 1e7  # 20240131, or seconds since 1970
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


NO_EDGES = Edges("the edges", pl.Series("id", [], pl.Int64), *np.empty((2, 0), dtype=np.int32))


def edges_of_table(table: Table, reading: Reading, ids: pl.Series | None = None) -> Edges:
    """Read an edge list. ``ids`` are those of a node list that came with it."""
    ends = _end_columns(table, reading)
    kind = _type_column(table.without(*ends), reading)
    weight, unused = _weight_column(table.without(kind), ends, reading)
    weights = None
    if weight is not None:
        column = Column(table.frame[weight], table)
        weights = column.checked(column.numbers(), f"Correct it, or add {NO_WEIGHTS}.").to_numpy()
    lists = [id_column(table, end) for end in ends]
    distinct, (*_, sources, targets) = number_ids(lists if ids is None else [ids, *lists])
    used = f"ends {ends[0]!r} and {ends[1]!r}" + (f", weight {weight!r}" if weight else "")
    used += f", type {kind!r}" if kind else ""
    notes = (table.read_note(used), *table.notes, *unused)
    edges = Edges(table.origin, distinct, sources, targets, weights, ids is not None, notes)
    return _checked(
        _with_types(edges._replace(ends=ends, columns=table.all_columns), table, kind), table
    )


def edges_of_matrix(adjacency: Any, ids: Any, origin: str) -> Edges:
    if getattr(adjacency, "format", None) != "coo":  # whose repeats a conversion would add up
        adjacency = checked_csr(adjacency, origin)
    matrix = sparse.coo_array(adjacency)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{origin} must be square, not {matrix.shape}. Give edges as a frame.")
    weights = as_numbers(matrix.data, origin)
    ids = given_ids(ids, matrix.shape[0])
    return _checked(Edges(origin, ids, matrix.row, matrix.col, weights, complete=True))


def _end_columns(table: Table, reading: Reading) -> tuple[str, str]:
    if reading.ends is not None:
        return table.column(reading.ends[0], "--ends"), table.column(reading.ends[1], "--ends")
    columns = {names.plain(column): column for column in table.frame.columns}
    pairs = [(columns[a], columns[b]) for a, b in names.ENDS if a in columns and b in columns]
    if len(pairs) == 1:
        return pairs[0]
    weight = None if not reading.weight else table.column(reading.weight, "--weight")
    kind = table.lookup(reading.edge_type or None)
    known = *names.INDEX, *names.WEIGHT, *names.EDGE_TYPE
    rest = [c for n, c in columns.items() if n not in known and c not in (weight, kind)]
    if len(keys := [column for column in rest if names.is_key(column)]) == 2:
        rest = rest if any(names.plain(key) in (*names.ID, "edgeid") for key in keys) else keys
    if len(rest) < 2:
        raise InputError(
            f"{table.origin}: an edge list needs a column for each end of an edge. "
            f"{table.choices()} If the separator was missed, name it with --separator."
        )
    if not table.has_header and table.frame.height == len(rest) > 3:
        raise InputError(
            f"{table.origin} looks like a square matrix. List one edge a row, or if it does, "
            "add --ends 1 2."
        )
    if len(rest) > 2 and table.has_header:
        raise InputError(
            f"{table.origin}: which columns are the two ends of an edge? {table.choices()} "
            "Name them with --ends A B."
        )
    return rest[0], rest[1]


def _type_column(table: Table, reading: Reading) -> str | None:
    if reading.edge_type is None:
        return table.usual(names.EDGE_TYPE, "--edge-type")
    return table.column(reading.edge_type, "--edge-type") if reading.edge_type != "" else None


def _with_types(edges: Edges, table: Table, column: str | None) -> Edges:
    if column is None or not len(edges.sources):
        return edges
    distinct, (codes,) = number_ids([as_text(table.frame[column]).fill_null(UNTYPED)])
    types = distinct.to_list()
    if len(ways := {name.lower() for name in types}) == 1 and ways < {"directed", "undirected"}:
        return edges._replace(directed="directed" in ways)  # as Gephi writes it
    return edges._replace(types=types, codes=codes)


def _weight_column(table: Table, ends: Any, reading: Reading) -> tuple[str | None, Notes]:
    """Take a column for the weight only if it is named so, or can hardly be anything else."""
    others = [column for column in table.frame.columns if column not in (*ends, names.UNNAMED)]
    if reading.weight is not None:
        weight = table.column(reading.weight, "--weight") if reading.weight != "" else None
    elif table.has_header:
        weight = table.usual(names.WEIGHT, "--weight")
    else:
        weight = _unnamed_weight(table, others[0]) if others else None
    unused = [repr(column) for column in others if column != weight]
    text = f"edge columns not used ({', '.join(unused[:5])}; --weight names a weight)"
    return weight, note("unused_edge_columns", len(unused), text)


def _unnamed_weight(table: Table, name: str) -> str | None:
    values = Column(table.frame[name], table).numbers().drop_nulls()
    if len(values) < table.frame.height / 2 or (values == 1).all():
        return None
    if (values != values.round()).any() and (values.abs() < LIKE_A_TIMESTAMP).any():
        return name
    raise InputError(
        f"{table.origin}: column {name} has no name, and numbers such as {table.frame[name][0]} "
        f"could be weights, types or times. Add --weight {name} to use them, or {NO_WEIGHTS}."
    )


def _checked(edges: Edges, table: Table | None = None) -> Edges:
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

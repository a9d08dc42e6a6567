"""Give each kind of node ids and columns of its own, where tables or ends show several."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.data.kinds import Kinds
from nodewave.data.relations import UNTYPED
from nodewave.features.encoding import Nodes
from nodewave.readers.edges import Edges
from nodewave.readers.several import in_one
from nodewave.readers.sides import Sides, end_ids, kind_by_ids, named_kind, sides_of
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import note
from nodewave.tables import names
from nodewave.tables.cells import as_text
from nodewave.tables.ids import number_ids, positions_in
from nodewave.tables.table import Reading

MOST_KINDS = 20  # in a column
NO_CODES = np.empty(0, dtype=np.int16)
Marks = list[tuple[str, pl.Series]]  # kinds, each with some of its ids


class Joined(NamedTuple):
    """Edges and parts with the ids that the graph will have."""

    edges: Edges
    parts: list[Nodes]
    kinds: Kinds | None = None  # without the codes of the nodes to come
    marks: Marks = []  # noqa: RUF012

    def marked(self, graph: BaseGraph) -> BaseGraph:
        """Return the assembled graph with each node's kind."""
        if self.kinds is None:
            return graph
        kinds, codes = self.kinds, np.zeros(graph.n_nodes, dtype=np.int16)
        for kind, ids in self.marks:
            codes[positions_in(graph.index, ids)] = kinds.names.index(kind)
        codes[: len(kinds.codes)] = kinds.codes
        kinds = kinds._replace(codes=codes)
        sizes = ", ".join(f"{size:,} {name}" for name, size in zip(kinds.names, kinds.sizes()))
        own = f"; ids read like '{kinds.names[-1]}:7'" * (kinds.ends is not None)
        notes = note("node_kinds", len(kinds.names), f"kinds of node ({sizes}{own})")
        return graph.of(graph, kinds=kinds, notes=graph.notes + notes)


def find_kinds(
    lists: Sequence[Edges], tables: list[Nodes], labels: list[Nodes], main: int, chosen: str | None
) -> tuple[list[Sides], list[Nodes], Kinds | None]:
    """Return the kinds of the ends and of the parts. That at ``main`` becomes the first kind."""
    known = _of_tables(tables) if tables[1:] else {t.kind: t.ids for t in tables if t.kind}
    sides, parts = [sides_of(edges, known, chosen) for edges in lists], tables + labels
    if len(known) < 2 and all(one == other for one, other in sides):
        return sides, parts, None
    known = known if tables[1:] else {}  # one table may list all kinds
    by_kind = _by_kind([*known.items(), *_at_ends(lists, sides)])
    distinct = number_ids(list(by_kind.values()))[0]
    if len(distinct) == sum(map(len, by_kind.values())):
        order = [parts[main].kind] if known and parts[main].kind in known else []
        return sides, parts, Kinds(list(dict.fromkeys([*order, *by_kind])), NO_CODES)
    for index, part in enumerate(parts):
        if part.kind not in by_kind:
            kind = kind_by_ids(part.ids, known or by_kind, f"The ids of {part.origin}")
            parts[index] = part = part._replace(kind=kind)
        known = known or {part.kind: part.ids}
    for index, edges in enumerate(lists):
        ends = zip(sides[index], end_ids(edges), edges.ends)
        one, other = (
            kind or kind_by_ids(ids, known or by_kind, f"{edges.origin}: the column {end!r}")
            for kind, ids, end in ends
        )
        sides[index] = one, other
    first = parts[main].kind if parts else next(iter(by_kind))
    by_type = {name: pair for e, pair in zip(lists, sides) for name in e.types or [UNTYPED]}
    are_integers = by_kind[first].dtype.is_integer()
    return (
        sides,
        parts,
        Kinds([*dict.fromkeys([first, *by_kind])], NO_CODES, None, by_type, are_integers),
    )


def later_kinds(
    lists: Sequence[Edges], parts: list[Nodes], kinds: Kinds, reading: Reading
) -> Joined:
    """Join more edges and nodes to a graph of known kinds. Unnamed nodes are of the first."""
    first, by_type, typed, sides = kinds.names[0], kinds.ends or {}, [], []
    for edges in (own for whole in lists for own in whole.by_type()):
        one, other = edges.kinds or (named_kind(end, kinds.names) for end in edges.ends)
        is_named = {one, other} <= set(kinds.names)
        fitting = [
            name for name, pair in by_type.items() if not is_named or {*pair} == {one, other}
        ]
        if len(fitting) == 1 and edges.codes is None and not set(edges.types) & by_type.keys():
            edges = edges._replace(types=fitting)
        pair = (
            (one, other) if is_named else by_type.get(next(iter(edges.types), ""), (first, first))
        )
        starts, stops = map(as_text, end_ids(edges))
        is_turned = starts.str.starts_with(f"{pair[1]}:").any()
        is_turned |= stops.str.starts_with(f"{pair[0]}:").any()
        typed.append(edges)
        sides.append((pair[1], pair[0]) if is_turned else pair)
    found = (named_kind(part.kind, kinds.names) for part in parts)
    parts = [p._replace(kind=k if k in kinds.names else first) for p, k in zip(parts, found)]
    return join(typed, sides, parts, kinds, reading)


def join(
    lists: Sequence[Edges],
    sides: list[Sides],
    parts: list[Nodes],
    kinds: Kinds | None,
    reading: Reading,
) -> Joined:
    if kinds is None:
        return Joined(in_one(lists), parts)
    lists = [_apart(edges, pair, kinds) for edges, pair in zip(lists, sides)]
    parts = [_own(part, kinds, reading) for part in parts]
    marks = [(p.kind, p.ids) for p in parts if p.kind in kinds.names]
    marks += [mark for mark in _at_ends(lists, sides) if not kinds.column]
    for part in parts:
        if part.table and (column := part.table.lookup(kinds.column)):
            cells = as_text(part.table.frame[column])
            marks += [(name, part.ids.filter(cells == name)) for name in kinds.names]
    return Joined(in_one(lists), parts, kinds, marks)


def with_column_of_kinds(graph: BaseGraph, parts: list[Nodes], reading: Reading) -> BaseGraph:
    """Find a column such as ``kind``. As it may be a mere feature, the edges must bear it out."""
    taken = reading.names()
    for part in parts:
        for cells in part.table.frame if part.table else ():
            is_named = names.plain(cells.name) in set(names.NODE_KIND) - taken
            is_full = len(cells) == graph.n_nodes and not cells.has_nulls()
            if not is_named or not is_full or not 1 < cells.n_unique() <= MOST_KINDS:
                continue
            found, (own,) = number_ids([as_text(cells)])
            (codes := np.empty(graph.n_nodes, dtype=np.int16))[part.rows] = own
            one, other = (codes[end] for end in graph.adjacency.nonzero())
            chance = ((np.bincount(one) / max(len(one), 1)) ** 2).sum()
            has_types = graph.events and len(graph.events.types) > 1
            if len(one) and (one == other).mean() < (chance if has_types else chance / 2):
                return Joined(in_one([]), [], Kinds(found.to_list(), codes, cells.name)).marked(
                    graph
                )
    return graph


def with_own_columns(reading: Reading, parts: list[Nodes]) -> Reading:
    """Let an option that names a column reach it in the table of any kind."""
    columns = [name for part in parts if part.table for name in part.table.frame.columns]

    def meant(name: Any) -> list[str]:
        same = [c for c in columns if names.plain(c.partition(":")[2] or c) == names.plain(name)]
        return same or [name]

    kinds = {column: kind for name, kind in reading.kinds.items() for column in meant(name)}
    return replace(reading, ignore=[c for name in reading.ignore for c in meant(name)], kinds=kinds)


def _of_tables(tables: list[Nodes]) -> dict[str, pl.Series]:
    known = {table.kind: table.ids for table in tables}
    if len(known) < len(tables) or "" in known:
        raise InputError(
            f"Which kind of node does each of {a_few(t.origin for t in tables)} list? Name their "
            "id columns after it, such as 'paper_id'. Give more columns for the same nodes with "
            "--features."
        )
    return known


def _at_ends(lists: Sequence[Edges], sides: list[Sides]) -> Marks:
    pairs = (zip(pair, end_ids(edges)) for edges, pair in zip(lists, sides))
    return [(kind, ids) for pair in pairs for kind, ids in pair if kind]


def _by_kind(marks: Iterable[tuple[str, pl.Series]]) -> dict[str, pl.Series]:
    lists: dict[str, list[pl.Series]] = {}
    for kind, ids in marks:
        lists.setdefault(kind, []).append(ids)
    return {kind: number_ids(own)[0] for kind, own in lists.items()}


def _apart(edges: Edges, sides: Sides, kinds: Kinds) -> Edges:
    if sides[0] != sides[1]:  # whose direction says only which end is of which kind
        edges = edges._replace(directed=False)
    if kinds.ends is None:
        return edges
    ends = edges.sources, edges.targets
    used = [np.unique(end, return_inverse=True) for end in ends]
    own = [kinds.prefixed(edges.ids.gather(rows), kind) for (rows, _), kind in zip(used, sides)]
    ids, moves = number_ids(own)
    sources, targets = (moved[inverse] for moved, (_, inverse) in zip(moves, used))
    return edges._replace(ids=ids, sources=sources, targets=targets, complete=False)


def _own(part: Nodes, kinds: Kinds, reading: Reading) -> Nodes:
    """Put a part's kind before its ids and its columns, unless it is the first."""
    if part.kind not in kinds.names:
        return part
    if (table := part.table) and part.kind != kinds.names[0] and not kinds.column:
        kept = table.lookup(reading.name), table.lookup(reading.target)
        frame = table.frame.rename(lambda c: c if c in kept else f"{part.kind}:{c}")
        part = part._replace(table=replace(table, frame=frame))
    return part._replace(ids=kinds.prefixed(part.ids, part.kind))

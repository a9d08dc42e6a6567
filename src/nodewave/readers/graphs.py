"""Read a graph with its features and labels, from whichever sources are given."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes, build_features, grow_features
from nodewave.graph_ops.neighbors import link_similar
from nodewave.readers.assemble import assemble
from nodewave.readers.edges import Edges
from nodewave.readers.features import read_features
from nodewave.readers.formats.hetero import tables_of_hetero
from nodewave.readers.formats.ogb import files_of_folder
from nodewave.readers.kinds import (
    Joined,
    find_kinds,
    join,
    later_kinds,
    with_column_of_kinds,
    with_own_columns,
)
from nodewave.readers.labels import (
    GraphWithLabels,
    find_target,
    labels_as_arrays,
    split_labels,
    with_one_target,
)
from nodewave.readers.network import Network
from nodewave.readers.networks import read_network
from nodewave.readers.nodes import find_id, nodes_of_table, stacked
from nodewave.readers.several import in_one, named_edges, several
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import is_path
from nodewave.runtime.notes import Note, Notes, note
from nodewave.tables.cells import as_text
from nodewave.tables.ids import check_overlap, mostly_known, number_ids, positions_in
from nodewave.tables.names import plain
from nodewave.tables.read import read_table
from nodewave.tables.table import Reading, Table
from nodewave.targets.tags import find_separator


class Sources(NamedTuple):
    edges: Any = None
    nodes: Any = None
    labels: Any = None
    features: Any = None
    knn: int | None = None
    ids: Any = None

    @property
    def has_tables(self) -> bool:
        return any(source is not None for source in (self.nodes, self.labels, self.features))


def _unpacked(sources: Sources, has_labels: bool) -> Sources:
    """Take the tables out of PyG's ``HeteroData``, or the files out of a folder."""
    if hasattr(sources.edges, "node_items"):
        edges, nodes = tables_of_hetero(sources.edges, has_labels)
        return sources._replace(edges=edges, nodes=nodes)
    folder: Any = several(sources.edges).get(None)
    if not is_path(folder) or not Path(folder).is_dir():
        return sources
    files = files_of_folder(Path(folder))
    labels = files.get("labels") if has_labels and sources.labels is None else sources.labels
    features = files.get("features") if sources.features is None else sources.features
    return sources._replace(edges=files["edges"], labels=labels, features=features)


def read_sources(sources: Sources, reading: Reading, has_labels: bool = True) -> GraphWithLabels:
    sources = _unpacked(sources, has_labels)
    lists, (_, own_table, own_features, saved, _) = _read_edges(sources, reading, has_labels)
    base, labels = saved or (None, None)
    labels = labels if has_labels else None
    tables, parts, homes, target = _read_tables(
        sources, lists, own_table, reading, labels, has_labels
    )
    is_label_file = sources.labels is not None
    reading = reading if target is None else replace(reading, target=target)
    joined = _join(lists, parts, is_label_file, homes, reading, base)
    more = [source for source in (own_features, sources.features) if source is not None]
    joined = _with_features(joined, more, reading)
    _check_columns([*tables, *(part.table for part in joined.parts if part.table)], reading)
    notes, origin = _mismatches(joined), joined.edges.origin
    graph, parts = assemble(joined.edges, joined.parts, reading, base)
    if homes:
        labels, parts, dropped = split_labels(parts, homes, target, is_label_file)
        notes += dropped
    elif has_labels and not labels:
        notes += tuple(Note("no_target", 0, table.which_target()) for table in tables[::-1])
    if base:
        _check_settled(origin, reading, parts, bool(homes))
    graph = joined.marked(graph) if joined.kinds else with_column_of_kinds(graph, parts, reading)
    encoded, found = build_features(parts, graph.n_nodes, with_own_columns(reading, parts))
    graph = graph.of(graph, encoded=encoded, notes=graph.notes + notes + found)
    graph = _beside_saved(graph, base, origin) if base else graph
    if sources.knn is not None:  # a copy of the target must not shape the edges either
        graph = link_similar(graph, sources.knn, graph.leaks(*labels_as_arrays(labels))[0])
    if labels and labels.task == "tags":
        separator = reading.tag_separator or find_separator(labels.values)
        graph = graph.of(graph, options=graph.options | {"tag_separator": separator})
    (result := GraphWithLabels(graph, labels)).check_apart(origin)
    return result


def _read_edges(
    sources: Sources, reading: Reading, has_labels: bool
) -> tuple[list[Edges], Network]:
    """Return the edge lists, and all that came with the first."""
    if sources.edges is None and not sources.has_tables:
        raise InputError("There is nothing to read. Give an edge list, a node table, or both.")
    if sources.knn is not None and sources.edges is not None:
        raise InputError("--knn makes the edges of a table that has none. Give edges or --knn.")
    given = several(sources.edges) or {None: None}
    first, *others = networks = [
        _read_network(s, sources, reading, len(given) > 1) for s in given.values()
    ]
    found = {plain(name) for network in networks for name in network.edges.columns}
    for name in (*(reading.ends or ()), reading.weight, reading.edge_type) if others else ():
        if name and not plain(name).isdigit() and plain(name) not in found:
            raise InputError(f"No edge list has a column {name!r}.")
    for network in networks if others else ():
        if (
            network.saved
            or network.features is not None
            or (network.table and network.table.frame.width > 1)
        ):
            raise InputError(
                f"{network.edges.origin} is a whole graph. Give it alone, or give edge lists."
            )
    lists = [named_edges(network.edges, name) for name, network in zip(given, networks)]
    if not has_labels and sources.features is not None:
        first = first._replace(table=None, features=None)
    # Only NetworkX's table holds features; one beside arrays holds their labels.
    is_used = not others and (has_labels or hasattr(sources.edges, "is_multigraph"))
    return lists, first if is_used else first._replace(table=None)


def _read_network(source: Any, sources: Sources, reading: Reading, is_lenient: bool) -> Network:
    def listed() -> pl.Series | None:
        listings = several(sources.nodes) or several(sources.labels)
        tables = (read_table(source, reading, "node") for source in listings.values())
        return (
            pl.concat(as_text(t.frame[find_id(t, reading)]) for t in tables) if listings else None
        )

    network = read_network(source, reading, sources.ids, listed, is_lenient)
    aliases = network.aliases
    known = (
        listed()
        if aliases is not None and aliases.drop_nulls().n_unique() == len(aliases)
        else None
    )
    if aliases is None or known is None or not mostly_known(aliases, known):
        return network
    return network._replace(edges=network.edges._replace(ids=aliases.alias("id")))


def _read_tables(
    sources: Sources,
    lists: list[Edges],
    own: Table | None,
    reading: Reading,
    saved: Any,
    has_labels: bool,
) -> Any:
    """Return the tables of nodes and labels, their parts, which of them hold labels, and where."""
    known = as_text(in_one(lists).ids) if sources.has_tables else None
    known = known if known is not None and len(known) else None
    given, is_label_file = several(sources.nodes), sources.labels is not None
    tables = [own] if own else []
    tables += [read_table(s, reading, f"{name or 'node'}", known) for name, s in given.items()]
    tables += [read_table(sources.labels, reading, "label", known)] if is_label_file else []
    homes, target = list[int](), None
    if has_labels:
        tables, reading = with_one_target(tables, reading, is_label_file)
        homes, target = find_target(tables, reading, is_label_file, saved, len(given) > 1)
    parts, keys = [], list(given) if isinstance(sources.nodes, Mapping) and not own else []
    for index, (table, key) in enumerate(zip_longest(tables, keys)):
        column = table.lookup(target) if index in homes else None
        part = nodes_of_table(
            table, replace(reading, id="id") if table is own else reading, known, column
        )
        parts.append(part if key is None else part._replace(kind=str(key)))
    ends = [end for edges in lists for end in edges.kinds or edges.ends]
    if len(given) > 1 and not keys and (whole := stacked(parts[: len(given)], ends, target)):
        parts = [whole, *parts[len(given) :]]
        homes = [len(parts) - 1] if homes else []
    return tables, parts, homes, target


def _join(
    lists: list[Edges],
    parts: list[Nodes],
    is_label_file: bool,
    homes: list[int],
    reading: Reading,
    base: BaseGraph | None,
) -> Joined:
    if base and base.kinds:
        return later_kinds([], parts, base.kinds, reading)._replace(edges=lists[0])
    if lists[0].complete and not lists[1:] and not lists[0].kinds:  # whose nodes are settled
        return Joined(lists[0], parts)
    if (n_tables := len(parts) - is_label_file) > 1:  # each type may join other kinds
        lists = [own for edges in lists for own in edges.by_type()]
    sides, parts, kinds = find_kinds(
        lists, parts[:n_tables], parts[n_tables:], min(homes, default=0), reading.sides
    )
    return join(lists, sides, parts, kinds, reading)


def _with_features(joined: Joined, sources: list[Any], reading: Reading) -> Joined:
    """Rows without ids follow the edges, the node table if there are none, or the first kind."""
    edges, parts, kinds, marks = joined
    rows = edges if len(edges.ids) or not parts else edges._replace(ids=parts[0].ids, complete=True)
    if kinds is None or kinds.ends is None or not sources:
        return joined._replace(parts=parts + [read_features(s, rows, reading) for s in sources])
    own = number_ids([ids for kind, ids in marks if kind == kinds.names[0]] or [rows.ids])[0]
    rows = rows._replace(ids=own, complete=False)
    more = later_kinds([], [read_features(s, rows, reading) for s in sources], kinds, reading)
    return joined._replace(parts=parts + more.parts, marks=marks + more.marks)


def _beside_saved(graph: BaseGraph, saved: BaseGraph, origin: str) -> BaseGraph:
    """Keep the features of a saved graph, unless others were read."""
    opened = Note("read", saved.n_nodes, f"nodes of the saved graph {origin}")
    notes = tuple(dict.fromkeys((opened, *saved.notes, *graph.notes)))
    if graph.encoded is None and saved.encoded:
        encoded, _ = grow_features(saved.encoded, [], graph.n_nodes - saved.n_nodes)
        return graph.of(graph, encoded=encoded, notes=notes)
    text = f"features of {origin}, replaced by those given"
    notes += note("unused_columns", len(saved.feature_names), text)
    return graph.of(graph, notes=notes, similarity=None)


def _mismatches(joined: Joined) -> Notes:
    """Compare the ids of each part with the longest list before it."""
    (edges, parts, kinds, _), notes = joined, Notes()
    for index, part in enumerate(parts):
        is_first = index == 0 or (part.kind != parts[0].kind and kinds is not None)
        other = edges if is_first or len(edges.ids) > len(parts[0].ids) else parts[0]
        if len(other.ids):
            shared = check_overlap(other.ids, part.ids, (other.origin, part.origin))
            for one, two in [(part, other), (other, part)][: 1 if kinds else 2]:
                if n_alone := len(one.ids) - shared:
                    alone = a_few(one.ids.filter(positions_in(two.ids, one.ids) < 0), 3)
                    text = f"ids in {one.origin} but not in {two.origin} ({alone}), kept"
                    notes += note("unmatched_ids", n_alone, text)
    return notes


def _check_columns(tables: list[Table], reading: Reading) -> None:
    """Files may name their columns differently, but one must have each name that was given."""
    found = {plain(name) for table in tables for name in table.all_columns}
    if reading.name is not None and not tables:
        raise InputError(f"No table holds the names {reading.name!r}. Add --nodes.")
    for option, name in ("--id", reading.id), ("--name", reading.name):
        if name is not None and tables and not plain(name).isdigit() and plain(name) not in found:
            tables[0].column(name, option)


def _check_settled(origin: str, reading: Reading, parts: list[Nodes], new_labels: bool) -> None:
    """Refuse options that could only act while a saved graph's own files were read."""
    of_edges = reading.ends, reading.weight, reading.edge_type, reading.directed, reading.sides
    asked = {
        "edges": any(value is not None for value in of_edges) or reading.repeats != "max",
        "features": (reading.ignore or reading.kinds) and not any(p.has_features for p in parts),
        "labels": (reading.unlabelled or reading.label_case) and not new_labels,
    }
    for part in filter(asked.get, asked):
        raise InputError(f"The {part} of {origin} are settled. Give such options to nodewave pack.")

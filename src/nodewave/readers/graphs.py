"""Read a graph with its features and labels, from whichever sources are given."""

from dataclasses import replace
from typing import Any, NamedTuple

from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes, build_features, grow_features
from nodewave.features.leaks import leaky_columns
from nodewave.graph_ops.neighbors import link_similar
from nodewave.readers.assemble import assemble
from nodewave.readers.edges import Edges
from nodewave.readers.features import read_features
from nodewave.readers.labels import GraphWithLabels, find_target, labels_as_arrays, split_labels
from nodewave.readers.networks import Network, read_network
from nodewave.readers.nodes import nodes_of_table
from nodewave.runtime.errors import InputError
from nodewave.runtime.notes import Note, Notes, note
from nodewave.tables.cells import as_text
from nodewave.tables.header import UnclearHeader
from nodewave.tables.ids import check_overlap
from nodewave.tables.names import plain
from nodewave.tables.read import read_table
from nodewave.tables.table import Reading, Table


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


def read_sources(sources: Sources, reading: Reading, has_labels: bool = True) -> GraphWithLabels:
    edges, own_table, own_features, saved = _read_edges(sources, reading, has_labels)
    base, labels = saved or (None, None)
    labels = labels if has_labels else None
    is_joined = len(edges.ids) and sources.has_tables
    known = as_text(edges.ids) if is_joined else None
    given = {"node": sources.nodes, "label": sources.labels}
    tables = [read_table(s, reading, role, known) for role, s in given.items() if s is not None]
    tables, is_label_file = (
        [own_table, *tables] if own_table else tables,
        sources.labels is not None,
    )
    home, target = (
        find_target(tables, reading, is_label_file, labels) if has_labels else (None, None)
    )
    parts = []
    for index, table in enumerate(tables):
        own = replace(reading, id="id") if table is own_table else reading
        parts.append(nodes_of_table(table, own, known, target if index == home else None))
    # Rows without ids follow the node table if there are no edges to follow.
    rows = edges if len(edges.ids) or not parts else edges._replace(ids=parts[0].ids, complete=True)
    more = [source for source in (own_features, sources.features) if source is not None]
    parts += [read_features(source, rows, reading) for source in more]
    _check_columns([*tables, *(part.table for part in parts if part.table)], reading)
    notes = _mismatches(edges, parts)
    graph, parts = assemble(edges, parts, reading, base)
    if home is not None:
        labels, parts, dropped = split_labels(parts, home, target, is_label_file)
        notes += dropped
    elif has_labels and not labels:
        notes += tuple(Note("no_target", 0, table.which_target()) for table in tables[::-1])
    if base:
        _check_settled(edges.origin, reading, parts, home is not None)
    encoded, found = build_features(parts, graph.n_nodes, reading)
    graph = graph.of(graph, encoded=encoded, notes=graph.notes + notes + found)
    graph = _beside_saved(graph, base, edges.origin) if base else graph
    if sources.knn is not None:  # a copy of the target must not shape the edges either
        unused = leaky_columns(encoded, *labels_as_arrays(labels))[0]
        graph = link_similar(graph, sources.knn, unused)
    (result := GraphWithLabels(graph, labels)).check_apart(edges.origin)
    return result


def _read_edges(sources: Sources, reading: Reading, has_labels: bool) -> Network:
    if sources.edges is None and not sources.has_tables:
        raise InputError("There is nothing to read. Give an edge list, a node table, or both.")
    if sources.knn is not None and sources.edges is not None:
        raise InputError("--knn makes the edges of a table that has none. Give edges or --knn.")
    try:
        network = read_network(sources.edges, reading, sources.ids)
    except UnclearHeader:
        if (listing := sources.labels if sources.nodes is None else sources.nodes) is None:
            raise
        known_ids = as_text(read_table(listing, reading, "node").frame.to_series())
        network = read_network(sources.edges, reading, known_ids=known_ids)
    if not has_labels and sources.features is not None:
        return network._replace(table=None, features=None)
    # Only NetworkX's table holds features; one beside arrays holds their labels.
    is_used = has_labels or hasattr(sources.edges, "is_multigraph")
    return network if is_used else network._replace(table=None)


def _beside_saved(graph: BaseGraph, saved: BaseGraph, origin: str) -> BaseGraph:
    """Keep the features of a saved graph, unless others were read."""
    opened = Note("read", saved.n_nodes, f"nodes of the saved graph {origin}")
    notes = opened, *saved.notes, *graph.notes
    if graph.encoded is None and saved.encoded:
        encoded, _ = grow_features(saved.encoded, [], graph.n_nodes - saved.n_nodes)
        return graph.of(graph, encoded=encoded, notes=notes)
    text = f"features of {origin}, replaced by those given"
    notes += note("unused_columns", len(saved.feature_names), text)
    return graph.of(graph, notes=notes, similarity=None)


def _mismatches(edges: Edges, parts: list[Nodes]) -> Notes:
    """Compare the ids of each part with the longest list before it."""
    notes = Notes()
    for index, part in enumerate(parts):
        other = edges if index == 0 or len(edges.ids) > len(parts[0].ids) else parts[0]
        if len(other.ids):
            shared = check_overlap(other.ids, part.ids, (other.origin, part.origin))
            for one, two in (part, other), (other, part):
                text = f"ids in {one.origin} but not in {two.origin}, kept"
                notes += note("unmatched_ids", len(one.ids) - shared, text)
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
    asked = {
        "edges": reading.ends or reading.weight is not None or reading.repeats != "max",
        "features": (reading.ignore or reading.kinds) and not any(p.has_features for p in parts),
        "labels": (reading.unlabelled or reading.label_case) and not new_labels,
    }
    for part in filter(asked.get, asked):
        raise InputError(f"The {part} of {origin} are settled. Give such options to nodewave pack.")

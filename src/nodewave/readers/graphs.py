"""Read a graph with its features and labels, from whichever sources are given."""

from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes, build_features, grow_features
from nodewave.features.leaks import copied_columns
from nodewave.graph_ops.neighbors import link_similar
from nodewave.readers.assemble import assemble
from nodewave.readers.edges import Edges
from nodewave.readers.features import read_features
from nodewave.readers.labels import find_target
from nodewave.readers.networks import Network, read_network
from nodewave.readers.nodes import nodes_of_table
from nodewave.readers.saved import GraphWithLabels, LabelColumn
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Note, Notes, note
from nodewave.tables.cells import as_text
from nodewave.tables.header import UnclearHeader
from nodewave.tables.ids import check_overlap
from nodewave.tables.names import plain
from nodewave.tables.read import read_table
from nodewave.tables.table import Reading, Table
from nodewave.targets.labels import check_classes, label_column


class Sources(NamedTuple):
    edges: Any = None
    nodes: Any = None
    labels: Any = None
    features: Any = None
    knn: int | None = None
    ids: Any = None


def read_sources(sources: Sources, reading: Reading, has_labels: bool = True) -> GraphWithLabels:
    network = _read_edges(sources, reading, has_labels)
    edges, saved = network.edges, network.saved
    is_joined = len(edges.ids) and any(source is not None for source in sources[1:4])
    known = as_text(edges.ids) if is_joined else None
    given = {"node": sources.nodes, "label": sources.labels}
    tables = [read_table(s, reading, role, known) for role, s in given.items() if s is not None]
    tables = [network.table, *tables] if network.table else tables
    labels = saved and saved.labels
    home, target, hints = None, None, Notes()
    if has_labels:
        home, target = _find_labels(tables, sources, reading, labels)
        hints = tuple(Note("no_target", 0, table.which_target()) for table in tables[::-1])
    parts = []
    for index, table in enumerate(tables):
        own = replace(reading, id="id") if table is network.table else reading
        table = _with_labels(table, target, reading) if index == home else table
        parts.append(nodes_of_table(table, own, known, target if index == home else None))
    # Rows without ids follow the node table if there are no edges to follow.
    listed = (
        edges._replace(ids=parts[0].ids, complete=True) if parts and not len(edges.ids) else edges
    )
    more = network.features, sources.features
    parts += [read_features(source, listed, reading) for source in more if source is not None]
    _check_id([*tables, *(part.table for part in parts if part.table)], reading)
    notes = _mismatches(edges, parts)
    graph, parts = assemble(edges, parts, reading, saved and saved.graph)
    if home is not None and target is not None:
        labels = _labels_of(parts[home], target)
        parts, dropped = _without_labels(parts, home, target, sources.labels is not None)
        notes += dropped
    if saved:
        _check_settled(edges.origin, reading, parts, home is not None)
    notes += hints if home is None and not labels else ()
    graph = _with_features(graph.of(graph, notes=graph.notes + notes), parts, network, reading)
    if sources.knn is not None:  # a copy of the target must not shape the edges either
        rows, values = (labels.positions, labels.values.to_numpy()) if labels else ((), ())
        graph = link_similar(graph, sources.knn, copied_columns(graph.encoded, rows, values)[0])
    (result := GraphWithLabels(graph, labels)).check_apart(edges.origin)
    return result


def _read_edges(sources: Sources, reading: Reading, has_labels: bool) -> Network:
    if all(source is None for source in sources[:4]):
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
    if has_labels:
        return network
    if sources.features is not None:
        return network._replace(table=None, features=None)
    # Only NetworkX's table holds features; one beside arrays holds their labels.
    return network if hasattr(sources.edges, "is_multigraph") else network._replace(table=None)


def _find_labels(
    tables: list[Table], sources: Sources, reading: Reading, saved: LabelColumn | None
) -> tuple[int | None, str | None]:
    """Search a table of labels if there is one, or else the node table and then the graph's."""
    if sources.labels is None:
        found = find_target(tables[::-1], reading, saved and saved.name)
    elif (found := find_target(tables[-1:], reading, None)) is None:
        raise InputError(tables[-1].which_target())
    return (len(tables) - 1 - found[0], found[1]) if found else (None, None)


def _with_labels(table: Table, target: Any, reading: Reading) -> Table:
    labels, notes = label_column(table, target, reading)
    return replace(table, frame=table.frame.with_columns(labels), notes=table.notes + notes)


def _labels_of(part: Nodes, target: str) -> LabelColumn | None:
    cells: pl.Series = part.table.frame[target]  # type: ignore[union-attr]
    if not len(values := cells.drop_nulls()):
        return None
    classes = as_text(values).unique(maintain_order=True).to_list()
    check_classes(classes, len(values), f"{part.origin}, column {target!r}")
    return LabelColumn(target, part.rows[cells.is_not_null()].astype(int), values)


def _without_labels(
    parts: list[Nodes], home: int, target: str, are_apart: bool
) -> tuple[list[Nodes], Notes]:
    """Drop the target from every table, and all else from a table of labels."""
    kept, notes = [], Notes()
    for index, part in enumerate(parts):
        table = part.table
        if table and index == home:
            rest = table.without(target).frame.columns
            text = f"columns of {part.origin} not used ({a_few(rest)})"
            notes += note("unused_columns", len(rest) * are_apart, text)
            table = table.without(target, *rest * are_apart)
        elif table and not target.isdigit() and (name := table.lookup(target)):
            text = f"columns of {part.origin} not used, since {parts[home].origin} has the labels"
            table, notes = (
                table.without(name),
                notes + note("target_copies", 1, f"{text} ({name!r})"),
            )
        kept.append(part._replace(table=table if table and table.frame.width else None))
    return kept, notes


def _with_features(
    graph: BaseGraph, parts: list[Nodes], network: Network, reading: Reading
) -> BaseGraph:
    """Encode the parts' features. Without any, those of a saved graph stay."""
    encoded, notes = build_features(parts, graph.n_nodes, reading)
    if network.saved is None:
        return graph.of(graph, encoded=encoded, notes=graph.notes + notes)
    old, origin = network.saved.graph, network.edges.origin
    notes = (
        Note("read", old.n_nodes, f"nodes of the saved graph {origin}"),
        *old.notes,
        *graph.notes,
        *notes,
    )
    if encoded is None and old.encoded:
        encoded, _ = grow_features(old.encoded, [], graph.n_nodes - old.n_nodes, reading)
        return graph.of(graph, encoded=encoded, notes=notes)
    text = f"features of {origin}, replaced by those given"
    notes += note("unused_columns", len(old.feature_names), text)
    return graph.of(graph, encoded=encoded, notes=notes, similarity=None)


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


def _check_id(tables: list[Table], reading: Reading) -> None:
    """Files may name their ids differently, but one of them must have the name that was given."""
    wanted, found = plain(reading.id), {plain(name) for t in tables for name in t.all_columns}
    if reading.id is not None and tables and not wanted.isdigit() and wanted not in found:
        tables[0].column(reading.id, "--id")


def _check_settled(origin: str, reading: Reading, parts: list[Nodes], new_labels: bool) -> None:
    """Refuse options that could only act while a saved graph's own files were read."""
    asked = {
        "edges": reading.ends or reading.weight is not None or reading.repeats != "max",
        "features": (reading.ignore or reading.kinds) and not any(p.has_features for p in parts),
        "labels": (reading.unlabelled or reading.label_case) and not new_labels,
    }
    for part in filter(asked.get, asked):
        raise InputError(f"The {part} of {origin} are settled. Give such options to nodewave pack.")

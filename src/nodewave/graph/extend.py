"""Add new nodes and edges to a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.errors import InputError
from nodewave.graph.adjacency import merge_edges
from nodewave.graph.assemble import Contents
from nodewave.graph.graph import Graph
from nodewave.notes import note
from nodewave.tables import names
from nodewave.tables.arrays import ARRAY_FILES, FEATURE_ARRAYS, one_of, read_arrays
from nodewave.tables.cells import as_text
from nodewave.tables.edges import Edges, no_edges
from nodewave.tables.feature_sources import BAG, nodes_of_matrix, read_features
from nodewave.tables.features import more_features
from nodewave.tables.ids import check_overlap, given_ids, number_ids, positions_in
from nodewave.tables.matrices import join
from nodewave.tables.networks import read_network
from nodewave.tables.nodes import Nodes, nodes_of_table
from nodewave.tables.read import file_kind, is_frame, is_path, read_table
from nodewave.tables.table import Reading


def extended(
    graph: Graph,
    nodes: Any,
    edges: Any,
    unused: np.ndarray,
    features: Any = None,
    ids: Any = None,
    **options: Any,
) -> Contents:
    """Read new nodes and edges, by default as the graph's own were read, and add them."""
    reading = Reading(**(graph.contents.options or {}) | options)
    table = _as_edge_table(edges)
    if table is not edges:  # pairs have no columns to choose from
        reading = replace(reading, ends=None, weight=None)
    network = read_network(table, reading, None, as_text(graph.contents.ids))
    links = _with_weights(network.edges, graph)
    if nodes is None and network.table is not None and network.table.frame.width > 1:
        nodes = network.table.frame.filter(positions_in(graph.contents.ids, links.ids) < 0)
    # Of the ids in the new edges, only those that the graph lacks can be the new nodes'.
    fresh = links.ids.filter(positions_in(graph.contents.ids, links.ids) < 0)
    known = as_text(fresh) if len(fresh) else None
    parts = [] if nodes is None else [_new_nodes(graph, nodes, ids, reading, known)]
    if _is_table(features) and file_kind(features) not in ARRAY_FILES:
        parts.append(read_features(features, no_edges()._replace(ids=fresh), reading))
    elif features is not None:
        parts.append(_new_nodes(graph, features, parts[0].ids if parts else ids, reading, known))
    if parts and len(fresh):
        check_overlap(parts[0].ids, fresh, (parts[0].origin, f"the unknown ends of {links.origin}"))
    return _grow(graph.contents, links, parts, reading, unused)


def _as_edge_table(edges: Any) -> Any:
    """Take a list or an array as rows of (source, target) or (source, target, weight)."""
    if isinstance(edges, list | tuple):
        rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in edges]
    elif is_frame(edges) or not hasattr(edges, "__array__") or sparse.issparse(edges):
        return edges
    else:
        rows = np.asarray(edges).tolist()
        if np.shape(edges) in ((2, 2), (2, 3)):
            raise InputError(
                f"An array of shape {tuple(np.shape(edges))} could have an edge in each row or in "
                "each column. Give a list of pairs."
            )
    if not rows:
        return None
    if {len(row) if isinstance(row, list | tuple) else 0 for row in rows} not in ({2}, {3}):
        raise InputError(
            "New edges are rows of two ids and perhaps a weight; transpose an edge_index."
        )
    columns = (
        [str(cell) if isinstance(cell, tuple) else cell for cell in column] for column in zip(*rows)
    )
    return dict(zip(("source", "target", "weight"), columns))


def _with_weights(edges: Edges, graph: Graph) -> Edges:
    """In a weighted graph, an edge without a weight gets the usual one."""
    usual = np.median(graph.adjacency.data) if graph.n_edges and edges.weights is None else 1
    if usual == 1 or (graph.contents.options or {}).get("repeats") == "sum":
        return edges
    told = note(
        "default_weights", len(edges.sources), f"new edges given the median weight, {usual:g}"
    )
    return edges._replace(weights=np.full(len(edges.sources), usual), notes=edges.notes + told)


def _is_table(source: Any) -> bool:
    return is_path(source) or is_frame(source) or isinstance(source, Mapping)


def _new_nodes(
    graph: Graph, source: Any, ids: Any, reading: Reading, known: pl.Series | None
) -> Nodes:
    features = graph.contents.features
    columns = [encoder.name for encoder in features.encoders] if features else []
    if file_kind(source) in ARRAY_FILES:
        arrays = read_arrays(source)
        source, ids = one_of(arrays, FEATURE_ARRAYS, source), arrays.get("ids", ids)
    elif file_kind(source) == ".json" or (columns == [BAG] and _is_table(source)):
        return read_features(source, no_edges(), reading)
    elif _is_table(source):
        table = read_table(source, reading, "node", known, columns)
        given = set(map(names.plain, table.frame.columns))
        if not features and any(given >= set(ends) for ends in names.ENDS):
            raise InputError(
                f"{table.origin} looks like a list of edges. Give it as edges (--edges)."
            )
        is_bare = (
            features and table.frame.width == len(features.fills) and given.isdisjoint(names.ID)
        )
        if ids is None and not (
            given <= set(map(names.plain, columns)) or (is_bare and columns == [""])
        ):
            return nodes_of_table(table, reading, known)
        return Nodes(table.origin, _row_ids(graph, ids, table.frame.height), table)
    if sparse.issparse(source) or (np.ndim(source) > 1 and not isinstance(source[0], tuple)):
        return nodes_of_matrix(source, _row_ids(graph, ids, np.shape(source)[0]), "The new nodes")
    listed = [source] if np.isscalar(source) else list(source)
    if any(
        isinstance(item, Mapping) or (isinstance(item, float | np.floating) and item % 1)
        for item in listed
    ):
        raise InputError("New nodes are a table, a matrix with a row for each, or a list of ids.")
    return Nodes(
        "The new nodes",
        given_ids([str(i) if isinstance(i, tuple) else i for i in listed], len(listed)),
    )


def _row_ids(graph: Graph, ids: Any, n_rows: int) -> pl.Series:
    if ids is None and not graph.is_numbered:
        raise InputError("The new nodes have no ids. Add a column named id, or ids=[...].")
    return given_ids(graph.n_nodes + np.arange(n_rows) if ids is None else ids, n_rows)


def _grow(
    old: Contents, edges: Edges, parts: Sequence[Nodes], reading: Reading, unused: np.ndarray
) -> Contents:
    """Return the graph with further nodes after its own, and further edges."""
    n_old = len(old.ids)
    ids, (_, *positions, moved) = number_ids([old.ids, *(part.ids for part in parts), edges.ids])
    for part, rows in zip(parts, positions):
        if (
            (known := rows < n_old).any()
            and (part.table or part.matrix is not None)
            and old.features
        ):
            raise InputError(
                f"{part.origin}: the id {part.ids[int(known.argmax())]!r} is in the graph already "
                f"(such ids: {known.sum():,}). List only new nodes, each under an id of its own."
            )
    listed = n_old + max(((rows >= n_old).sum() for rows in positions), default=0)
    added, notes = merge_edges(
        moved[edges.sources], moved[edges.targets], edges.weights, len(ids), reading.repeats
    )
    adjacency = old.adjacency.copy()
    adjacency.resize(added.shape)
    adjacency = adjacency + added if reading.repeats == "sum" else adjacency.maximum(added)
    notes = (*edges.notes, *(told for part in parts for told in part.notes), *notes)
    notes += note("new_nodes", len(ids) - n_old, "new nodes")
    if parts:
        notes += note("unmatched_ids", len(ids) - listed, f"ids found only in {edges.origin}, kept")
    if old.features is None:
        return old._replace(ids=ids, adjacency=adjacency, notes=notes)
    placed = [
        (part, rows - n_old)
        for part, rows in zip(parts, positions)
        if rows.min(initial=n_old) >= n_old
    ]
    more, encoded = more_features(old.features, placed, len(ids) - n_old, reading, unused)
    features = old.features._replace(
        matrix=join([old.features.matrix, more.matrix], 0),
        described=np.concatenate([old.features.described, more.described]),
    )
    return old._replace(ids=ids, adjacency=adjacency, features=features, notes=notes + encoded)

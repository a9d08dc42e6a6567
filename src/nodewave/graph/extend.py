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
from nodewave.tables.arrays import ARRAY_FILES, FEATURE_ARRAYS, one_of, read_arrays
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.edges import Edges, no_edges
from nodewave.tables.feature_sources import nodes_of_matrix, read_features
from nodewave.tables.features import more_features
from nodewave.tables.ids import check_overlap, given_ids, number_ids, positions_in
from nodewave.tables.matrices import join
from nodewave.tables.networks import read_network
from nodewave.tables.nodes import Nodes, nodes_of_table
from nodewave.tables.read import file_kind, is_frame, is_path, read_table
from nodewave.tables.table import Reading


def extended(
    graph: Graph, nodes: Any, edges: Any, features: Any = None, ids: Any = None, **options: Any
) -> Contents:
    """Read new nodes and edges, by default as the graph's own were read, and add them."""
    reading = Reading(**(graph.contents.options or {}) | options)
    table = _as_edge_table(edges)
    if table is not edges:  # pairs have no columns to choose from
        reading = replace(reading, ends=None, weight=None)
    links = read_network(table, reading, None, as_text(graph.contents.ids)).edges
    # Of the ids in the new edges, only those that the graph lacks can be the new nodes'.
    fresh = links.ids.filter(positions_in(graph.contents.ids, links.ids) < 0)
    known = as_text(fresh) if len(fresh) else None
    parts = [] if nodes is None else [_new_nodes(graph, nodes, ids, reading, known)]
    if _is_table(features) and file_kind(features) not in ARRAY_FILES:
        parts.append(read_features(features, no_edges()._replace(ids=fresh), reading))
    elif features is not None:
        parts.append(_new_nodes(graph, features, parts[0].ids if parts else ids, reading, known))
    return _grow(graph.contents, links, parts, reading)


def _as_edge_table(edges: Any) -> Any:
    """Take a list or an array as rows of (source, target) or (source, target, weight)."""
    if not isinstance(edges, list | tuple) and (is_frame(edges) or not hasattr(edges, "__array__")):
        return edges
    rows = np.asarray(edges, dtype=object if isinstance(edges, list | tuple) else None)
    if not rows.size:
        return None
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(f"New edges are rows of two ids and perhaps a weight, not {rows.shape}.")
    return dict(zip(("source", "target", "weight"), rows.T))


def _is_table(source: Any) -> bool:
    return is_path(source) or is_frame(source) or isinstance(source, Mapping)


def _new_nodes(
    graph: Graph, source: Any, ids: Any, reading: Reading, known: pl.Series | None
) -> Nodes:
    if file_kind(source) == ".json":
        return read_features(source, no_edges(), reading)
    if file_kind(source) in ARRAY_FILES:
        arrays = read_arrays(source)
        source, ids = one_of(arrays, FEATURE_ARRAYS, source), arrays.get("ids", ids)
    elif _is_table(source):
        return nodes_of_table(read_table(source, reading, "node", known), reading, known)
    if not sparse.issparse(source) and np.ndim(source) < 2:
        listed = series_of(np.atleast_1d(np.asarray(source, dtype=object)))
        return Nodes("The new nodes", given_ids(listed, len(listed)))
    if ids is None and not graph.is_numbered:
        raise InputError("A matrix of new nodes needs their ids: add ids=[...].")
    counted = graph.n_nodes + np.arange(np.shape(source)[0])
    return nodes_of_matrix(source, counted if ids is None else ids, "The new nodes")


def _grow(old: Contents, edges: Edges, parts: Sequence[Nodes], reading: Reading) -> Contents:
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
    if parts and len(edges.ids):
        check_overlap(ids[: int(listed)], edges.ids, ("the graph with its new nodes", edges.origin))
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
    more, encoded = more_features(old.features, placed, len(ids) - n_old, reading)
    features = old.features._replace(
        matrix=join([old.features.matrix, more.matrix], 0),
        described=np.concatenate([old.features.described, more.described]),
    )
    return old._replace(ids=ids, adjacency=adjacency, features=features, notes=notes + encoded)

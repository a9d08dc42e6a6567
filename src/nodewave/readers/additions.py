"""Add new nodes and edges to a graph, in any of the forms that ``extend`` takes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes, grow_features
from nodewave.readers.assemble import assemble
from nodewave.readers.edges import NO_EDGES, Edges
from nodewave.readers.features import BAG, nodes_of_matrix, read_features
from nodewave.readers.kinds import Joined, later_kinds
from nodewave.readers.network import Network
from nodewave.readers.networks import read_network
from nodewave.readers.nodes import nodes_of_table
from nodewave.readers.several import in_one, named_edges, several
from nodewave.readers.targets import tag_columns
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import file_kind, is_path, stem_of
from nodewave.runtime.notes import note
from nodewave.tables import names
from nodewave.tables.arrays import FEATURE_ARRAYS, one_of, read_arrays
from nodewave.tables.cells import NUMBER, as_text
from nodewave.tables.ids import check_overlap, given_ids
from nodewave.tables.read import is_frame, is_table, read_table
from nodewave.tables.table import Reading


def extended(old: BaseGraph, unused: Any, nodes: Any, edges: Any, options: Any) -> BaseGraph:
    """Read new nodes and edges, by default as the graph's own were read, and add them."""
    return _grown(old, unused, *_given(old, nodes, edges, options))


def patched(
    whole: BaseGraph, also: np.ndarray, unused: Any, nodes: Any, edges: Any, options: Any
) -> tuple[BaseGraph, np.ndarray]:
    """Return a graph of just the new edges, and the positions of the old nodes that come first in
    it: those that are named, and some ``also``."""
    joined, reading = _given(whole, nodes, edges, options)
    named = [whole.find(ids) for ids in (joined.edges.ids, *(part.ids for part in joined.parts))]
    old = np.setdiff1d(np.concatenate([also, *named]), -1)
    base = whole.without_edges(old)
    return _grown(base, unused, joined._replace(kinds=base.kinds), reading), old


def _given(old: BaseGraph, nodes: Any, edges: Any, options: Any) -> tuple[Joined, Reading]:
    features, ids = options.pop("features", None), options.pop("ids", None)
    reading = Reading.of((old.options or {}) | options)
    return _read(old, _as_columns(nodes), _as_columns(edges), features, ids, reading), reading


def _as_columns(source: Any) -> Any:
    """Turn JSON-like records, one or a list of them, into a table."""
    if (
        hasattr(source, "iloc")
        and source.ndim == 1
        and all(isinstance(k, str) for k in source.index)
    ):
        source = source.to_dict()  # a row of a frame
    if isinstance(source, Mapping) and source:
        if not any(map(np.isscalar, source.values())):
            return {
                key: _as_columns(own) if _are_records(own) or _are_records([own]) else own
                for key, own in source.items()
            }
        source = [source]
    if not _are_records(source):
        return source
    keys = dict.fromkeys(key for record in source for key in record)
    return {key: [record.get(key) for record in source] for key in keys}


def _are_records(source: Any) -> bool:
    is_list = isinstance(source, list | tuple) and len(source) > 0
    return is_list and all(
        isinstance(r, Mapping) and any(map(np.isscalar, r.values())) for r in source
    )


def _grown(old: BaseGraph, unused: Any, joined: Joined, reading: Reading) -> BaseGraph:
    n_old = old.n_nodes
    graph, parts = assemble(links := joined.edges, joined.parts, reading, old)
    graph = joined.marked(graph)
    n_new = graph.n_nodes - n_old
    notes = graph.notes + note("new_nodes", n_new, "new nodes")
    n_listed = max(((part.rows >= n_old).sum() for part in parts), default=n_new)
    notes += note("unmatched_ids", n_new - n_listed, f"ids found only in {links.origin}, kept")
    if old.encoded is None:
        return graph.of(graph, notes=notes)
    for part in parts:
        if part.has_features and (known := part.rows < n_old).any():
            raise InputError(
                f"{part.origin}: the id {part.ids[int(known.argmax())]!r} is in the graph already "
                f"(such ids: {known.sum():,}). List only new nodes, each under an id of its own."
            )
    parts = [part._replace(rows=part.rows - n_old) for part in parts if part.has_features]
    encoded, found = grow_features(
        old.encoded, parts, n_new, [*unused, *_of_other_kinds(old, parts)]
    )
    adjacency = graph.adjacency
    if old.similarity:
        adjacency = adjacency.maximum(old.similarity.link(*encoded[:2], n_old)[0])
    return graph.of(graph, adjacency=adjacency, encoded=encoded, notes=notes + found)


def _read(
    graph: BaseGraph, nodes: Any, edges: Any, features: Any, ids: Any, reading: Reading
) -> Joined:
    given, tables = several(edges) or {None: None}, several(nodes)
    networks = [_network(graph, source, reading, len(given) > 1) for source in given.values()]
    lists = [_weighted(graph, network.listed(), reading) for network in networks]
    lists = [
        named_edges(e, name or stem_of(s) or None) for e, (name, s) in zip(lists, given.items())
    ]
    if len(tables) > 1 and not graph.kinds:
        raise InputError("The graph has one kind of node. Give the new nodes in one table.")
    links = later_kinds(lists, [], graph.kinds, reading).edges if graph.kinds else in_one(lists)
    # Of the ids in the new edges, only those that the graph lacks can be the new nodes'.
    fresh = links.ids.filter(is_fresh := graph.find(links.ids) < 0)
    if not tables and not lists[1:] and (own := networks[0].table) and own.frame.width > 1:
        tables = {None: own.frame.filter(is_fresh)}
    parts = []
    for kind, source in tables.items():
        part = _new_nodes(graph, source, ids, reading, fresh)
        parts.append(part._replace(kind=kind) if isinstance(nodes, Mapping) and kind else part)
    if is_table(features):
        parts.append(read_features(features, NO_EDGES._replace(ids=fresh), reading))
    elif features is not None:
        parts.append(_new_nodes(graph, features, parts[0].ids if parts else ids, reading, fresh))
    joined = (
        later_kinds(lists, parts, graph.kinds, reading) if graph.kinds else Joined(links, parts)
    )
    if parts and len(fresh) and not graph.kinds:
        check_overlap(parts[0].ids, fresh, (parts[0].origin, f"the unknown ends of {links.origin}"))
    return joined


def _of_other_kinds(graph: BaseGraph, parts: list[Nodes]) -> np.ndarray:
    """Return the features of the kinds of node that none of the parts lists."""
    if not graph.kinds or graph.kinds.column or not graph.encoded:
        return np.empty(0, dtype=int)
    kinds, given = graph.kinds.names, {part.kind for part in parts}
    homes = (encoder.name.partition(":")[0] for encoder in graph.encoded.encoders)
    is_other = np.array([(home if home in kinds[1:] else kinds[0]) not in given for home in homes])
    return np.flatnonzero(is_other[graph.encoded.sources()])


def _network(graph: BaseGraph, edges: Any, reading: Reading, is_lenient: bool) -> Network:
    if (table := _as_edge_table(edges)) is not edges:  # pairs have no columns to choose from
        reading = replace(reading, ends=None, weight=None, edge_type=None)
    is_lenient = is_lenient or bool(graph.events and graph.events.types[1:])
    return read_network(table, reading, None, lambda: as_text(graph.index), is_lenient)


def _weighted(graph: BaseGraph, links: Edges, reading: Reading) -> Edges:
    """In a weighted graph, give edges without a weight the usual one."""
    is_counted = "sum" in (reading.repeats, (graph.options or {}).get("repeats"))
    is_open = graph.n_edges and links.weights is None and not is_counted
    if is_open and (usual := graph.median_weight) != 1:
        text, n_edges = f"new edges given the median weight, {usual:g}", len(links.sources)
        notes = links.notes + note("default_weights", n_edges, text)
        links = links._replace(weights=np.full(n_edges, usual), notes=notes)
    return links


def _as_edge_table(edges: Any) -> Any:
    """Take a list or an array as rows of (source, target) or (source, target, weight or type)."""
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
            "New edges are rows of two ids and perhaps a weight or a type, not an edge_index."
        )
    columns = ([str(c) if isinstance(c, tuple) else c for c in column] for column in zip(*rows))
    third = (
        "type" if isinstance(rows[0][-1], str) and not NUMBER.fullmatch(rows[0][-1]) else "weight"
    )
    return dict(zip(("source", "target", third), columns))


def _new_nodes(graph: BaseGraph, source: Any, ids: Any, reading: Reading, fresh: Any) -> Nodes:
    if is_table(source):
        return _of_table(graph, source, ids, reading, as_text(fresh) if len(fresh) else None)
    if is_path(source):
        arrays = read_arrays(source)
        source, ids = one_of(arrays, FEATURE_ARRAYS, source), arrays.get("ids", ids)
    if sparse.issparse(source) or (np.ndim(source) > 1 and not isinstance(source[0], tuple)):
        return nodes_of_matrix(source, _row_ids(graph, ids, np.shape(source)[0]), "The new nodes")
    items = [source] if np.isscalar(source) else list(source)
    if any(isinstance(i, Mapping) or (isinstance(i, float | np.floating) and i % 1) for i in items):
        raise InputError("New nodes are a table, a matrix with a row for each, or a list of ids.")
    listed = [str(item) if isinstance(item, tuple) else item for item in items]  # as NetworkX's
    return Nodes("The new nodes", given_ids(listed, len(listed)))


def _of_table(graph: BaseGraph, source: Any, ids: Any, reading: Reading, known: Any) -> Nodes:
    columns = [encoder.name for encoder in graph.encoded.encoders] if graph.encoded else []
    if file_kind(source) == ".json" or columns == [BAG]:
        return read_features(source, NO_EDGES, reading)
    table = read_table(source, reading, "node", known, columns)
    table = table.without(table.lookup(reading.target), *tag_columns(table, reading))
    given = set(map(names.plain, table.without(table.lookup(reading.name)).frame.columns))
    if not columns and any(given >= set(ends) for ends in names.ENDS):
        raise InputError(f"{table.origin} looks like a list of edges. Give it as edges (--edges).")
    is_matrix = columns == [""] and len(given) == len(graph.feature_names)
    lacks_ids = given.isdisjoint(names.ID) if is_matrix else given <= set(map(names.plain, columns))
    if lacks_ids or ids is not None:
        return Nodes(table.origin, _row_ids(graph, ids, table.frame.height), table)
    part, used = nodes_of_table(table, reading, known), {"", names.plain(reading.name or "")}
    used |= {names.plain(own) for name in columns for own in (name, name.partition(":")[2])}
    others = part.table.frame if part.table and not is_matrix else ()
    spare = [
        cells.name for cells in others if names.plain(cells.name) not in used and cells.count()
    ]
    text = f"columns of {table.origin} not used ({a_few(spare)}); labels are learned by refit"
    return part._replace(notes=part.notes + note("unused_columns", len(spare), text))


def _row_ids(graph: BaseGraph, ids: Any, n_rows: int) -> pl.Series:
    if ids is None and not graph.is_numbered:
        raise InputError("The new nodes have no ids. Add a column named id, or ids=[...].")
    return given_ids(graph.n_nodes + np.arange(n_rows) if ids is None else ids, n_rows)

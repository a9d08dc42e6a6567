"""Join edges and node tables by id. Every graph that is read or extended comes this way."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.adjacency import merge_edges
from nodewave.data.graph import BaseGraph
from nodewave.features.encoding import Nodes
from nodewave.readers.edges import Edges
from nodewave.readers.relations import events_of, more_events, says_more
from nodewave.runtime.errors import InputError
from nodewave.tables.cells import as_text
from nodewave.tables.ids import merge_spellings, number_ids
from nodewave.tables.table import Reading

KEPT_OPTIONS = "id", "name", "ends", "weight", "edge_type", "repeats", "decimal", "unlabelled"


def assemble(
    edges: Edges, parts: list[Nodes], reading: Reading, base: BaseGraph | None = None
) -> tuple[BaseGraph, list[Nodes]]:
    """Return the graph over every id, as yet without features, and the parts with their rows.

    The nodes of a ``base`` graph come first. Otherwise a node table sets the order, unless the
    edges came with a list of nodes.
    """
    ids, ends = edges.ids, (edges.sources, edges.targets)
    if parts or (base and base.index is not ids):
        first = [base.index] if base else [edges.ids] * edges.complete
        ids, (*rows, moved) = number_ids([*first, *(part.ids for part in parts), edges.ids])
        parts = [part._replace(rows=own) for part, own in zip(parts, rows[len(first) :])]
        ends = moved[edges.sources], moved[edges.targets]
    merged_ids, to, respelled = (
        (ids, None, ()) if base and base.index is ids else merge_spellings(ids)
    )
    if to is not None and (not base or to[base.n_nodes - 1] == base.n_nodes - 1):
        ids, ends = merged_ids, (to[ends[0]], to[ends[1]])
        parts = [part._replace(rows=to[part.rows]) for part in parts]
        edges = edges._replace(notes=edges.notes + respelled)
    if not len(ids):
        raise InputError(f"{edges.origin} has no nodes.")
    adjacency, merged = merge_edges(*ends, edges.weights, len(ids), reading.repeats, ids)
    notes = (*edges.notes, *(found for part in parts for found in part.notes), *merged)
    names, parts = _split_names(parts, reading, len(ids), base and base.names)
    edges = edges._replace(sources=ends[0], targets=ends[1])
    if base is None:
        events, found = events_of(edges, ids, reading.directed)
        kept = events if says_more(events, adjacency.nnz // 2) else None
        options = {name: getattr(reading, name) for name in KEPT_OPTIONS}
        if all(edges.ends) and not any(map(str.isdigit, edges.ends)):
            options["end_names"] = list(edges.ends)
        return BaseGraph(ids, adjacency, None, notes + found, options, None, names, kept), parts
    old = base.adjacency
    starts = np.pad(old.indptr, (0, len(ids) - base.n_nodes), "edge")
    old = sparse.csr_array((old.data, old.indices, starts), adjacency.shape)  # mapped, if it was
    if adjacency.nnz:
        old = old + adjacency if reading.repeats == "sum" else old.maximum(adjacency)
    more, found = more_events(base.events, edges) if base.events else (None, ())
    grown = {"index": ids, "adjacency": old, "names": names, "events": more, "kinds": None}
    return BaseGraph.of(base, encoded=None, notes=notes + found, **grown), parts


def _split_names(parts: list[Nodes], reading: Reading, n_nodes: int, names: Any) -> Any:
    """Add the parts' display names to any earlier ``names``, and return the parts without them."""
    names, kept = None if names is None else names.extend_constant(None, n_nodes - len(names)), []
    for part in parts:
        if part.table and (column := part.table.lookup(reading.name)):
            names = pl.Series([None] * n_nodes, dtype=pl.String) if names is None else names
            names.scatter(part.rows, as_text(part.table.frame[column]))
            part = part.without(column)
        kept.append(part)
    return names, kept

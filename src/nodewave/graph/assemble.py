"""Join edges and node tables by id."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl
from scipy import sparse

from nodewave.errors import InputError
from nodewave.graph.adjacency import merge_edges
from nodewave.notes import Note, note
from nodewave.tables.edges import Edges
from nodewave.tables.feature_sources import read_features
from nodewave.tables.features import Features, build_features
from nodewave.tables.ids import check_overlap, number_ids
from nodewave.tables.networks import Network
from nodewave.tables.nodes import Nodes, nodes_of_table
from nodewave.tables.table import Reading


class Contents(NamedTuple):
    """All that a graph holds."""

    ids: pl.Series
    adjacency: sparse.csr_array
    features: Features | None = None
    notes: tuple[Note, ...] = ()
    options: dict[str, Any] | None = None  # of reading, for the files of later nodes
    similarity: Any = None  # how the edges were made, if from the features


def assemble(edges: Edges, parts: Sequence[Nodes], reading: Reading) -> Contents:
    """Return the graph over every id that any source names."""
    notes = edges.notes
    for index, part in enumerate(parts):
        notes += part.notes
        other = edges if index == 0 or len(edges.ids) > len(parts[0].ids) else parts[0]
        if len(other.ids):
            shared = check_overlap(other.ids, part.ids, (other.origin, part.origin))
            text = f"ids in {part.origin} but not in {other.origin}, kept"
            notes += note("unmatched_ids", len(part.ids) - shared, text)
            text = f"ids in {other.origin} but not in {part.origin}, kept"
            notes += note("unmatched_ids", len(other.ids) - shared, text)
    # A node table sets the order, unless the edges came with a list of nodes.
    lists = [part.ids for part in parts]
    place = 0 if edges.complete else len(lists)
    lists.insert(place, edges.ids)
    ids, positions = number_ids(lists) if parts else (edges.ids, [None])
    if not len(ids):
        raise InputError(f"{edges.origin} has no nodes.")
    ends, moved = [edges.sources, edges.targets], positions.pop(place)
    if place:
        ends = [moved[end] for end in ends]  # type: ignore[index]
    adjacency, merged = merge_edges(ends[0], ends[1], edges.weights, len(ids), reading.repeats)
    features, encoded = build_features(list(zip(parts, positions)), len(ids), reading)  # type: ignore[arg-type]
    options = {
        name: getattr(reading, name) for name in ("id", "ends", "weight", "repeats", "decimal")
    }
    return Contents(ids, adjacency, features, notes + merged + encoded, options)


def own_nodes(network: Network, reading: Reading, target: str | None = None) -> list[Nodes]:
    """Return the columns and the features that came in one piece with the edges."""
    parts = []
    if network.table is not None:
        own = Reading(id="id", unlabelled=reading.unlabelled, label_case=reading.label_case)
        parts.append(nodes_of_table(network.table, own, target=target))
    if network.features is not None:
        parts.append(read_features(network.features, network.edges, reading))
    return parts

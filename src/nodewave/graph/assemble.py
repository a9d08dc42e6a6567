"""Join edges and node tables by id."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl
from scipy import sparse

from nodewave.errors import InputError
from nodewave.graph.adjacency import merge_edges
from nodewave.notes import Note, note
from nodewave.tables import names
from nodewave.tables.edges import Edges
from nodewave.tables.features import Features, build_features
from nodewave.tables.ids import check_overlap, id_column, number_ids, positions_in
from nodewave.tables.networks import Network
from nodewave.tables.nodes import Nodes, nodes_of_matrix, nodes_of_table, read_features
from nodewave.tables.read import is_frame, is_path, read_table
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
            if part.table or part.matrix is not None:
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
        parts.append(rows_as_nodes(network.features, network.edges, reading))
    return parts


def rows_as_nodes(features: Any, edges: Edges, reading: Reading) -> Nodes:
    """Match features to nodes: by id if they have any, or else by row."""
    if is_path(features):
        return read_features(features, reading, edges.ids)
    if not is_frame(features) and not isinstance(features, dict):
        part = nodes_of_matrix(features, None, "The features")
        return _by_row(part, len(part.ids), edges) if edges.complete else part
    table = read_table(features, reading, "feature")
    if (
        not edges.complete
        or reading.id is not None
        or table.usual(names.ID[:-1], "id=") is not None
    ):
        return nodes_of_table(table, reading)
    first = table.frame.to_series() if table.frame.width else pl.Series()
    if (
        len(first) > 2
        and not first.dtype.is_nested()
        and first.is_unique().all()
        and not first.has_nulls()
    ):
        is_index = hasattr(features, "iloc") and table.frame.width > features.shape[1]
        if (is_index or first.dtype == pl.String) and (
            positions_in(edges.ids, id_column(table, first.name)) >= 0
        ).all():
            return nodes_of_table(table, Reading(id=1))
    return _by_row(Nodes(table.origin, edges.ids, table), table.frame.height, edges)


def _by_row(part: Nodes, n_rows: int, edges: Edges) -> Nodes:
    if n_rows != len(edges.ids):
        raise InputError(
            f"The features have {n_rows:,} rows, and the graph {len(edges.ids):,} nodes."
        )
    return part._replace(ids=edges.ids)

"""Build the graph of signals from edges, coordinates or a grid, in the order of their columns."""

from pathlib import Path

import numpy as np
import polars as pl

from nodewave.algorithms.neighbors import grid_graph, knn_graph
from nodewave.errors import InputError, a_few
from nodewave.graph import Graph
from nodewave.graph.assemble import assemble
from nodewave.io.signals import SignalFile
from nodewave.notes import Note, note
from nodewave.tables import names
from nodewave.tables.arrays import ARRAY_FILES, one_of, read_arrays
from nodewave.tables.cells import as_text
from nodewave.tables.edges import Edges
from nodewave.tables.ids import check_overlap, id_column, positions_in
from nodewave.tables.networks import read_network
from nodewave.tables.nodes import find_id
from nodewave.tables.read import file_kind, read_table
from nodewave.tables.signals import Signals, signals_of_table
from nodewave.tables.table import Reading

POINT_ARRAYS = ("coordinates", "coords", "points")


def signal_graph(
    data: SignalFile, reading: Reading, edges: Path | None, points: Path | None, grid: str | None
) -> Graph | None:
    """Return the graph over the signals' nodes from whichever source is given, if any."""
    if sum(source is not None for source in (edges, points, grid)) > 1:
        raise InputError("Give only one of --graph, --coordinates and --grid.")
    if edges is not None:
        network = read_network(edges, reading, known_ids=_node_ids(data.signals))
        return _graph_of_edges(network.edges, data, reading)
    if points is not None:
        return _graph_of_points(points, data, reading)
    if grid is None:
        return None
    height, _, width = grid.lower().replace("×", "x").partition("x")
    if (
        not (height.isdecimal() and width.isdecimal())
        or int(height) * int(width) != data.signals.n_nodes
    ):
        raise InputError(
            f"--grid takes rows x columns, such as 28x28, whose product is the number of nodes "
            f"({data.signals.n_nodes:,}), not {grid!r}. Leave other columns out with --ignore."
        )
    return grid_graph(int(height), int(width), ids=data.signals.columns)


def _node_ids(signals: Signals, first: int = 0) -> pl.Series:
    return pl.Series("id", signals.columns or range(first, first + signals.n_nodes)).cast(pl.String)


def _places(ids: pl.Series, origin: str, data: SignalFile) -> np.ndarray:
    """Return each id's column, or -1. Ids are the columns' names, or else all their numbers."""
    named, bare = _node_ids(data.signals), data.signals._replace(columns=None)
    for candidates in (named, _node_ids(bare), _node_ids(bare, 1)):
        if ((places := positions_in(candidates, ids)) >= 0).all():
            return places
    named, ids = named.str.to_lowercase(), as_text(ids).str.to_lowercase()
    check_overlap(named.unique(), ids, (f"the columns of {data.origin}", origin))
    return (
        positions_in(named, ids)
        if named.is_unique().all()
        else positions_in(_node_ids(data.signals), ids)
    )


def _mismatches(places: np.ndarray, origin: str, data: SignalFile) -> tuple[Note, ...]:
    absent = np.setdiff1d(np.arange(data.signals.n_nodes), places)
    shown = a_few(_node_ids(data.signals).gather(absent))
    return (
        *note(
            "unmatched_ids", len(absent), f"columns that {origin} lacks, kept isolated ({shown})"
        ),
        *note("unmatched_ids", (places < 0).sum(), f"nodes of {origin} with no column, left out"),
    )


def _graph_of_edges(edges: Edges, data: SignalFile, reading: Reading) -> Graph:
    places = _places(edges.ids, edges.origin, data)
    sources, targets = places[edges.sources], places[edges.targets]
    keep = (sources >= 0) & (targets >= 0)
    weights = None if edges.weights is None else edges.weights[keep]
    notes = edges.notes + _mismatches(places, edges.origin, data)
    ids = _node_ids(data.signals)
    ids = ids if data.signals.columns else ids.cast(pl.Int64)
    own = Edges(edges.origin, ids, sources[keep], targets[keep], weights, True, notes)
    return Graph.of(assemble(own, [], reading))


def _graph_of_points(source: Path, data: SignalFile, reading: Reading) -> Graph:
    """Take coordinates from an array of the signals' own file, a file of arrays, or a table."""
    n_nodes, notes = data.signals.n_nodes, tuple[Note, ...]()
    if not source.exists() and file_kind(data.origin) == ".npz":
        points = one_of(read_arrays(data.origin), (str(source),), data.origin)
    elif file_kind(source) in ARRAY_FILES:
        points = one_of(read_arrays(source), POINT_ARRAYS, source)
    else:
        table = read_table(source, reading, "coordinate", _node_ids(data.signals))
        id_name = find_id(table, Reading(), _node_ids(data.signals))
        is_text = (
            table.frame[id_name].cast(pl.Float64, strict=False).null_count()
            > table.frame.height / 2
        )
        has_ids = (
            is_text or names.plain(id_name) in (*names.ID, *names.INDEX) or names.is_key(id_name)
        )
        points = signals_of_table(
            table.without(id_name if has_ids else None), reading.decimal
        ).values
        notes = (
            table.read_note(f"id {id_name!r}" if has_ids else "a row a node, in order"),
            *table.notes,
        )
        if has_ids:
            ids = id_column(table, id_name)
            if not ids.is_unique().all():
                raise InputError(
                    f"{source}: these ids repeat: {a_few(ids.filter(ids.is_duplicated()))}."
                )
            places, given = _places(ids, str(source), data), points
            points = np.full((n_nodes, given.shape[1]), np.nan)
            points[places[places >= 0]] = given[places >= 0]
            notes += _mismatches(places, str(source), data)
    if points.shape[0] != n_nodes:
        raise InputError(f"{source} has {points.shape[0]:,} points for {n_nodes:,} nodes.")
    contents = knn_graph(points, ids=data.signals.columns).contents
    return Graph.of(contents._replace(notes=notes + contents.notes))

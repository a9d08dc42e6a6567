"""Build the graph of signals from edges, coordinates or a grid, in the order of their columns."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.data.signals import Signals
from nodewave.readers.api import Graph, grid_graph, knn_graph
from nodewave.readers.assemble import assemble
from nodewave.readers.edges import Edges
from nodewave.readers.networks import read_network
from nodewave.readers.signal_roles import Layout
from nodewave.readers.signals import SignalFile, read_signal_file, signals_of_table
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, file_kind
from nodewave.runtime.notes import Notes, note
from nodewave.tables import names
from nodewave.tables.arrays import one_of, read_arrays
from nodewave.tables.cells import as_text
from nodewave.tables.column import Column
from nodewave.tables.ids import check_overlap, given_ids, id_column, mostly_known, positions_in
from nodewave.tables.read import read_table
from nodewave.tables.table import Reading

AXES = ("x", "y", "z", "lat", "lon", "lng", "latitude", "longitude")


def read_with_graph(
    path: Path, edges: Any, layout: Any, test: Any, options: dict[str, Any]
) -> tuple[SignalFile, Graph | None, SignalFile | None]:
    """Read signals, their graph from whichever source is given, and the signals to test on."""
    points, grid, *chosen = layout
    data = read_signal_file(path, reading := Reading(**options), Layout(*chosen))
    other = test and read_signal_file(
        test, replace(reading, task=data.task), data.layout, data.signals.columns, later=True
    )
    return data, _graph(data, reading, edges, points, grid), other


def _graph(data: SignalFile, reading: Reading, edges: Any, points: Any, grid: Any) -> Graph | None:
    if sum(source is not None for source in (edges, points, grid)) > 1:
        raise InputError("Give only one of --graph, --coordinates and --grid.")
    if edges is not None:
        network = read_network(edges, reading, listed=lambda: as_text(_node_ids(data.signals)))
        _check_not_nodes(network.edges, data)
        return _graph_of_edges(network.listed(), data, reading)
    if points is not None:
        return _graph_of_points(points, data, reading)
    if grid is None:
        return None
    sides = re.fullmatch(r"(\d+)[x×](\d+)", grid.lower())
    if sides is None or int(sides[1]) * int(sides[2]) != data.signals.n_nodes:
        raise InputError(
            f"--grid takes rows x columns, such as 28x28, whose product is the number of nodes "
            f"({data.signals.n_nodes:,}), not {grid!r}. Leave other columns out with --ignore, and "
            "reshape images to (samples, pixels)."
        )
    return grid_graph(int(sides[1]), int(sides[2]), ids=data.signals.columns)


def _check_not_nodes(edges: Edges, data: SignalFile) -> None:
    rows, columns = data.signals.ids, as_text(_node_ids(data.signals))
    joins_rows = rows is not None and mostly_known(edges.ids, as_text(rows).unique())
    if joins_rows and not mostly_known(edges.ids, columns) and len(edges.ids) > len(columns) + 1:
        raise InputError(
            f"{edges.origin} joins the rows of {data.origin}, not its columns. To label such "
            f"nodes, run: nodewave label {edges.origin} --nodes {data.origin}"
        )


def match_graph(signals: Signals, graph: Graph) -> tuple[Graph, tuple[str, ...] | None]:
    """Return a graph in the order of the columns, and the columns' names if any are known.

    Names are matched if both sides have them, and so are ids that are just column numbers.
    """
    ids, columns = tuple(as_text(graph.index)), signals.columns
    if columns is not None and (not graph.is_numbered or set(ids) == set(columns)):
        positions = signals.positions(ids)
        if len(extra := np.delete(columns, positions)):
            raise InputError(f"The graph has no node for the column {a_few(extra)}. Drop it.")
    elif signals.n_nodes != graph.n_nodes:
        raise InputError(
            f"The signals have {signals.n_nodes:,} nodes on their second axis, and the graph has "
            f"{graph.n_nodes:,}. Their shape is (samples, nodes) or (samples, nodes, channels)."
        )
    elif graph.is_numbered:
        return graph, columns
    elif all(map(str.isdecimal, ids)) and max(map(int, ids)) <= signals.n_nodes:
        positions = np.argsort(np.argsort(list(map(int, ids))))
    else:
        return graph, ids
    order = np.argsort(positions)
    ordered = BaseGraph(graph.index.gather(order), graph.adjacency[order][:, order])
    return Graph.of(ordered, notes=graph.notes), columns


def _node_ids(signals: Signals) -> pl.Series:
    return pl.Series("id", signals.columns or range(signals.n_nodes))


def _positions(ids: pl.Series, origin: str, data: SignalFile) -> np.ndarray:
    """Return each id's column, or -1. Ids are the columns' names, or else all their numbers."""
    named, numbers = as_text(_node_ids(data.signals)), given_ids(None, data.signals.n_nodes)
    if ((positions := positions_in(named, ids)) >= 0).all() and data.signals.columns:
        return positions
    numbered = [p for first in (0, 1) if ((p := positions_in(numbers + first, ids)) >= 0).all()]
    if len(numbered) > 1 and len(ids):
        raise InputError(
            f"{origin} could count the columns from 0 or from 1. Use their names, or add a loop "
            "on the first or the last node."
        )
    if numbered:
        return numbered[0]
    lower, ids = named.str.to_lowercase(), as_text(ids).str.to_lowercase()
    check_overlap(lower.unique(), ids, (f"the columns of {data.origin}", origin))
    return positions_in(lower if lower.is_unique().all() else named, ids)


def _mismatches(positions: np.ndarray, origin: str, data: SignalFile) -> Notes:
    absent = np.setdiff1d(np.arange(data.signals.n_nodes), positions)
    text = f"columns that {origin} lacks, kept isolated ({a_few(_node_ids(data.signals)[absent])})"
    extra = note(
        "unmatched_ids", (positions < 0).sum(), f"nodes of {origin} with no column, left out"
    )
    return note("unmatched_ids", len(absent), text) + extra


def _graph_of_edges(edges: Edges, data: SignalFile, reading: Reading) -> Graph:
    positions = _positions(edges.ids, edges.origin, data)
    sources, targets = positions[edges.sources], positions[edges.targets]
    keep = (sources >= 0) & (targets >= 0)
    weights = None if edges.weights is None else edges.weights[keep]
    notes, ids = edges.notes + _mismatches(positions, edges.origin, data), _node_ids(data.signals)
    own = Edges(
        edges.origin,
        ids,
        sources[keep],
        targets[keep],
        weights,
        True,
        notes,
        directed=edges.directed and None,
    )
    return Graph.of(assemble(own, [], replace(reading, directed=False))[0])


def _graph_of_points(source: Path, data: SignalFile, reading: Reading) -> Graph:
    """Take coordinates from an array of the signals' own file, a file of arrays, or a table."""
    n_nodes, notes = data.signals.n_nodes, Notes()
    if not source.exists() and file_kind(data.origin) == ".npz":
        points = one_of(read_arrays(data.origin), (str(source),), data.origin)
    elif file_kind(source) in ARRAY_FILES:
        points = one_of(read_arrays(source), ("coordinates", "coords", "points"), source)
    else:
        points, notes = _points_of_table(source, data, reading)
    if points.shape[0] != n_nodes:
        raise InputError(f"{source} has {points.shape[0]:,} points for {n_nodes:,} nodes.")
    graph = knn_graph(points, ids=data.signals.columns)
    return Graph.of(graph, notes=notes + graph.notes)


def _points_of_table(source: Path, data: SignalFile, reading: Reading) -> tuple[np.ndarray, Notes]:
    """Take the columns x, y and z if there are such, or else all numbers but the names."""
    known = as_text(_node_ids(data.signals))
    table = read_table(source, reading, "coordinate", known, AXES)
    frame = table.frame.drop(c for c in table.frame.columns if names.plain(c) in names.INDEX)
    counts = {c.name: Column(c, table).numbers().count() for c in frame}
    numeric = [name for name, count in counts.items() if 2 * count > frame.height]
    axes = [c for c in numeric if names.plain(c) in AXES]
    axes = axes or [c for c in numeric if not names.is_key(c) and names.plain(c) not in names.ID]
    others = [c for c in table.frame.columns if c not in axes]
    named = [c for c in others if mostly_known(table.frame[c], known)]
    id_name = next(iter(named[::-1] + [c for c in others if c in frame.columns]), None)
    points = signals_of_table(replace(table, frame=frame.select(axes))).values
    order = "a row a node, in order" if id_name is None else f"id {id_name!r}"
    notes = (table.read_note(f"{order}, coordinates {a_few(axes)}"), *table.notes)
    if id_name is None:
        return points, notes
    ids = id_column(table, id_name)
    if not ids.is_unique().all():
        raise InputError(f"{source}: these ids repeat: {a_few(ids.filter(ids.is_duplicated()))}.")
    positions = _positions(ids, str(source), data)
    placed = np.full((data.signals.n_nodes, len(axes)), np.nan)
    placed[positions[positions >= 0]] = points[positions >= 0]
    return placed, notes + _mismatches(positions, str(source), data)

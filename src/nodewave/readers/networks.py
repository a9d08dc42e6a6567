"""Take a graph in any form: a table, a matrix, a graph file, NetworkX or PyG."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nodewave.readers.edge_shapes import Listed, as_matrix, as_neighbor_lists, as_pairs
from nodewave.readers.edges import NO_EDGES, edges_of_matrix
from nodewave.readers.formats.arrays import of_arrays, of_pyg
from nodewave.readers.formats.networkx_graphs import of_networkx, read_graph_file
from nodewave.readers.formats.node_link import read_node_link
from nodewave.readers.formats.pajek import read_pajek
from nodewave.readers.formats.sif import read_sif
from nodewave.readers.labels import SAVED_GRAPH
from nodewave.readers.network import Network, among
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import ARRAY_FILES, GRAPH_FILES, file_kind, opening
from nodewave.storage.archive import read_archive
from nodewave.tables.arrays import read_arrays
from nodewave.tables.delimited import UnevenRows, read_rows
from nodewave.tables.header import UnclearHeader
from nodewave.tables.ids import given_ids
from nodewave.tables.read import is_table, is_text_file, read_table
from nodewave.tables.table import Reading, Table


def _open_saved(path: Path, reading: Reading) -> Network:
    saved = read_archive(path, "graph", mapped=True)
    return Network(
        NO_EDGES._replace(origin=str(path), ids=saved.graph.index, complete=True), saved=saved
    )


FORMATS: dict[str, Callable[[Path, Reading], Network | None]] = {
    **dict.fromkeys(GRAPH_FILES, read_graph_file),
    **dict.fromkeys((".json", ".cyjs"), read_node_link),
    **dict.fromkeys((".net", ".paj"), read_pajek),
    ".sif": read_sif,
    SAVED_GRAPH: _open_saved,
}


def read_network(
    source: Any,
    reading: Reading,
    ids: Any = None,
    listed: Listed = lambda: None,
    is_lenient: bool = False,
) -> Network:
    """``ids`` name the rows of a matrix, and those ``listed`` elsewhere help with a table.

    One of several lists ``is_lenient``: the columns that the options name may be another's.
    """
    if source is None:
        return Network(NO_EDGES)
    is_networkx, read = hasattr(source, "is_multigraph"), FORMATS.get(file_kind(source))
    if ids is not None and (is_networkx or read):
        raise InputError("This graph has ids of its own. Leave out ids=.")
    if read and (network := read(Path(source), reading)):
        return network
    if file_kind(source) in ARRAY_FILES:
        return of_arrays(read_arrays(source), reading, str(source), ids)
    if is_networkx:
        return of_networkx(source, reading, "the NetworkX graph")
    if hasattr(source, "to_heterogeneous"):
        return of_pyg(source, reading, ids)
    if not is_table(source):
        return Network(edges_of_matrix(source, ids, "The adjacency"))
    table = _edge_table(source, reading, listed)
    reading = reading.within(table) if is_lenient else reading
    if not reading.ends and (matrix := as_matrix(table, listed)):
        return Network(matrix)
    return Network(
        among(
            None if ids is None else given_ids(ids, len(ids)),
            as_pairs(table, reading, listed),
            reading,
        )
    )


def _edge_table(source: Any, reading: Reading, listed: Listed) -> Table:
    def by_rows() -> Table | None:
        if reading.ends or not is_text_file(source):
            return None
        with opening(source):
            rows = read_rows(Path(source), reading)
        return as_neighbor_lists(str(source), rows, listed, file_kind(source) == ".adjlist")

    if file_kind(source) == ".adjlist" and (table := by_rows()):
        return table
    try:
        table = read_table(source, reading, "edge")
    except (UnclearHeader, UnevenRows):
        return by_rows() or read_table(source, reading, "edge", listed())
    # The first of such rows may have passed for a header or a title.
    is_uneven = table.frame.width > 2 and table.frame[:, -1].has_nulls()
    return (is_uneven and table.frame[:1000, 0].is_unique().all() and by_rows()) or table

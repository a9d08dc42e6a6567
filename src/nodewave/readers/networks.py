"""Take a graph in any form: an edge list, a matrix, a graph file, NetworkX or PyG."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.relations import NEGATIVE
from nodewave.linalg.matrices import from_torch
from nodewave.readers.edges import NO_EDGES, Edges, edges_of_matrix, edges_of_table
from nodewave.readers.labels import SAVED_GRAPH, GraphWithLabels
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, GRAPH_FILES, file_kind, opening
from nodewave.storage.archive import read_archive
from nodewave.tables import names
from nodewave.tables.arrays import FEATURE_ARRAYS, first_of, one_of, read_arrays
from nodewave.tables.cells import as_text, series_of, text_of
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids
from nodewave.tables.read import as_frame, is_table, read_table
from nodewave.tables.table import Reading, Table

EDGE_ARRAYS = ("adj", "adjacency", "edges", "edge_index")
EDGE_COLUMNS = ("edge_weight", "edge_type")
LABEL_ARRAYS = ("labels", "y", "node_labels", "label")
DRAWING = ("viz", "graphics")  # attributes that say how to draw a node
GML_EXPONENT = r'"[^"]*"|#.*|(?<![\w.])(\d+)\.?(\d*)[eEdD]([-+]?\d+)\b'


class Network(NamedTuple):
    """Edges, and what came with them: columns (the first is ``id``) and features for each node."""

    edges: Edges
    table: Table | None = None
    features: Any = None
    saved: GraphWithLabels | None = None  # whose edges are merged already, and not listed

    def listed(self) -> Edges:
        """Return the edges one by one, also if they were saved."""
        if self.saved is None:
            return self.edges
        if events := self.saved.graph.events:
            signs = np.array([-1 if name.endswith(NEGATIVE) else 1 for name in events.types])
            weights = signs[events.codes] * (1.0 if events.weights is None else events.weights)
            types = [name.removesuffix(NEGATIVE) for name in events.types]
            ends: Any = {"sources": events.sources, "targets": events.targets}
            return self.edges._replace(**ends, weights=weights, types=types, codes=events.codes)
        once = sparse.triu(self.saved.graph.adjacency, format="coo")
        return self.edges._replace(sources=once.row, targets=once.col, weights=once.data)


def read_network(
    source: Any, reading: Reading, ids: Any = None, known_ids: Any = None, is_lenient: bool = False
) -> Network:
    """``ids`` name the rows of a matrix; ``known_ids`` help to tell a header from data.

    One of several lists ``is_lenient``: the columns that the options name may be another's.
    """
    if source is None:
        return Network(NO_EDGES)
    is_networkx = hasattr(source, "is_multigraph")
    if ids is not None and (is_networkx or file_kind(source) in (SAVED_GRAPH, *GRAPH_FILES)):
        raise InputError("This graph has ids of its own. Leave out ids=.")
    if file_kind(source) == SAVED_GRAPH:
        saved = read_archive(source, "graph", mapped=True)
        edges = NO_EDGES._replace(origin=str(source), ids=saved.graph.index, complete=True)
        return Network(edges, saved=saved)
    if file_kind(source) in GRAPH_FILES:
        return _of_networkx(_read_graph_file(Path(source), reading), reading, str(source))
    if file_kind(source) in ARRAY_FILES:
        return _of_arrays(read_arrays(source), reading, str(source), ids)
    if is_networkx:
        return _of_networkx(source, reading, "the NetworkX graph")
    if hasattr(source, "to_heterogeneous"):
        return _of_pyg(source, reading, ids)
    if not is_table(source):
        return Network(edges_of_matrix(source, ids, "The adjacency"))
    table = read_table(source, reading, "edge", known_ids)
    reading = reading.within(table) if is_lenient else reading
    listed = None if ids is None else given_ids(ids, len(ids))
    return Network(_as_adjacency(table) or _among(listed, table, reading))


def _among(ids: pl.Series | None, table: Table, reading: Reading) -> Edges:
    """Read an edge list whose ends must be among the ``ids``, if there are any."""
    edges = edges_of_table(table, reading, ids)
    if ids is not None and len(edges.ids) > len(ids):
        raise InputError(
            f"{table.origin} has an edge at {a_few(edges.ids[len(ids) :])}, which is none of its "
            f"{len(ids):,} nodes. Edges name their ends by id, not by position."
        )
    return edges


def _as_adjacency(table: Table) -> Edges | None:
    """Read a table whose rows and columns are named alike, or both just numbered, as a matrix."""
    frame, n_nodes, ids = table.frame, table.frame.height, None
    if frame.width == n_nodes + 1 > 2 and as_text(frame.to_series()).to_list() == frame.columns[1:]:
        frame, ids = frame[:, 1:], frame.to_series()
    elif not (frame.width == n_nodes > 3 and frame.columns == list(map(str, range(n_nodes)))):
        return None
    return edges_of_matrix(frame.cast(pl.Float64, strict=False), ids, table.origin)


def _of_arrays(arrays: dict[str, Any], reading: Reading, origin: str, ids: Any) -> Network:
    links, features = one_of(arrays, EDGE_ARRAYS, origin), first_of(arrays, FEATURE_ARRAYS)
    wanted = LABEL_ARRAYS if reading.target is None else (str(reading.target),)
    columns = {name: np.squeeze(arrays[name]) for name in wanted if name in arrays}
    ids = arrays.get("ids") if ids is None else ids
    is_list = "edge_index" in arrays or "edges" in arrays
    if sparse.issparse(links) or (not is_list and links.shape == links.shape[::-1]):
        edges = edges_of_matrix(links, ids, origin)
    elif links.ndim != 2 or not {2, 3} & set(links.shape):
        raise InputError(f"{origin}: an array of shape {links.shape} is no list of edges.")
    else:
        ends = links if "edge_index" in arrays or links.shape[1] not in (2, 3) else links.T
        frame = pl.DataFrame({str(i + 1): np.asarray(column) for i, column in enumerate(ends)})
        more = {key[5:]: np.ravel(arrays[key]) for key in EDGE_COLUMNS if key in arrays}
        frame = frame.with_columns(**more)
        sizes = (np.shape(a)[0] for a in (ids, features, *columns.values()) if a is not None)
        n_nodes = arrays.get("num_nodes") or next(sizes, None)
        listed = None if n_nodes is None else given_ids(None, int(n_nodes))
        edges = _among(listed, Table(origin, frame, bool(more)), reading)
        edges = edges if listed is None else edges._replace(ids=given_ids(ids, len(listed)))
    if any(np.shape(cells) != (len(edges.ids),) for cells in columns.values()):
        raise InputError(f"{origin}: {', '.join(columns)} must hold one label for each node.")
    table = Table(origin, as_frame({"id": edges.ids, **columns}, "node")) if columns else None
    return Network(edges, table, features)


def _of_pyg(data: Any, reading: Reading, ids: Any) -> Network:
    tensors = {name: value for name, value in data.to_dict().items() if hasattr(value, "dense_dim")}
    arrays = {name: from_torch(value) for name, value in tensors.items()}
    if "adj_t" in arrays:
        arrays["adj"] = arrays.pop("adj_t")
    elif "edge_index" not in arrays:
        arrays["edge_index"] = np.empty((2, 0), dtype=int)
    return _of_arrays({**arrays, "num_nodes": data.num_nodes}, reading, "the PyG data", ids)


def _of_networkx(graph: Any, reading: Reading, origin: str) -> Network:
    name = (lambda node: node) if all(type(node) is int for node in graph) else text_of
    ids = given_ids([name(node) for node in graph], len(graph))
    links = list(graph.edges(data=True))
    sides = enumerate(names.ENDS[0])
    ends = [series_of([name(link[i]) for link in links], end).cast(ids.dtype) for i, end in sides]
    details = _attributes([link[2] for link in links], ("id", *names.ENDS[0]), {"weight": 1.0})
    table = Table(origin, pl.DataFrame(ends + details), decimal=reading.decimal)
    edges = edges_of_table(table, reading, ids)._replace(
        has_rows=False, directed=graph.is_directed()
    )
    details = _attributes([data for _, data in graph.nodes(data=True)], ("id", *DRAWING), {})
    return Network(edges, Table(origin, pl.DataFrame([ids, *details]), decimal=reading.decimal))


def _attributes(records: list[Any], skipped: Any, defaults: dict[str, Any]) -> list[pl.Series]:
    keys = dict.fromkeys(key for record in records for key in record if key not in skipped)
    return [series_of([r.get(key, defaults.get(key)) for r in records], str(key)) for key in keys]


def _read_graph_file(path: Path, reading: Reading) -> Any:
    try:
        import networkx as nx
    except ImportError as error:
        raise InputError(f"Reading {path} needs NetworkX: pip install networkx") from error
    with opening(path, nx.NetworkXException, SyntaxError, LookupError, TypeError):
        if file_kind(path) == ".graphml":
            return nx.read_graphml(path)
        if file_kind(path) == ".gexf":
            return nx.read_gexf(path)
        # NetworkX refuses repeated edges unless the file declares them.
        text = read_text(path, reading.encoding)
        if not re.search(r"\bmultigraph\s+1", text):
            text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
        # It also takes 2e-05 for the number 2 and an attribute named e-05.
        text = re.sub(GML_EXPONENT, lambda m: f"{m[1]}.{m[2] or 0}e{m[3]}" if m[1] else m[0], text)
        return nx.parse_gml(text, label=None)

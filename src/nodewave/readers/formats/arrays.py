"""Graphs in NumPy, MATLAB and Matrix Market files, and in PyG's ``Data``."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.linalg.matrices import from_torch
from nodewave.readers.edges import edges_of_matrix
from nodewave.readers.network import Network, among
from nodewave.runtime.errors import InputError
from nodewave.tables.arrays import EDGE_ARRAYS, FEATURE_ARRAYS, LABEL_ARRAYS, first_of, one_of
from nodewave.tables.ids import given_ids
from nodewave.tables.read import as_frame
from nodewave.tables.table import Reading, Table

EDGE_COLUMNS = ("edge_weight", "edge_type")


def of_arrays(arrays: dict[str, Any], reading: Reading, origin: str, ids: Any) -> Network:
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
        edges = among(listed, Table(origin, frame, bool(more)), reading)
        edges = edges if listed is None else edges._replace(ids=given_ids(ids, len(listed)))
    if any(np.shape(cells) != (len(edges.ids),) for cells in columns.values()):
        raise InputError(f"{origin}: {', '.join(columns)} must hold one label for each node.")
    table = Table(origin, as_frame({"id": edges.ids, **columns}, "node")) if columns else None
    return Network(edges, table, features)


def of_pyg(data: Any, reading: Reading, ids: Any) -> Network:
    tensors = {name: value for name, value in data.to_dict().items() if hasattr(value, "dense_dim")}
    arrays = {name: from_torch(value) for name, value in tensors.items()}
    if "adj_t" in arrays:
        arrays["adj"] = arrays.pop("adj_t")
    elif "edge_index" not in arrays:
        arrays["edge_index"] = np.empty((2, 0), dtype=int)
    return of_arrays({**arrays, "num_nodes": data.num_nodes}, reading, "the PyG data", ids)

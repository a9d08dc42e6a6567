"""A graph as one source gives it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.relations import NEGATIVE
from nodewave.readers.edge_tables import edges_of_table
from nodewave.readers.edges import Edges
from nodewave.readers.labels import GraphWithLabels
from nodewave.runtime.errors import InputError, a_few
from nodewave.tables.table import Reading, Table


class Network(NamedTuple):
    """Edges, and what came with them: columns (the first is ``id``) and features for each node."""

    edges: Edges
    table: Table | None = None
    features: Any = None
    saved: GraphWithLabels | None = None  # whose edges are merged already, and not listed
    aliases: pl.Series | None = None  # other names for the nodes, which tables may use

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


def among(ids: pl.Series | None, table: Table, reading: Reading) -> Edges:
    """Read an edge list whose ends must be among the ``ids``, if there are any."""
    edges = edges_of_table(table, reading, ids)
    if ids is not None and len(edges.ids) > len(ids):
        raise InputError(
            f"{table.origin} has an edge at {a_few(edges.ids[len(ids) :])}, which is none of its "
            f"{len(ids):,} nodes. Edges name their ends by id, not by position."
        )
    return edges

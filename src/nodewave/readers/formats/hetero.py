"""Turn PyG's ``HeteroData`` into edge lists and node tables."""

from typing import Any

import numpy as np
import polars as pl

from nodewave.linalg.matrices import dense, from_torch
from nodewave.runtime.errors import InputError


def tables_of_hetero(data: Any, has_labels: bool) -> tuple[dict[Any, Any], dict[str, Any]]:
    """Return the edges by (kind, type, kind), without mirrored ones, and the nodes by kind."""
    nodes, edges = {}, dict[Any, pl.DataFrame]()
    for kind, store in data.node_items():
        if store.num_nodes is None:
            raise InputError(
                f"The PyG data does not say how many nodes {kind!r} has: set num_nodes."
            )
        columns = {"id": pl.int_range(store.num_nodes, eager=True)}
        if "x" in store:
            columns["x"] = pl.Series(dense(from_torch(store.x)).astype(np.float32))
        if "y" in store and has_labels:
            columns["label"] = pl.Series(np.squeeze(from_torch(store.y)))
        nodes[kind] = pl.DataFrame(columns)
    relations = [relation for _, relation, _ in data.edge_types]
    for (one, relation, other), store in data.edge_items():
        frame = pl.DataFrame(dict(zip(("source", "target"), from_torch(store.edge_index))))
        if "edge_weight" in store:
            frame = frame.with_columns(weight=from_torch(store.edge_weight).ravel())
        earlier = (own for (a, _, b), own in edges.items() if (a, b) == (other, one))
        # Within one kind, two relations may well join the same nodes.
        may_mirror = one != other or not _mirrors(frame, frame) or relation.startswith("rev_")
        if not (may_mirror and any(_mirrors(frame, own) for own in earlier)):
            name = relation if relations.count(relation) == 1 else f"{one} {relation} {other}"
            edges[one, name, other] = frame
    return edges, nodes


def _mirrors(one: pl.DataFrame, other: pl.DataFrame) -> bool:
    turned = other.select(source="target", target="source").sort(pl.all())
    return one.select("source", "target").sort(pl.all()).equals(turned)

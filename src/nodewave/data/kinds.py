"""The kinds of node in a graph, such as papers and authors."""

from typing import NamedTuple

import numpy as np
import polars as pl

from nodewave.storage.state import stored
from nodewave.tables.cells import as_text

CHANCE = 1e-3  # that a kind has no label by accident, below which it is taken to have none


@stored("kinds", "names codes column ends has_integer_ids")
class Kinds(NamedTuple):
    """Where kinds have ids of their own, all but the first stand in the graph as ``kind:id``."""

    names: list[str]
    codes: np.ndarray  # by node
    column: str | None = None  # that named them, if no tables or ends did
    ends: dict[str, tuple[str, str]] | None = None  # by type of edge, if ids are the kinds' own
    has_integer_ids: bool = False  # whether the first kind came with those

    def with_labels(self, labelled: np.ndarray) -> np.ndarray:
        """Mark the kinds that have labels, or may lack them only by chance."""
        sizes, n_labels = self.sizes(), self.sizes(labelled)
        if self.ends is not None:
            return n_labels > 0
        n_others = sizes[n_labels > 0].sum()
        if n_others == len(labelled):  # nothing would be left to predict
            return sizes > 0
        return (n_labels > 0) | ((n_others / (n_others + sizes)) ** len(labelled) > CHANCE)

    def sizes(self, nodes: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.codes[nodes], minlength=len(self.names))

    def prefixed(self, ids: pl.Series, kind: str) -> pl.Series:
        """Return a kind's own ids as the graph has them."""
        if self.ends is None:
            return ids
        ids = as_text(ids)
        return ids if kind == self.names[0] else f"{kind}:" + ids.str.strip_prefix(f"{kind}:")

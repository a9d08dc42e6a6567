"""A graph with the labels that were read beside it, which is also what an ``.nwg`` file holds."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from nodewave.data.graph import BaseGraph
from nodewave.runtime import launch
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import PathLike
from nodewave.storage.archive import write_archive
from nodewave.storage.state import stored
from nodewave.tables.names import plain

SAVED_GRAPH = ".nwg"


@stored("saved_labels", "target positions values")
class LabelColumn(NamedTuple):
    name: str
    positions: np.ndarray
    values: pl.Series


@stored("saved_graph", "graph labels")
class GraphWithLabels(NamedTuple):
    graph: BaseGraph
    labels: LabelColumn | None

    def check_apart(self, origin: PathLike) -> None:
        encoders = self.graph.encoded.encoders if self.graph.encoded else ()
        name = self.labels.name if self.labels else "0"  # a number is only a column's place
        if not name.isdigit() and plain(name) in (plain(encoder.name) for encoder in encoders):
            raise InputError(f"{origin} has the target {name!r} as a feature. Add --ignore.")

    def save(self, path: PathLike) -> None:
        check_graph_name(path)
        self.check_apart(path)
        if launch.is_lead():
            write_archive(path, "graph", self)


def check_graph_name(path: PathLike) -> None:
    if Path(path).suffix.lower() != SAVED_GRAPH:
        raise InputError(f"{path}: a saved graph is known by its suffix. End it in {SAVED_GRAPH}.")

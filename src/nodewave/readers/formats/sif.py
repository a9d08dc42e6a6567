"""Cytoscape's SIF: a row is a node alone, or a node, a type and any number of neighbours."""

from pathlib import Path

import polars as pl

from nodewave.readers.edge_tables import edges_of_table
from nodewave.readers.network import Network
from nodewave.runtime.errors import InputError
from nodewave.runtime.files import opening
from nodewave.tables.delimited import read_rows
from nodewave.tables.table import Reading, Table


def read_sif(path: Path, reading: Reading) -> Network:
    with opening(path):
        rows = read_rows(path, reading, "\t ")
    if (is_pair := rows.list.len() == 2).any():
        raise InputError(
            f"{path}: the row {' '.join(rows.filter(is_pair)[0])!r} has two cells. In SIF, a row "
            "is a node, a type and its neighbours. For a plain edge list, end the name in .txt."
        )
    columns = {"source": rows.list.first(), "type": rows.list.get(1, null_on_oob=True)}
    frame = pl.DataFrame(columns | {"target": rows.list.slice(2)}).explode("target").drop_nulls()
    edges = edges_of_table(
        Table(str(path), frame), reading, rows.list.first().unique(maintain_order=True)
    )
    return Network(edges._replace(complete=False))

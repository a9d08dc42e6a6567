"""Read features in any form, and settle which node each row belongs to."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nodewave.features.encoding import Nodes
from nodewave.linalg.matrices import as_matrix
from nodewave.readers.edges import Edges
from nodewave.readers.nodes import find_id, nodes_of_table, row_numbers
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, file_kind, is_path, opening
from nodewave.tables import names
from nodewave.tables.arrays import FEATURE_ARRAYS, one_of, read_arrays
from nodewave.tables.cells import as_text, text_of
from nodewave.tables.column import Column
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids, id_column, mostly_known, positions_in
from nodewave.tables.read import is_table, read_table
from nodewave.tables.table import Reading, Table

BAG = "features"  # the column that sparse features become


def read_features(source: Any, edges: Edges, reading: Reading) -> Nodes:
    """Read a table, ``id,feature[,value]`` rows, a JSON object of lists, or a matrix.

    Rows with ids are joined by them. Rows without follow the graph's own order if it has one.
    """
    if file_kind(source) == ".json":
        return _nodes_of_json(Path(source), reading)
    if file_kind(source) in ARRAY_FILES:
        arrays = read_arrays(source)
        ids = None if file_kind(source) == ".mtx" else arrays.get("ids")
        part = nodes_of_matrix(one_of(arrays, FEATURE_ARRAYS, source), ids, str(source))
        return part if ids is not None else _by_row(part, edges)
    if not is_table(source):
        return _by_row(nodes_of_matrix(source, None, "The features"), edges)
    known = as_text(edges.ids) if len(edges.ids) else None
    table = read_table(source, reading, "feature", known)
    may_lack_ids = is_path(source) and reading.id is None and not _lists_entries(table, known)
    if may_lack_ids and row_numbers(table, known) is not None:
        return nodes_of_table(table, reading, known)
    id_name = find_id(table, reading, known)
    if not is_path(source) and not _holds_ids(table, id_name, reading, known):
        return _by_row(Nodes(table.origin, given_ids(None, table.frame.height), table), edges)
    rest = table.without(id_name).frame.columns
    plain, n_ids = set(map(names.plain, rest)), table.frame[id_name].n_unique()
    if plain.isdisjoint(names.FEATURE):
        is_long = len(rest) in (1, 2) and n_ids < 0.9 * table.frame.height
    else:
        is_long = plain <= {*names.FEATURE, *names.VALUE} or n_ids < table.frame.height
    if is_long:
        return _nodes_of_entries(table, id_name)
    return nodes_of_table(table, reading, known)


def nodes_of_matrix(data: Any, ids: Any, origin: str) -> Nodes:
    matrix = as_matrix(data if np.ndim(data) != 1 else np.reshape(data, (-1, 1)), origin)
    return Nodes(origin, given_ids(ids, matrix.shape[0]), None, matrix if matrix.shape[1] else None)


def _lists_entries(table: Table, known: pl.Series | None) -> bool:
    """Say whether a narrow table's first column names most of the nodes."""
    if known is None or table.frame.width not in (2, 3) or table.frame.dtypes[0].is_nested():
        return False
    named = positions_in(known, as_text(table.frame.to_series()).drop_nulls().unique())
    return bool(named.min(initial=0) >= 0 and 2 * len(named) > len(known))


def _holds_ids(table: Table, name: str, reading: Reading, known: pl.Series | None) -> bool:
    """Say whether a frame's best candidate is an id at all; it may just be the first feature."""
    if reading.id is not None or names.plain(name) in names.ID or known is None:
        return True
    cells = table.frame[name]
    if name == names.UNNAMED:
        return cells.dtype == pl.String or mostly_known(cells, known)
    if (names.is_key(name) or cells.dtype == pl.String) and mostly_known(cells, known):
        return True
    is_complete = len(cells) == len(known) > 5 and cells.is_unique().all()
    return is_complete and bool((positions_in(known, as_text(cells)) >= 0).all())


def _by_row(part: Nodes, edges: Edges) -> Nodes:
    """Give rows the graph's ids in order or, where it has no order, the row numbers as ids."""
    n_rows, numbers = len(part.ids), as_text(edges.ids).cast(pl.Int64, strict=False)
    if edges.complete:
        if n_rows != (n_nodes := len(edges.ids)):
            raise InputError(
                f"{part.origin}: {n_rows:,} rows, but the graph has {n_nodes:,} nodes."
            )
        if not edges.has_rows and numbers.sort().equals(part.ids) and not numbers.is_sorted():
            raise InputError(
                f"{part.origin}: is row 0 for node 0, or for the graph's first node, "
                f"{edges.ids[0]}? Give a frame with an id column."
            )
        return part._replace(ids=edges.ids)
    for first in (0, 1):
        if not numbers.has_nulls() and numbers.is_between(first, first + n_rows - 1).all():
            return part._replace(ids=part.ids + first)
    raise InputError(
        f"{part.origin}: its {n_rows:,} rows have no ids, and the graph's ids ({a_few(edges.ids)}) "
        "are not their numbers. Add an id column, or an array named ids."
    )


def _nodes_of_entries(table: Table, id_name: str) -> Nodes:
    rest = table.without(id_name)
    feature = rest.usual(names.FEATURE, "another name") or rest.frame.columns[0]
    value = rest.without(feature).frame.columns
    if len(value) > 1:
        value = [name for name in value if names.plain(name) in names.VALUE]
    entries = pl.DataFrame({"id": id_column(table, id_name), "value": 1.0})
    if value:
        column = Column(table.frame[value[0]], table)
        values = column.checked(column.numbers(), "Sparse features are id, feature, value.")
        entries = entries.with_columns(value=values)
    entries = entries.with_columns(feature=as_text(table.frame[feature]))
    bags = entries.group_by("id", maintain_order=True).agg(pl.struct("feature", "value").alias(BAG))
    notes = (table.read_note(f"id {id_name!r}, one sparse feature a row"), *table.notes)
    return Nodes(table.origin, bags["id"], Table(table.origin, bags.select(BAG)), notes=notes)


def _nodes_of_json(path: Path, reading: Reading) -> Nodes:
    with opening(path, RecursionError):
        pairs = json.loads(read_text(path, reading.encoding), object_pairs_hook=tuple)
    if not isinstance(pairs, tuple) or not all(isinstance(v, list | None) for _, v in pairs):
        raise InputError(f'{path} must be one JSON object of lists, such as {{"id": [3, 17]}}.')
    lists = [None if items is None else list(map(text_of, items)) for _, items in pairs]
    columns = {"id": [key for key, _ in pairs], BAG: lists}
    frame = pl.DataFrame(columns, schema={"id": pl.String, BAG: pl.List(pl.String)})
    return nodes_of_table(Table(str(path), frame), Reading())

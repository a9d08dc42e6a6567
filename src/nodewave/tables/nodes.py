"""What a table or a matrix says about nodes: their ids, their features and their labels."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.errors import InputError
from nodewave.notes import Note, note
from nodewave.tables import names
from nodewave.tables.arrays import ARRAY_FILES, FEATURE_ARRAYS, one_of, read_arrays
from nodewave.tables.cells import as_text, check_read, numbers, text_of
from nodewave.tables.delimited import read_text
from nodewave.tables.ids import given_ids, id_column
from nodewave.tables.labels import label_column
from nodewave.tables.matrices import Matrix, as_matrix
from nodewave.tables.read import file_kind, is_frame, is_path, opening, read_table
from nodewave.tables.table import Reading, Table

BAG = "features"  # the column that sparse features become
BAG_TYPE = pl.List(pl.Struct({"feature": pl.String, "value": pl.Float64}))


class Nodes(NamedTuple):
    """Distinct ids, and for each a row of ``table``, a row of ``matrix`` and a label, if any."""

    origin: str
    ids: pl.Series
    table: Table | None = None
    matrix: Matrix | None = None
    labels: pl.Series | None = None
    target: str | None = None
    notes: tuple[Note, ...] = ()


def nodes_of_table(table: Table, reading: Reading, *, target: str | None = None) -> Nodes:
    """Split a table into ids, labels (the column ``target``) and the rest."""
    id_name = find_id(table, reading, target)
    ids = id_column(table, id_name)
    labels, told = label_column(table, target, reading) if target is not None else (None, ())
    used = f"id {id_name!r}" + (f", target {target!r}" if target is not None else "")
    notes = (table.read_note(used), *table.notes, *told)
    rest = table.without(id_name, target)
    if ids.n_unique() < len(ids):
        first = ids.is_first_distinct()
        for cells in ([] if labels is None else [labels]) + rest.frame.get_columns():
            _check_repeats(table, ids, cells, "labels" if cells is labels else repr(cells.name))
        if labels is not None:
            both = pl.DataFrame({"id": ids, "label": labels})
            labels = both.select(pl.col("label").max().over("id")).to_series().filter(first)
        if rest.frame.width:
            filled = pl.all().fill_null(strategy="backward").over(pl.lit(ids))
            rest = replace(rest, frame=rest.frame.select(filled)).take(first)
        notes += note(
            "repeated_rows", len(ids) - int(first.sum()), "rows that repeat a node, merged"
        )
        ids = ids.filter(first)
    return Nodes(table.origin, ids, rest if rest.frame.width else None, None, labels, target, notes)


def find_id(table: Table, reading: Reading, target: str | None = None) -> str:
    """Return the id column: the one chosen, one with a usual name, or else the first."""
    if reading.id is not None and (table.has_header or str(reading.id).lstrip("-").isdigit()):
        if found := table.lookup(reading.id):
            return found
        if table.usual(names.ID[:-1], "--id") is None:  # files may name their ids differently
            return table.column(reading.id, "--id")
    table = table.without(target)
    if (found := table.usual(names.ID[:-1], "--id")) is not None:
        return found
    columns = table.frame.columns
    if not columns:
        raise InputError(f"{table.origin} has no id column. {table.choices()}")
    like_ids = [name for name in columns if name.casefold().endswith(("_id", " id", "-id"))]
    if like_ids and columns[0] not in like_ids and columns[0] != "":
        raise InputError(f"{table.origin}: which column is the id? {table.choices()} Add --id.")
    return like_ids[0] if like_ids and table.frame[like_ids[0]].is_unique().all() else columns[0]


def usual_target(table: Table, reading: Reading) -> str | None:
    """Return the column of labels: one with a usual name, or the only choice."""
    if (found := table.usual(names.LABEL, "--target")) is not None:
        return found
    frame = table.frame
    if frame.width == 2:
        return table.without(find_id(table, reading)).frame.columns[0]
    if not table.has_header and frame.width > 2:
        # Numbers and then one column of words, as in the classic citation data.
        values = frame.head(100).select(
            pl.nth(range(1, frame.width)).cast(pl.Float64, strict=False)
        )
        wordy = [cells.null_count() == len(cells) for cells in values]
        if wordy[-1] and sum(wordy) == 1:
            return frame.columns[-1]
    return None


def read_features(source: Any, reading: Reading, known_ids: pl.Series | None) -> Nodes:
    """Read a table, ``id,feature[,value]`` rows, a JSON object of lists, or a file of arrays."""
    if file_kind(source) in ARRAY_FILES:
        arrays = read_arrays(source)
        return nodes_of_matrix(
            one_of(arrays, FEATURE_ARRAYS, source), arrays.get("ids"), str(source)
        )
    if file_kind(source) == ".json":
        return _nodes_of_json(Path(source), reading)
    if not is_path(source) and not is_frame(source) and not isinstance(source, dict):
        return nodes_of_matrix(source, None, "The features")
    table = read_table(source, reading, "features", known_ids)
    id_name = find_id(table, reading)
    rest = table.without(id_name)
    if rest.frame.width in (1, 2) and (
        names.plain(rest.frame.columns[0]) in names.FEATURE
        or table.frame[id_name].n_unique() < 0.9 * table.frame.height
    ):
        return _nodes_of_entries(table, id_name, reading)
    return nodes_of_table(table, reading)


def nodes_of_matrix(data: Any, ids: Any, origin: str) -> Nodes:
    matrix = as_matrix(data if np.ndim(data) != 1 else np.reshape(data, (-1, 1)), origin)
    return Nodes(
        origin, given_ids(ids, matrix.shape[0]), matrix=matrix if matrix.shape[1] else None
    )


def _nodes_of_entries(table: Table, id_name: str, reading: Reading) -> Nodes:
    feature, *value = table.without(id_name).frame.columns
    values = (
        numbers(table, value[0], reading.decimal)
        if value
        else pl.repeat(1.0, table.frame.height, eager=True)
    )
    if value:
        check_read(table, value[0], values, "number", "Sparse features are id, feature, value.")
    entries = pl.DataFrame(
        {"id": id_column(table, id_name), "feature": as_text(table.frame[feature]), "value": values}
    )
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


def _check_repeats(table: Table, ids: pl.Series, cells: pl.Series, what: str) -> None:
    rows = pl.DataFrame({"id": ids, "cell": cells}).with_row_index().drop_nulls()
    clash = rows.unique(["id", "cell"], keep="first", maintain_order=True).filter(
        pl.len().over("id") > 1
    )
    if clash.height:
        (one, node, a), (other, _, b) = clash.filter(pl.col("id") == clash["id"][0]).head(2).rows()
        raise InputError(
            f"{table.origin}: the id {node!r} has different {what} in row {table.row(one)} ({a!r}) "
            f"and row {table.row(other)} ({b!r}). Keep one row a node, or choose the ids with --id."
        )

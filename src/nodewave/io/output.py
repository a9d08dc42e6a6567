"""Write predictions as CSV, TSV or Parquet."""

import gzip
from pathlib import Path

import polars as pl

from nodewave.errors import InputError
from nodewave.files import PathLike, whole_file
from nodewave.notes import Note, note
from nodewave.tables.formulas import FORMULA, guard
from nodewave.tables.read import file_kind

SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}


def check_format(path: PathLike | None) -> None:
    if (
        path is not None
        and file_kind(path) not in SEPARATORS
        and Path(path).suffix.lower() != ".parquet"
    ):
        raise InputError(f"{path}: tables are written as .csv, .tsv (either with .gz) or .parquet.")


def write_table(table: pl.DataFrame, path: PathLike) -> tuple[Note, ...]:
    """Write a table whole or not at all, in the format that its suffix names."""
    check_format(path)
    with whole_file(path) as draft:
        if file_kind(path) == ".parquet":
            table.write_parquet(draft)
            return ()
        text, notes = as_csv(table, SEPARATORS[file_kind(path)])
        is_packed = Path(path).suffix.lower() == ".gz"
        draft.write_bytes(gzip.compress(text, compresslevel=6, mtime=0) if is_packed else text)
    return notes


def as_csv(table: pl.DataFrame, separator: str = ",") -> tuple[bytes, tuple[Note, ...]]:
    """Return the table as text in which no cell would run as a spreadsheet formula."""
    words = pl.col(pl.String)
    count = sum(int(cells.sum()) for cells in table.select(words.str.contains(FORMULA)))
    safe = table.with_columns(guard(words), pl.col("^confidence$|^p_.*$").round(6))
    told = note("guarded_cells", count, "cells given a leading ' so that no spreadsheet runs them")
    return safe.write_csv(separator=separator).encode(), told

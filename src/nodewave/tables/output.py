"""Write predictions as CSV, TSV or Parquet."""

import gzip
from pathlib import Path

import polars as pl

from nodewave.runtime.errors import InputError
from nodewave.runtime.files import PathLike, file_kind, whole_file
from nodewave.runtime.notes import Notes, note

SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
# Apostrophes already in front count too, so that taking one off always gives the text back.
FORMULA = r"^'*\s*(=|[-+@](?s:.)*([(|!]|://))"


def check_format(path: PathLike) -> None:
    if file_kind(path) not in SEPARATORS and Path(path).suffix.lower() != ".parquet":
        raise InputError(f"{path}: tables are written as .csv, .tsv (either with .gz) or .parquet.")


def write_table(table: pl.DataFrame, path: PathLike) -> Notes:
    """Write a table whole or not at all, in the format that its suffix names."""
    with whole_file(path) as draft:
        if file_kind(path) == ".parquet":
            table.write_parquet(draft)
            return ()
        text, notes = as_csv(table, SEPARATORS[file_kind(path)])
        is_packed = Path(path).suffix.lower() == ".gz"
        draft.write_bytes(gzip.compress(text, compresslevel=6, mtime=0) if is_packed else text)
    return notes


def as_csv(table: pl.DataFrame, separator: str = ",") -> tuple[bytes, Notes]:
    """Return the table as text in which no cell would run as a spreadsheet formula."""
    words = pl.col(pl.String)
    count = sum(int(cells.sum()) for cells in table.select(words.str.contains(FORMULA)))
    guarded = pl.when(words.str.contains(FORMULA)).then("'" + words).otherwise(words).name.keep()
    safe = table.with_columns(guarded, pl.col("^confidence$|^p_.*$").round(6))
    text = "cells given a leading ' so that no spreadsheet runs them"
    return safe.write_csv(separator=separator).encode(), note("guarded_cells", count, text)


def unguard(cells: pl.Expr) -> pl.Expr:
    """Take off the apostrophes that `as_csv` puts on."""
    guarded = cells.str.starts_with("'") & cells.str.contains(FORMULA)
    return pl.when(guarded).then(cells.str.slice(1)).otherwise(cells).name.keep()

"""Open a file of any tabular kind, or take a data frame, as one `Table`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import (
    ARRAY_FILES,
    WORKBOOKS,
    file_kind,
    file_of,
    is_path,
    opening,
)
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.delimited import read_cells, trim
from nodewave.tables.dialects import without_neo4j_names
from nodewave.tables.header import with_header
from nodewave.tables.margins import without_margins
from nodewave.tables.names import UNNAMED
from nodewave.tables.table import Reading, Table

TYPED: dict[str, Any] = dict.fromkeys((".parquet", ".pq"), partial(pl.read_parquet, glob=False))
TYPED |= dict.fromkeys((".feather", ".arrow"), lambda path: pl.read_ipc(path.read_bytes()))


def is_text_file(source: Any) -> bool:
    return is_path(source) and file_kind(source) not in (*TYPED, *WORKBOOKS)


def is_frame(source: Any) -> bool:
    return hasattr(source, "columns") or isinstance(source, pl.LazyFrame)


def is_table(source: Any) -> bool:
    is_file = is_path(source) and file_kind(source) not in ARRAY_FILES
    return is_file or is_frame(source) or isinstance(source, Mapping)


def read_table(source: Any, reading: Reading, role: str, ids: Any = None, names: Any = ()) -> Table:
    """Read a path or a frame. Known ``ids`` and column ``names`` help to find the header."""
    if not is_path(source):
        return Table(f"the {role} table", as_frame(source, role), decimal=reading.decimal)
    with opening(source):
        if read := TYPED.get(file_kind(source)):
            return Table(str(source), read(Path(source)), decimal=reading.decimal)
        is_book = file_kind(source) in WORKBOOKS
        cells = read_sheet(source) if is_book else read_cells(Path(source), reading)
    table = cells if cells.has_header else with_header(cells, reading, ids, names)
    return without_neo4j_names(without_margins(table))


def as_frame(source: Any, role: str) -> pl.DataFrame:
    """Convert a pandas, Polars or Arrow frame, or a mapping of columns."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if hasattr(source, "iloc"):
        return _from_pandas(source)
    try:
        if isinstance(source, Mapping):
            if all(np.isscalar(value) or value is None for value in source.values()):
                source = {"id": source.keys(), "label": source.values()}
            return pl.DataFrame([series_of(cells, str(name)) for name, cells in source.items()])
        if hasattr(source, "__arrow_c_stream__"):
            return pl.DataFrame(source)
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The {role} table has no columns of one length: {error}") from error
    raise InputError(f"The {role} table must be a path or a frame, not {type(source).__name__}.")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Convert column by column, which needs no PyArrow. An index that says anything comes first."""
    index, is_series = frame.index, frame.ndim == 1
    items = [(frame.name or "label", frame)] if is_series else list(frame.items())
    if is_series or index.names != [None] or not np.array_equal(index, range(len(index))):
        levels = {name or UNNAMED: index.get_level_values(i) for i, name in enumerate(index.names)}
        taken = {name for name, _ in items}
        items = [level for level in levels.items() if level[0] not in taken] + items
    if len({str(name) for name, _ in items}) < len(items):
        raise InputError(f"The frame repeats a column name: {a_few(dict(items), 20)}. Rename one.")
    columns = {str(name): series_of(cells) for name, cells in items}
    for name in (str(name) for name, cells in items if cells.dtype == "category"):
        columns[name] = as_text(columns[name]).cast(pl.Categorical)
    return pl.DataFrame(columns)


def read_sheet(source: Any) -> Table:
    """Read the sheet that is named, or the only one that is filled."""
    path = file_of(source)
    chosen = str(source).rpartition("#")[2] if path != Path(source) else None
    with opening(path, fastexcel.FastExcelError):
        book = fastexcel.read_excel(path.read_bytes())
        if chosen is not None and chosen not in book.sheet_names:
            raise InputError(f"{path} has no sheet {chosen!r}. It has {a_few(book.sheet_names)}.")
        sheets = {name: _cells(book, name) for name in ([chosen] if chosen else book.sheet_names)}
    filled = [name for name, frame in sheets.items() if not frame.is_empty()]
    if not filled:
        raise InputError(f"{source} has no rows.")
    if len(filled) > 1:
        raise InputError(f"{path} has the sheets {a_few(filled)}. Name one: '{path}#{filled[0]}'.")
    frame, notes = trim(sheets[filled[0]], path.name)
    return Table(str(source), frame, False, range(1, frame.height + 1), notes)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Read as text, which rounds numbers to nine decimals, and put back the digits so lost."""
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    floats = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = {}
    for number, (text, exact) in enumerate(zip(texts, floats), 1):
        is_rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns[str(number)] = exact.cast(pl.String).zip_with(is_rounded, text)
    return pl.DataFrame(columns)

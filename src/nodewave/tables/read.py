"""Open a file of any tabular kind, or take a data frame, as one `Table`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, WORKBOOKS, file_kind, is_path, opening
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.delimited import read_cells
from nodewave.tables.header import with_header
from nodewave.tables.names import UNNAMED
from nodewave.tables.sheets import read_sheet
from nodewave.tables.table import Reading, Table


def is_frame(source: Any) -> bool:
    return hasattr(source, "columns") or isinstance(source, pl.LazyFrame)


def is_table(source: Any) -> bool:
    is_file = is_path(source) and file_kind(source) not in ARRAY_FILES
    return is_file or is_frame(source) or isinstance(source, Mapping)


def read_table(
    source: Any,
    reading: Reading,
    role: str,
    known_ids: pl.Series | None = None,
    names: Sequence[str] = (),
) -> Table:
    """Read a path or a frame. ``known_ids`` and column ``names`` help to find the header."""
    if not is_path(source):
        return Table(f"the {role} table", as_frame(source, role))
    with opening(source):
        if file_kind(source) in (".parquet", ".pq"):
            return Table(str(source), pl.read_parquet(Path(source), glob=False))
        is_book = file_kind(source) in WORKBOOKS
        cells = read_sheet(source) if is_book else read_cells(Path(source), reading)
    return with_header(cells, reading, known_ids, names)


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

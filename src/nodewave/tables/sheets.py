"""Read a sheet of a workbook as text cells."""

from pathlib import Path

import fastexcel
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import PathLike, file_of, opening
from nodewave.tables.delimited import trim
from nodewave.tables.table import Table


def read_sheet(source: PathLike) -> Table:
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

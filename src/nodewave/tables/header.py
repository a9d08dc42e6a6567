"""Find the header of a table of text cells, and ask where the file does not show it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import note
from nodewave.tables.cells import MISSING, NUMBER, present
from nodewave.tables.delimited import UnevenRows
from nodewave.tables.dialects import NEO4J
from nodewave.tables.names import HEADER_WORDS, UNNAMED, plain
from nodewave.tables.table import Reading, Table

MOST_TITLE_ROWS = 12
COLUMNS_ASKED = 8  # from each end of a wide table


class UnclearHeader(InputError):
    """The first row could be a header or data. Ids from another file may settle it."""


def with_header(cells: Table, reading: Reading, known_ids: Any, expected: Sequence[str]) -> Table:
    """Drop empty rows and titles, and name the columns."""
    if cells.frame.width and cells.frame.to_series().has_nulls():
        is_filled = cells.frame.select(pl.any_horizontal(pl.all().is_not_null()))
        cells = cells.take(is_filled.to_series())
    if cells.frame.is_empty():
        raise InputError(f"{cells.origin} has no rows.")
    cells = _with_row_names(cells)
    words = HEADER_WORDS | reading.names() | {plain(n) for n in expected if not NUMBER.fullmatch(n)}
    options = (True, reading.header), (False, reading.no_header)
    own = Path(cells.origin).resolve()
    forced = next((has for has, paths in options for p in paths if Path(p).resolve() == own), None)
    start = 0 if forced is False else _title_rows(cells.frame, words)
    has_header = _is_header(cells.frame[start:], words, known_ids) if forced is None else forced
    if has_header is None:
        raise UnclearHeader(
            f"{cells.place(start)} ({a_few(filter(None, cells.frame.row(start)))}) could be a "
            f"header or data. Add --header {cells.origin} or --no-header {cells.origin}."
        )
    if not has_header:
        start = _marked_rows(cells.frame)
    names = cells.frame.row(start) if has_header else cells.frame.columns
    body = start + has_header
    notes = cells.notes + note("title_rows", start, f"title rows of {own.name}, skipped")
    table = Table(cells.origin, cells.frame[body:], has_header, cells.rows[body:], notes)
    return _named(replace(table, decimal=reading.decimal), list(names))


def _with_row_names(cells: Table) -> Table:
    """Move a header that is one cell short, as R writes it, over the columns that it names."""
    (*names, last), body = cells.frame.row(0), cells.frame[1:200]
    if last or not all(names) or len(names) < 2 or body.is_empty() or body[:, -1].has_nulls():
        return cells
    rows = body.to_series()
    is_matrix = rows.equals(pl.Series(names[: len(rows)]))
    is_data = any(
        NUMBER.fullmatch(n) or any(n in cells for cells in body[:, :3]) for n in names[:3]
    )
    if not rows.is_unique().all() or (is_data and not is_matrix):
        return cells
    header = pl.DataFrame([[None, *names]], cells.frame.schema, orient="row")
    return replace(cells, frame=header.vstack(cells.frame[1:]))


def _filled(frame: pl.DataFrame) -> list[list[str]]:
    return [[cell for cell in row if cell] for row in frame.head(2 * MOST_TITLE_ROWS).rows()]


def _marked_rows(frame: pl.DataFrame) -> int:
    """Count the top rows that start with a comment mark and look unlike the data."""
    *rows, last = _filled(frame)
    for index, row in enumerate(rows):
        is_unlike = len(row) != len(last) or NUMBER.fullmatch(last[0])
        if not (row[0][0] in "#%" and is_unlike):
            return index
    return len(rows)


def _title_rows(frame: pl.DataFrame, words: frozenset[str]) -> int:
    """Count the rows above the best candidate for a header."""
    rows = _filled(frame)
    width = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    for index, row in enumerate(rows[:MOST_TITLE_ROWS]):
        n_words = sum(plain(cell) in words for cell in row)
        if len(row) < width or not n_words:
            continue
        alike = [above for above in rows[:index] if len(above) == len(row)]
        below = {cell for later in rows[index:] for cell in later}
        if not alike or (n_words > 1 and len(alike) == 1 and below.isdisjoint(alike[0])):
            return index
    full = (i for i, row in enumerate(rows) if len(row) >= min(width, 2) and row[0][0] not in "#%")
    return index if (index := next(full, 0)) < MOST_TITLE_ROWS else 0


def _is_header(frame: pl.DataFrame, words: frozenset[str], ids: pl.Series | None) -> bool | None:
    """Weigh the signs for the first row; ``None`` where they disagree or there are none."""
    first, body = frame.row(0), frame[1:]
    n_words = sum(plain(cell) in words for cell in first if cell)
    if (
        n_words > 1
        or any(NEO4J.fullmatch(cell or "") for cell in first[:20])
        or (first[0] is None and all(first[1:]))
        or _counts_up(first, body)
        or _tops_a_matrix(first, body)
    ):
        return True
    asked = {index % len(first) for index in range(-COLUMNS_ASKED, COLUMNS_ASKED)}
    signs = {_sign(first[index], body, index) for index in asked}
    if ids is not None and first[0] in ids:
        signs.add("repeated")
    if n_words and "repeated" not in signs:
        return True
    for_header = n_words > 0 or "unlike" in signs
    for_data = "number" in signs or "repeated" in signs
    if for_header or for_data:
        return None if for_header and for_data else for_header
    # The first cell is no id, where others in its column are.
    return True if ids is not None and body.to_series().is_in(ids.implode()).any() else None


def _tops_a_matrix(first: tuple[str, ...], body: pl.DataFrame) -> bool:
    """Spot names above a square of numbers. They come again, as the names of its rows."""
    if len(first) < 4 or body.height != len(first) - 1:
        return False
    are_names = not any(NUMBER.fullmatch(cell or "0") for cell in first[1:])
    return are_names and all(NUMBER.fullmatch(cell or "0") for cell in body.row(0)[1:])


def _counts_up(first: tuple[str, ...], body: pl.DataFrame) -> bool:
    """Spot the names 0, 1, 2, … of pandas or V1, V2, … of R, unless they may be a row of data."""
    stem = (first[0] or "")[:-1]
    if (
        stem
        and first[2:]
        and any(first == tuple(f"{stem}{i + n}" for i in range(len(first))) for n in (0, 1))
    ):
        return not body.is_empty() and all(NUMBER.fullmatch(cell or "0") for cell in body.row(0))
    if first != tuple(map(str, range(len(first)))) or body.is_empty():
        return False
    numbers = body.head(100).select(pl.all().cast(pl.Float64, strict=False).count())
    return len(first) > 3 or 0 in numbers.row(0)


def _sign(cell: str | None, body: pl.DataFrame, index: int) -> str | None:
    """Say whether a first cell is a ``number``, ``repeated`` below, or ``unlike`` its column."""
    if cell is None or cell.casefold() in MISSING:
        return None
    if NUMBER.fullmatch(cell):
        return "number"
    # An id from one end of an edge may come again at the other.
    if any((cells == cell).any() for cells in (body[:, :2] if index < 2 else body[:, [index]])):
        return "repeated"
    digits = present(body.to_series(index).head(1000)).drop_nulls().str.contains(r"\d")
    return "unlike" if len(digits) and digits.all() and not any(map(str.isdigit, cell)) else None


def _named(table: Table, names: list[str | None]) -> Table:
    """Name the columns, drop the empty ones at the edges, and drop copies of the header."""
    frame, seen, renamed = table.frame, Counter[str](), {}
    last = max(index for index, name in enumerate(names) if name)
    for index, (cells, name) in enumerate(zip(frame, names)):
        empty = cells.null_count() == len(cells)
        if empty and (name is None or (not table.has_header and index > 1)):
            continue
        if index > last:
            raise UnevenRows(
                f"{table.place(cells.is_not_null().arg_max() or 0)} has more cells than the "
                "header. Put a cell that holds a separator in quotes, or name every column."
            )
        name = name or UNNAMED
        seen[name] += 1
        renamed[cells.name] = name if seen[name] == 1 else f"{name} ({seen[name]})"
    if table.has_header and last and names[0] and (frame.to_series() == names[0]).any():
        again = (frame.to_series() == names[0]) & (frame.to_series(last) == names[last])
        skipped = note("repeated_headers", int(again.sum()), "rows that repeat the header, skipped")
        table = replace(table.take(~again.fill_null(False)), notes=table.notes + skipped)
    frame = pl.DataFrame([table.frame[old].alias(new) for old, new in renamed.items()])
    return replace(table, frame=frame, all_columns=frame.columns)

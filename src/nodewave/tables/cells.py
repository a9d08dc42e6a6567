"""Read columns of cells as text, numbers or dates."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from nodewave.errors import InputError
from nodewave.tables.table import Table

UNLABELLED = ("", "?", "nan", "null", "n/a", "#n/a", "<na>")
MISSING = (*UNLABELLED, "na", "none", "unknown", "-", "–", "—", ".", "nat", "\\n")
NUMBER = re.compile(r"[-+]?[\d.,]*\d[.]?(e[-+]?\d+)?", re.IGNORECASE)
DECIMALS = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}
UNIT = r"^[-+]?[\d.,]*\d( ?[\p{L}°/²³]+)$"  # as in "50 kg", if all cells have the same
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d/%m/%Y"),
    *("%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y"),
    "%Y-%m",
)
TIME = r"[T ](\d{1,2}):(\d\d)(?::(\d\d))?(?:\.\d+)?\s*([AaPp][Mm])?\s*(?:Z|UTC|[-+]\d\d:?\d\d)?$"


def text_of(value: Any) -> str:
    """Return the text under which an id is known: 7, 7.0 and "7" are one id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def series_of(values: Iterable[Any], name: str = "") -> pl.Series:
    """Return any sequence as a series; values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if (
        hasattr(values, "__array__")
        and (kind := (array := np.asarray(values)).dtype.kind) in "biufMm"
    ):
        return pl.Series(name, array.astype(f"{kind}8[us]") if kind in "Mm" else array)
    items = values.tolist() if hasattr(values, "tolist") else list(values)
    try:
        if (series := pl.Series(name, items)).dtype != pl.Object:
            return series
    except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
        pass
    items = [
        None if is_absent(item) else getattr(item, "tolist", lambda i=item: i)() for item in items
    ]
    kinds = {type(item) for item in items} - {type(None)}
    if kinds <= {list, tuple, set}:
        return pl.Series(
            name, [item and [*map(text_of, item)] for item in items], pl.List(pl.String)
        )
    if kinds == {bool} or (kinds <= {int, float} and all(abs(item or 0) < 2**53 for item in items)):
        return pl.Series(name, items, strict=False)
    return pl.Series(name, [None if item is None else text_of(item) for item in items], pl.String)


def is_absent(value: Any) -> bool:
    """Say whether a Python value is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Turn floats that are all whole, as in a column with gaps, into integers."""
    if not cells.dtype.is_float():
        return cells
    cells = cells.fill_nan(None)
    return (
        cells.cast(pl.Int64) if ((cells == cells.round()) & (cells.abs() <= 2**53)).all() else cells
    )


def as_text(cells: pl.Series) -> pl.Series:
    """Return `text_of` every cell."""
    cells = whole_numbers(cells)
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype in (pl.Boolean, pl.Binary):
        return pl.Series(
            cells.name, [None if c is None else text_of(c) for c in cells.to_list()], pl.String
        )
    return cells.cast(pl.String)


def present(cells: pl.Series) -> pl.Series:
    """Return the cells with null in place of the usual marks for a missing value."""
    return cells.set(cells.str.to_lowercase().is_in(MISSING).fill_null(False), None)  # type: ignore[arg-type]


def numbers(table: Table, name: str, decimal: str | None, unit: str | None = None) -> pl.Series:
    """Read a column as floats, with null for a cell that is missing or no number."""
    cells = table.frame[name]
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null, pl.Duration):
        return cells.cast(pl.Float64)
    cells = as_text(cells)
    values = cells.cast(pl.Float64, strict=False)
    if values.null_count() == cells.null_count() and decimal != ",":
        return values
    cells = _bare(cells, unit_of(cells) if unit is None else unit)
    readings = {mark: _with_decimal(cells, mark) for mark in decimal or ".,"}
    best, *other = sorted(readings.values(), key=pl.Series.null_count)
    if other and other[0].null_count() == best.null_count() and (best != other[0]).any():
        index = (best != other[0]).arg_max() or 0
        raise InputError(
            f"{table.place(index)}: {cells[index]!r} in column {name!r} could be {best[index]:g} "
            f"or {other[0][index]:g}. Name the decimal mark with --decimal . or --decimal ,"
        )
    return best.fill_null(values) if decimal != "," else best


def unit_of(cells: pl.Series) -> str | None:
    """Return the unit that most cells of a text column end in, if they have just one."""
    if cells.dtype != pl.String:
        return None
    units = cells.str.extract(UNIT).drop_nulls()
    return units[0] if units.n_unique() == 1 and 2 * len(units) > cells.count() else None


def decimal_mark(cells: pl.Series) -> str | None:
    """Return the decimal mark, if a text column shows it."""
    if cells.dtype != pl.String:
        return None
    bare = _bare(cells, unit_of(cells))
    point, comma = (_with_decimal(bare, mark).count() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _bare(cells: pl.Series, unit: str | None) -> pl.Series:
    """Take off units, currencies and spaces between thousands, and spell signs plainly."""
    cells = (
        cells.str.strip_suffix(unit or "")
        .str.replace(r"(?i)^true$", "1")
        .str.replace(r"(?i)^false$", "0")
    )
    cells = cells.str.replace("−", "-", literal=True).str.replace(r"^\((.*\d)\)$", "-${1}")
    cells = cells.str.replace(r"^(-?)[$€£¥]\s*", "${1}").str.replace(r"\s*[%€]$", "")
    return cells.str.replace_all(r"[\s'’](\d{3})\b", "${1}")


def _with_decimal(cells: pl.Series, mark: str) -> pl.Series:
    bare = cells.str.replace_all(".,".replace(mark, ""), "", literal=True).str.replace(",", ".")
    values = bare.cast(pl.Float64, strict=False)
    return values.set(~cells.str.contains(DECIMALS[mark]).fill_null(True), None)  # type: ignore[arg-type]


def unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Mark the cells that hold something and yet gave no value."""
    return values.is_null() & present(as_text(cells)).is_not_null()


def check_read(table: Table, name: str, values: pl.Series, kind: str, way_out: str) -> None:
    if values.has_nulls() and (bad := unread(table.frame[name], values)).any():
        index = bad.arg_max() or 0
        raise InputError(
            f"{table.place(index)}: {table.frame[name][index]!r} in column {name!r} is not a "
            f"{kind} (such cells: {bad.sum():,}). {way_out}"
        )


def days(cells: pl.Series, pattern: str | None) -> pl.Series:
    """Read dates, with or without a time of day, as days since 1970."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("s") / 86_400
    cells = as_text(cells)
    dates = cells.str.replace(TIME, "").str.to_date(pattern or DATE_FORMATS[0], strict=False)
    dates = dates.set((dates.dt.year() < 1000).fill_null(False), None)  # type: ignore[arg-type]
    hour, minute, second, half = cells.str.extract_groups(TIME).struct.unnest()
    hours = hour.cast(pl.Float64)
    hours = (
        (hours % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Int8))
        .fill_null(hours)
        .fill_null(0)
    )
    seconds = 60 * minute.cast(pl.Float64).fill_null(0) + second.cast(pl.Float64).fill_null(0)
    return dates.cast(pl.Int32) + (3600 * hours + seconds) / 86_400


def date_format(table: Table, name: str) -> str | None:
    """Return the format in which nearly all of a text column reads as dates, if there is one."""
    cells = present(as_text(table.frame[name])).drop_nulls()
    if (
        not cells.head(20)
        .str.contains(r"^(\d{1,4}|[A-Za-z]+)[-/. ]\w+[-/., ]+\d\d|^\d{4}-\d\d$")
        .any()
    ):
        return None
    readings = {pattern: days(cells, pattern) for pattern in DATE_FORMATS}
    fewest = min(values.null_count() for values in readings.values())
    if fewest > 0.1 * len(cells):
        return None
    best, *others = (p for p, values in readings.items() if values.null_count() == fewest)
    for other in others:
        if other[-1] == best[-1] and (differ := readings[best] != readings[other]).any():
            raise InputError(
                f"{table.origin}: {cells[differ.arg_max() or 0]!r} in column {name!r} could have "
                f"the day or the month first. Add --kind '{name}={best}' or --kind "
                f"'{name}={other}'."
            )
    return best

"""One column of a table, read as numbers or dates."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from nodewave.runtime.errors import InputError
from nodewave.tables.cells import as_text, blanked, present
from nodewave.tables.table import Table

DECIMALS = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}
UNIT = r"^[-+]?[\d.,]*\d( ?[\p{L}°/²³]+)$"  # as in "50 kg", if all cells have the same
DATE_LIKE = r"^(\d{1,4}|[A-Za-z]+)[-/. ]\w+[-/., ]+\d\d|^\d{4}-\d\d$"
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d/%m/%Y"),
    *("%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%d-%b-%Y", "%d %B %Y", "%B %d, %Y", "%Y-%m"),
)
TIME = r"[T ](\d{1,2}):(\d\d)(?::(\d\d))?(?:\.\d+)?\s*([AaPp][Mm])?\s*(?:Z|UTC|[-+]\d\d:?\d\d)?$"


@dataclass
class Column:
    """The cells, and the table that they stand in."""

    cells: pl.Series
    table: Table

    @property
    def is_numeric(self) -> bool:
        dtype = self.cells.dtype
        return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Duration)

    @cached_property
    def filled(self) -> pl.Series:
        """The cells that hold something, as text."""
        return present(as_text(self.cells)).drop_nulls()

    @cached_property
    def unit(self) -> str | None:
        """The unit that most cells end in."""
        if self.cells.dtype != pl.String:
            return None
        units = self.cells.str.extract(UNIT).drop_nulls()
        usual = units.mode().first()
        return str(usual) if usual and 2 * (units == usual).sum() > self.cells.count() else None

    def decimal_mark(self) -> str | None:
        """Return the decimal mark, if it was named or the cells show it."""
        if self.table.decimal or self.cells.dtype != pl.String:
            return self.table.decimal
        bare = _bare(self.cells, self.unit)
        point, comma = (_with_decimal(bare, mark).count() for mark in ".,")
        return None if point == comma else "." if point > comma else ","

    def numbers(self, decimal: str | None = None, unit: str | None = None) -> pl.Series:
        """Return floats, with null for a cell that is missing or no number."""
        if self.is_numeric:
            return self.cells.cast(pl.Float64)
        cells, decimal = as_text(self.cells), self.table.decimal or decimal
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count() and decimal != ",":
            return values
        cells = _bare(cells, self.unit if unit is None else unit)
        readings = (_with_decimal(cells, mark) for mark in decimal or ".,")
        best, *other = sorted(readings, key=pl.Series.null_count)
        if other and other[0].null_count() == best.null_count() and (best != other[0]).any():
            row = (best != other[0]).arg_max() or 0
            raise InputError(
                f"{self.cell(row)} could be {best[row]:g} or {other[0][row]:g}. Name the decimal "
                "mark with --decimal . or --decimal ,"
            )
        return best.fill_null(values) if decimal != "," else best

    @cached_property
    def date_format(self) -> str | None:
        """The format in which nearly all of the text reads as dates, if there is one."""
        if not self.filled.head(20).str.contains(DATE_LIKE).any():
            return None
        readings = {pattern: days(self.filled, pattern) for pattern in DATE_FORMATS}
        fewest = min(values.null_count() for values in readings.values())
        if fewest > 0.1 * len(self.filled):
            return None
        best, *others = (p for p, values in readings.items() if values.null_count() == fewest)
        for other in others:
            if other[-1] == best[-1] and (differ := readings[best] != readings[other]).any():
                name, cell = self.cells.name, self.filled.filter(differ)[0]
                raise InputError(
                    f"{self.table.origin}: {cell!r} in column {name!r} could have the day or the "
                    f"month first. Add --kind '{name}={best}' or --kind '{name}={other}'."
                )
        return best

    def unread(self, values: pl.Series) -> pl.Series:
        """Mark the cells that hold something and yet gave no value."""
        return values.is_null() & present(as_text(self.cells)).is_not_null()

    def checked(self, values: pl.Series, way_out: str, kind: str = "number") -> pl.Series:
        """Return values that were read from the cells, if every cell gave one."""
        if values.has_nulls() and (bad := self.unread(values)).any():
            first = self.cell(bad.arg_max() or 0)
            raise InputError(f"{first} is not a {kind} (such cells: {bad.sum():,}). {way_out}")
        return values

    def cell(self, row: int) -> str:
        (value,) = self.cells[row : row + 1].to_list()
        return f"{self.table.place(row)}: {value!r} in column {self.cells.name!r}"


def days(cells: pl.Series, pattern: str | None) -> pl.Series:
    """Read dates, with or without a time of day, as days since 1970."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("s") / 86_400
    cells = as_text(cells)
    dates = cells.str.replace(TIME, "").str.to_date(pattern or DATE_FORMATS[0], strict=False)
    whole = blanked(dates, dates.dt.year() < 1000).cast(pl.Int32)
    return whole + _seconds(cells, TIME).fill_null(0) / 86_400


def hours(cells: pl.Series) -> pl.Series:
    """Read times of day."""
    return (
        _seconds(cells, TIME.replace("[T ]", "^(?:1899-12-3[01] )?")) / 3600
    )  # Excel adds that day


def _seconds(cells: pl.Series, pattern: str) -> pl.Series:
    *clock, half = cells.str.extract_groups(pattern).struct.unnest()
    whole, minutes, seconds = (part.cast(pl.Float64) for part in clock)
    whole = (whole % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Int8)).fill_null(whole)
    return 3600 * whole + 60 * minutes + seconds.fill_null(0)


def _bare(cells: pl.Series, unit: str | None) -> pl.Series:
    """Take off units, currencies and spaces between thousands, and spell signs plainly."""
    cells = cells.str.strip_suffix(unit or "").str.replace("−", "-", literal=True)
    cells = cells.str.replace(r"(?i)^true$", "1").str.replace(r"(?i)^false$", "0")
    cells = cells.str.replace(r"^\((.*\d)\)$", "-${1}").str.replace(r"^(-?)[$€£¥]\s*", "${1}")
    return cells.str.replace(r"\s*[%€]$", "").str.replace_all(r"[\s'’](\d{3})\b", "${1}")


def _with_decimal(cells: pl.Series, mark: str) -> pl.Series:
    bare = cells.str.replace_all(".,".replace(mark, ""), "", literal=True).str.replace(",", ".")
    return blanked(bare.cast(pl.Float64, strict=False), ~cells.str.contains(DECIMALS[mark]))

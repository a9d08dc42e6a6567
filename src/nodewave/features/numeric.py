"""Columns that are numbers already, or stand for one: numbers, dates and whole matrices."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from nodewave.features.encoder import Encoder, is_text
from nodewave.linalg.matrices import Matrix
from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored
from nodewave.tables.cells import as_text
from nodewave.tables.column import UNIT, Column, days, hours

CODE = r"^0\d+$"  # such as a postal code
ADVICE = "Correct it or, when training, add --kind '{0}=category' or --ignore '{0}'."


@stored("number_column", "name decimal unit")
@dataclass
class Number(Encoder):
    kind = "number"
    decimal: str | None
    unit: str | None

    @classmethod
    def claims(cls, column: Column) -> bool:
        if not is_text(column):
            return column.is_numeric
        filled = column.filled
        if filled.str.contains(CODE).any() and filled.str.contains(r"^\d+$").all():
            return False
        if filled.str.contains(UNIT).all() and filled.n_unique() > 20:
            return True  # so that mixed units are refused
        head = filled.head(1000)
        if 2 * head.str.contains(r"\d").sum() < len(head):
            return False
        if 2 * filled.str.contains(r"^\p{L}").sum() > len(filled) > 1000:  # such as w12
            return False
        # A few words among numbers are mistakes, and so are more among mostly distinct ones.
        values = column.numbers()
        stray = column.unread(values).sum() / max(len(filled), 1)
        return stray <= 0.1 or (stray < 0.5 and values.n_unique() > values.count() / 2 > 10)

    @classmethod
    def fit(cls, column: Column) -> Self:
        return cls(column.cells.name, column.decimal_mark(), column.unit)

    def encode(self, column: Column) -> Matrix:
        values = column.cells
        if values.dtype != pl.Float32:
            values = column.numbers(self.decimal, self.unit or "")
            if values.null_count() > column.cells.null_count():
                stray = as_text(column.cells).filter(column.unread(values))
                has_other_unit = self.unit and stray.str.contains(UNIT).any()
                if has_other_unit or len(stray) > max(values.count(), 1) / 2 or not values.count():
                    column.checked(values, ADVICE.format(values.name))
        return values.to_numpy()[:, None]

    def notes(self, column: Column) -> Notes:
        if column.cells.dtype != pl.String:
            return ()
        stray = column.cells.filter(column.unread(column.numbers(self.decimal, self.unit or "")))
        examples = a_few(stray.unique(maintain_order=True))
        text = f"cells of {self.name!r} that are no numbers ({examples}), taken as empty"
        return note("stray_cells", len(stray), text)


@stored("time_column", "name")
class Clock(Encoder):
    """A time of day, in hours."""

    kind = "time"

    @classmethod
    def claims(cls, column: Column) -> bool:
        if not is_text(column) or not column.filled.head(5).str.contains(":").any():
            return column.cells.dtype == pl.Time
        return bool(hours(column.filled).is_between(0, 24).sum() >= 0.9 * len(column.filled))

    def encode(self, column: Column) -> Matrix:
        values = hours(as_text(column.cells))
        return column.checked(values, ADVICE.format(self.name), "time").to_numpy()[:, None]


@stored("date_column", "name date_format")
@dataclass
class Date(Encoder):
    kind = "date"
    format: str | None

    @classmethod
    def claims(cls, column: Column) -> bool:
        is_typed = column.cells.dtype in (pl.Date, pl.Datetime)
        return is_typed or (is_text(column) and column.date_format is not None)

    @classmethod
    def fit(cls, column: Column) -> Self:
        return cls(column.cells.name, column.date_format)

    def encode(self, column: Column) -> Matrix:
        values = days(column.cells, self.format)
        if not values.count():  # a later file may write its dates in another way
            values = days(column.cells, column.date_format)
        return column.checked(values, ADVICE.format(column.cells.name), "date").to_numpy()[:, None]


@stored("matrix_column", "name width")
@dataclass
class WholeMatrix(Encoder):
    """Features that came as a matrix. They have no name, and need no encoding."""

    kind = "matrix"
    n_columns: int

    @classmethod
    def claims(cls, column: Column) -> bool:
        return False

    def encode(self, column: Any) -> Matrix:
        return column

    def feature_names(self) -> list[str]:
        return list(map(str, range(self.n_columns)))

"""What a kind of feature column must say and do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import polars as pl

from nodewave.linalg.matrices import Matrix
from nodewave.runtime.notes import Notes
from nodewave.tables.column import Column


@dataclass
class Encoder(ABC):
    """Turns the column ``name`` into numbers. A new kind is a subclass in `encoding.KINDS`."""

    kind: ClassVar[str]  # as --kind and the notes call it
    name: str

    @classmethod
    @abstractmethod
    def claims(cls, column: Column) -> bool:
        """Say whether a column that no earlier kind has claimed is of this one."""

    @classmethod
    def fit(cls, column: Column) -> Self:
        return cls(column.cells.name)

    @abstractmethod
    def encode(self, column: Column) -> Matrix:
        """Return (n_rows, width) numbers: NaN for a missing number, zeros for an unseen item."""

    def notes(self, column: Column) -> Notes:
        """Say what `encode` makes of odd cells."""
        return ()

    def feature_names(self) -> list[str]:
        return [self.name]

    @cached_property
    def width(self) -> int:
        return len(self.feature_names())


def is_text(column: Column) -> bool:
    """Say whether a column's type leaves its kind open."""
    return column.cells.dtype in (pl.String, pl.Binary)

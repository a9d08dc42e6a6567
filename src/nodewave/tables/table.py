"""One table, with what is needed to point a user at any of its cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import polars as pl

from nodewave.runtime.errors import InputError, a_few, check_choice
from nodewave.runtime.files import PathLike
from nodewave.runtime.notes import Note, Notes
from nodewave.tables.names import plain

Name = str | int  # of a column; a number counts from 1, or from the end if negative


@dataclass(frozen=True)
class Reading:
    """How to read tables where they leave a choice. Each field is a command-line option too."""

    id: Name | None = None
    target: Any = None  # a name or, for tags, several
    task: str | None = None
    tag_separator: str | None = None
    name: Name | None = None
    ends: Sequence[Name] | None = None
    weight: Name | None = None
    edge_type: Name | None = None
    directed: bool | None = None
    sides: str | None = None
    repeats: str = "max"
    ignore: Sequence[Name] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    unlabelled: str | int | None = None
    label_case: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: Sequence[PathLike] = ()
    no_header: Sequence[PathLike] = ()
    end_names: Sequence[str] = ()  # that were found in training, for the tables of later edges

    def __post_init__(self) -> None:
        check_choice("task", self.task, ("class", "number", "tags", "ask", None))
        check_choice("repeats", self.repeats, ("max", "sum"))
        check_choice("directed", self.directed, (None, True, False))
        check_choice("sides", self.sides, ("same", "separate", None))
        check_choice("label_case", self.label_case, ("merge", "keep", None))
        check_choice("decimal", self.decimal, (".", ",", None))
        for name in ("ignore", "header", "no_header"):
            if isinstance(value := getattr(self, name), str | int) or hasattr(value, "__fspath__"):
                object.__setattr__(self, name, (value,))
        if self.ends is not None and (isinstance(self.ends, str) or len(self.ends) != 2):
            raise InputError(f"ends (--ends A B) must name two columns, not {self.ends!r}.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        known = [option.name for option in fields(cls)]
        if unknown := options.keys() - known:
            raise InputError(
                f"There is no option {a_few(unknown)}. There are {a_few(known[:-1], 20)}."
            )
        return cls(**options)

    def within(self, table: "Table") -> Self:
        """Leave out the columns of edges that a table lacks."""
        named = {"ends": self.ends or (), "weight": [self.weight], "edge_type": [self.edge_type]}
        absent = (key for key in named if any(n and not table.lookup(n) for n in named[key]))
        return replace(self, **dict.fromkeys(absent))  # type: ignore[arg-type]

    def names(self) -> set[str]:
        """Return the column names that the options mention."""
        targets = self.target if isinstance(self.target, list | tuple) else [self.target]
        given = [self.id, *targets, self.name, self.weight, self.edge_type, *(self.ends or ())]
        given += [*self.ignore, *self.kinds]
        return {plain(name) for name in given if name and not plain(name).isdigit()}


@dataclass(frozen=True)
class Table:
    """A frame with its origin. Without a header, the columns are named "1", "2" and so on."""

    origin: str
    frame: pl.DataFrame
    has_header: bool = True
    rows: Any = None  # each row's number in the file
    notes: Notes = ()
    all_columns: Sequence[str] = ()  # as read, so that a number keeps its meaning
    decimal: str | None = None  # the mark, if the user named one
    kinds: tuple[str, ...] = ()  # of node in its id column or at its two ends, if the file says
    directed: bool | None = None
    listed: pl.Series | None = None  # the nodes that it names, also if they have no edge

    def __post_init__(self) -> None:
        if not self.all_columns:
            object.__setattr__(self, "all_columns", self.frame.columns)
        for name in self.all_columns:
            if name == "*" or (name.startswith("^") and name.endswith("$")):  # Polars' patterns
                raise InputError(f"{self.origin}: a column may not be named {name!r}. Rename it.")

    def place(self, index: int) -> str:
        return f"{self.origin}, row {self.row(index)}"

    def row(self, index: int) -> int:
        return int(index + 1 if self.rows is None else self.rows[int(index)])

    def lookup(self, name: Name | None) -> str | None:
        """Find a column by its exact name, its name in another case, or its number."""
        if name is None:
            return None
        if str(name) in self.frame.columns:
            return str(name)
        if str(name).removeprefix("-").isdecimal() and str(name) not in self.all_columns:
            number, columns = int(name), self.all_columns
            found = columns[number - (number > 0)] if 0 < abs(number) <= len(columns) else None
            return found if found in self.frame.columns else None
        return self.usual([plain(name)], "a name as it is written")

    def column(self, name: Name, option: str) -> str:
        if (found := self.lookup(name)) is None:
            raise InputError(f"{self.origin} has no column {name!r} for {option}. {self.choices()}")
        return found

    def usual(self, names: Collection[str], option: str) -> str | None:
        """Find the one column that has any of ``names``."""
        found = [column for column in self.frame.columns if plain(column) in names]
        if len(found) > 1:
            raise InputError(f"{self.origin}: {a_few(found)} all fit. Choose one with {option}.")
        return found[0] if found else None

    def choices(self) -> str:
        columns = self.frame.columns
        if not self.has_header:
            return f"It has no header, so its columns are 1 to {len(columns)} (-1 is the last)."
        shown = columns if len(columns) <= 20 else [*columns[:8], "…", *columns[-11:]]
        return f"Its columns are {a_few(shown, 20)}."

    def which_target(self) -> str:
        question = f"{self.origin}: which column holds the labels?"
        return f"{question} {self.choices()} Name it with --target."

    def read_note(self, used: str) -> Note:
        header = "with a header" if self.has_header else "no header"
        return Note("read", self.frame.height, f"rows of {self.origin} ({header}; {used})")

    def without(self, *columns: str | None) -> Self:
        return replace(self, frame=self.frame.drop(c for c in columns if c is not None))

    def take(self, keep: pl.Series) -> Self:
        """Keep the rows where ``keep`` is true."""
        if keep.all():
            return self
        rows = pl.Series(self.rows if self.rows is not None else range(1, len(keep) + 1))
        return replace(self, frame=self.frame.filter(keep), rows=rows.filter(keep))

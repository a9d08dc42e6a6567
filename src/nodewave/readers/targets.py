"""Tell from a column of labels which task it sets, and read it for that task."""

from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.notes import Note, Notes
from nodewave.tables.cells import as_text, present
from nodewave.tables.column import Column
from nodewave.tables.table import Reading, Table
from nodewave.targets.labels import is_continuous, label_column, several_in_one
from nodewave.targets.numbers import check_varies, number_cells
from nodewave.targets.tags import NO_TAGS, find_separator, split_tags

TAGS = "tags"  # what several 0/1 columns are called once they are one
MANY_NUMBERS, FEW_FRACTIONS = 20, 4


def target_column(table: Table, name: str, reading: Reading) -> tuple[pl.Series, str, Notes]:
    """Return the labels and their task. Tags stay text, in one spelling, with null for no label."""
    task, notes = reading.task, Notes()
    if task in (None, "ask") and (task := _guess(table, name, task == "ask")) != "class":
        why = (
            "fractions, so it is a number"
            if task == "number"
            else "several values, so they are tags"
        )
        notes = (Note("task", 0, f"{name!r} holds {why} to predict (--task changes that)"),)
    if task == "number":
        values = number_cells(table, name, reading.unlabelled)
        check_varies(
            values.drop_nulls().to_numpy() if values.count() > 1 else np.empty(0),
            f"{table.origin}, column {name!r}",
        )
        return values, task, notes
    if task == "tags":
        cells = table.frame[name].to_list()
        separator = reading.tag_separator or find_separator(cells) or ";"
        lists = (split_tags(cell, separator) for cell in cells)
        joined = [own if own is None else separator.join(sorted(own)) or NO_TAGS for own in lists]
        return pl.Series(name, joined, pl.String), task, notes
    classes, notes = label_column(table, name, reading)
    return classes, "class", notes


def _guess(table: Table, name: str, may_ask: bool) -> str:
    if (cells := table.frame[name]).dtype.is_nested():
        return "tags"
    filled = present(as_text(cells)).drop_nulls()
    distinct = filled.unique(maintain_order=True).head(20_000).to_list()
    if several_in_one(distinct):
        return "tags"
    numbers = filled.str.replace_all(r"[$€£%\s]", "").str.replace(r"^(-?\d+),(\d+)$", "${1}.${2}")
    values = numbers.str.replace_all(",", "").cast(pl.Float64, strict=False).drop_nulls()
    if len(values) <= 0.9 * len(filled) or len(values) < 3:
        return "class"
    kinds, _, _, sizes = np.unique_all(values.to_numpy())
    if (kinds[np.isfinite(kinds)] % 1).any():
        return (
            "number" if len(kinds) > FEW_FRACTIONS or is_continuous(kinds, len(values)) else "class"
        )
    # Codes count up from 0 or 1, and their sizes jump about.
    if may_ask and len(kinds) > MANY_NUMBERS:
        is_smooth = np.abs(np.diff(sizes)).mean() < 0.4 * np.abs(sizes - sizes.mean()).mean()
        if is_smooth or np.ptp(kinds) > 2 * len(kinds) or kinds[0] not in (-1, 0, 1):
            raise InputError(
                f"{table.origin}, column {name!r} has {len(kinds):,} whole numbers from "
                f"{kinds[0]:.0f} to "
                f"{kinds[-1]:.0f}. Add --task number if they measure something, or --task class if "
                "they are codes."
            )
    return "class"


def tag_columns(table: Table, reading: Reading) -> list[str]:
    """Return the columns that a list of targets, or a pattern such as ``tag_*``, names."""
    if isinstance(target := reading.target, list | tuple):
        found = [table.lookup(name) for name in target]
        return [table.column(name, "--target") for name in target] if any(found) else []
    if not isinstance(target, str) or "*" not in target or target in table.frame.columns:
        return []
    return [name for name in table.frame.columns if fnmatchcase(name, target)]


def with_tags(table: Table, columns: list[str]) -> Table:
    """Make one column of several 0/1 columns. A row in which all are empty is unlabelled."""
    marks = []
    for name in columns:
        cells = table.frame[name]
        words = as_text(cells).str.to_lowercase().replace({"yes": "1", "x": "1", "no": "0"})
        values = (
            (column := Column(words, table))
            .checked(column.numbers(), "Use 0 and 1.")
            .fill_nan(None)
        )
        if not (is_mark := values.is_in([0.0, 1.0])).all():
            raise InputError(
                f"{column.cell(is_mark.arg_min() or 0)} is neither 0 nor 1. Several targets "
                f"({a_few(columns)}) are tags; for numbers, predict one at a time."
            )
        marks.append(values.to_numpy())
    names = np.array(columns)
    lists = [
        None if np.isnan(row).all() else names[row == 1].tolist() for row in np.stack(marks, 1)
    ]
    return replace(
        table,
        frame=table.frame.drop(columns).with_columns(pl.Series(TAGS, lists, pl.List(pl.String))),
    )


def merged_tags(ids: pl.Series, cells: pl.Series, reading: Reading) -> pl.Series:
    """Give each row the tags of all rows with its id."""
    separator, found = (
        reading.tag_separator or find_separator(cells) or ";",
        dict[object, set[str]](),
    )
    for node, cell in zip(ids, cells):
        if (own := split_tags(cell, separator)) is not None:
            found.setdefault(node, set()).update(own)
    joined = {node: separator.join(sorted(own)) or NO_TAGS for node, own in found.items()}
    return pl.Series(cells.name, [joined.get(node) for node in ids], pl.String)

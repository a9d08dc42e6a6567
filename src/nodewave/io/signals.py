"""Read signals with their labels, groups and graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.errors import InputError, a_few
from nodewave.files import PathLike
from nodewave.notes import Note, note
from nodewave.tables.arrays import ARRAY_FILES, first_of, one_of, read_arrays
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.labels import label_column
from nodewave.tables.nodes import usual_target
from nodewave.tables.read import as_frame, file_kind, read_table
from nodewave.tables.signals import Signals, as_signals, signals_of_table
from nodewave.tables.table import Name, Reading, Table

SIGNAL_ARRAYS = ("X", "x", "signals")
NODE_NAMES = ("nodes", "channels", "columns")


class SignalFile(NamedTuple):
    """Signals, and for each one its label and group, as far as the file has them."""

    origin: str
    signals: Signals
    labels: pl.Series | None
    groups: pl.Series | None
    notes: tuple[Note, ...]


def read_signals(
    path: PathLike,
    reading: Reading,
    group: str | None = None,
    wanted: Sequence[str] | None = None,
    *,
    labelled: bool = True,
    strict: bool = True,
) -> SignalFile:
    """Read a table with a column a node, or arrays. Only ``wanted`` columns are read, if given.

    Unless ``strict``, the file may lack the columns that the options set aside.
    """
    signals = None
    if file_kind(path) in ARRAY_FILES:
        signals, table = _from_arrays(path)
    else:
        table = read_table(path, reading, "signal", names=wanted or ())

    def find(name: Name | None, option: str) -> str | None:
        return (
            None if name is None else table.column(name, option) if strict else table.lookup(name)
        )

    target = _target(table, reading) if labelled else None
    roles = {"target": target, "group": find(group, "--group"), "id": find(reading.id, "--id")}
    if signals is None:
        rest = table.without(
            *{*roles.values(), *(find(name, "--ignore") for name in reading.ignore)}
        )
        signals = signals_of_table(rest, reading.decimal, wanted if table.has_header else None)
        if not table.has_header:  # then only their order says which node a column is
            signals = signals._replace(columns=None)
    found = {role: table.frame[name] for role, name in roles.items() if name is not None}
    labels, told = (
        (None, tuple[Note, ...]()) if target is None else label_column(table, target, reading)
    )
    used = [
        *(f"{role} {cells.name!r}" for role, cells in found.items()),
        f"{signals.n_nodes:,} nodes",
    ]
    read = table.read_note(", ".join(used))._replace(count=signals.values.shape[0])
    if labels is not None:
        told += note("unlabelled_signals", labels.null_count(), "rows with no label, not used")
    signals = signals._replace(ids=found.get("id", signals.ids))
    return SignalFile(str(path), signals, labels, found.get("group"), (read, *table.notes, *told))


def _target(table: Table, reading: Reading) -> str:
    if reading.target is not None:
        return table.column(reading.target, "--target")
    if (found := usual_target(table, reading)) is None:
        raise InputError(table.which_target())
    return found


def _from_arrays(path: PathLike) -> tuple[Signals, Table]:
    """Return the signals, and a table of the other arrays that have an entry for each."""
    arrays = read_arrays(path)
    signals = as_signals(one_of(arrays, SIGNAL_ARRAYS, path))
    node_names = first_of(arrays, NODE_NAMES)
    if np.shape(node_names) == (signals.n_nodes,):
        signals = signals._replace(columns=tuple(as_text(series_of(node_names))))
    n_rows = signals.values.shape[0]
    columns = {name: a.ravel() for name, a in arrays.items() if a.shape in ((n_rows,), (n_rows, 1))}
    if "ids" in columns:
        signals = signals._replace(ids=series_of(columns["ids"]))
    class_names = arrays.get("class_names")
    for name in set(columns) & {"y", "labels"}:
        if class_names is not None and np.isin(columns[name], range(len(class_names))).all():
            columns[name] = class_names[columns[name].astype(int)]
    return signals, Table(str(path), as_frame(columns, "signal") if columns else pl.DataFrame())


def check_apart(train: SignalFile, test: SignalFile) -> None:
    """Refuse a test file that shares a group with the training file."""
    if train.groups is not None and test.groups is not None:
        groups = as_text(test.groups).unique(maintain_order=True)
        if len(shared := groups.filter(groups.is_in(as_text(train.groups).implode()))):
            raise InputError(
                f"The groups {a_few(shared)} are in both {train.origin} and {test.origin}, which "
                "would flatter the score. Move each to one side, or leave out --test."
            )


def plain_values(cells: pl.Series | None) -> Any:
    """Return a column for ``fit``, with ``None`` for a gap and whole numbers kept whole."""
    return None if cells is None else np.array(cells.to_list(), dtype=object)

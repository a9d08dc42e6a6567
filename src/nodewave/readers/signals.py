"""Take signals from an array, a frame or a file, with their labels and groups."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.signals import Signals
from nodewave.linalg.matrices import as_numbers, checked_csr, entries, from_torch
from nodewave.readers.labels import usual_target
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, PathLike, file_kind
from nodewave.runtime.notes import Notes, note
from nodewave.tables import names
from nodewave.tables.arrays import first_of, one_of, read_arrays
from nodewave.tables.cells import as_text, series_of
from nodewave.tables.column import Column
from nodewave.tables.read import as_frame, read_table
from nodewave.tables.table import Name, Reading, Table
from nodewave.targets.labels import label_column

Wanted = Sequence[str] | None  # the only columns to read, if given


class SignalFile(NamedTuple):
    """Signals, and for each one its label and group, as far as the file has them."""

    origin: str
    signals: Signals
    labels: Any  # objects, so that a gap is None and whole numbers stay whole
    groups: pl.Series | None
    notes: Notes


def read_signals(
    path: PathLike, reading: Reading, group: Any = None, wanted: Wanted = None, later: bool = False
) -> SignalFile:
    """Read a table with a column a node, or arrays.

    A ``later`` file than the training one may lack the columns that the options set aside.
    """
    if reading.name is not None:
        raise InputError("--name is for nodes. Name the signals with --id.")
    signals, labels, notes = None, None, Notes()
    if file_kind(path) in ARRAY_FILES:
        signals, table = _from_arrays(path)
    else:
        table = read_table(path, reading, "signal", names=wanted or ())

    def find(name: Name | None, option: str) -> str | None:
        return None if name is None else table.lookup(name) if later else table.column(name, option)

    roles = {"target": _target(table, reading, later), "group": find(group, "--group")}
    roles["id"] = find(reading.id, "--id")
    if signals is None:
        rest = table.without(*{*roles.values(), *(find(c, "--ignore") for c in reading.ignore)})
        signals = signals_of_table(rest, wanted if table.has_header else None)
        if not table.has_header:  # then only their order says which node a column is
            signals = signals._replace(columns=None)
    if roles["target"] is not None:
        cells, notes = label_column(table, roles["target"], reading)
        notes += note("unlabelled_signals", cells.null_count(), "rows with no label, not used")
        labels = np.array(cells.to_list(), dtype=object)
    found = {role: table.frame[name] for role, name in roles.items() if name is not None}
    used = [f"{role} {cells.name!r}" for role, cells in found.items()]
    read = table.read_note(", ".join([*used, f"{signals.n_nodes:,} nodes"]))
    notes = (read._replace(count=signals.values.shape[0]), *table.notes, *notes)
    signals = signals._replace(ids=found.get("id", signals.ids))
    return SignalFile(str(path), signals, labels, found.get("group"), notes)


def _target(table: Table, reading: Reading, is_optional: bool) -> str | None:
    if reading.target == "" and is_optional:
        return None
    if reading.target is not None:
        return table.column(reading.target, "--target")
    if (found := usual_target(table, reading)) is None:
        raise InputError(table.which_target())
    return found


def _from_arrays(path: PathLike) -> tuple[Signals, Table]:
    """Return the signals, and a table of the other arrays that have an entry for each."""
    arrays = read_arrays(path)
    signals = signals_of_array(one_of(arrays, ("X", "x", "signals"), path))
    node_names = first_of(arrays, ("nodes", "channels", "columns"))
    if np.shape(node_names) == (signals.n_nodes,):
        signals = signals._replace(columns=tuple(as_text(series_of(node_names))))
    n_rows, class_names = signals.values.shape[0], arrays.get("class_names")
    columns = {name: a.ravel() for name, a in arrays.items() if a.shape in ((n_rows,), (n_rows, 1))}
    if "ids" in columns:
        signals = signals._replace(ids=series_of(columns["ids"]))
    for name in set(columns) & {"y", "labels"}:
        if class_names is not None and np.isin(columns[name], range(len(class_names))).all():
            columns[name] = class_names[columns[name].astype(int)]
    return signals, Table(str(path), as_frame(columns, "signal") if columns else pl.DataFrame())


def signals_of_array(data: Any) -> Signals:
    if sparse.issparse(data := from_torch(data)):
        return _checked(Signals(checked_csr(data, "The signals"), data.shape[1]))
    # Integers stay as they are: pixels take a quarter of the memory so.
    is_plain = isinstance(data, np.ndarray) and data.dtype.kind in "iuf"
    array = data if is_plain else as_numbers(data, "The signals")
    if array.ndim not in (2, 3) or not all(array.shape[1:]):
        shapes = "(samples, nodes) or (samples, nodes, channels)"
        raise InputError(f"Signals are {shapes}, not {array.shape}.")
    flat = array.reshape(len(array), np.prod(array.shape[1:]))
    return _checked(Signals(flat, array.shape[1], flat.shape[1] // array.shape[1]))


def signals_of_frame(data: Any, wanted: Wanted) -> Signals:
    frame = as_frame(data.reset_index(drop=True) if hasattr(data, "iloc") else data, "signal")
    return signals_of_table(Table("The signals", frame), wanted)


def signals_of_table(table: Table, wanted: Wanted = None) -> Signals:
    """Read the columns as numbers. One such as ``id`` or ``sample_id`` names the signals."""
    keys = [c for c in table.frame if names.names_rows(c.name) and c.name not in (wanted or ())]
    keys = [c for c in keys if c.is_unique().all() or names.plain(c.name) == "id"]
    frame = table.frame.drop(cells.name for cells in keys)
    if wanted is not None:
        folded = {name.casefold() for name in wanted}
        frame = frame.drop(name for name in frame.columns if name.casefold() not in folded)
    if not frame.width and not wanted:
        raise InputError(f"{table.origin} has no columns of numbers.")
    if not frame.width:
        raise InputError(
            f"{table.origin} lacks columns of signals {a_few(wanted or ())}. {table.choices()}"
        )
    columns = []
    for cells, values in zip(frame, frame.select(pl.all().cast(pl.Float64, strict=False))):
        if values.null_count() > cells.null_count() or table.decimal == ",":
            advice = f"Correct it, or leave the column out (--ignore '{cells.name}')."
            values = (column := Column(cells, table)).checked(column.numbers(), advice)
        columns.append(values.alias(cells.name))
    matrix, ids = pl.DataFrame(columns).to_numpy(order="c"), keys[-1] if keys else None
    return _checked(Signals(matrix, frame.width, 1, tuple(frame.columns), ids), table)


def _checked(signals: Signals, table: Table | None = None) -> Signals:
    values = entries(signals.values)
    if values.dtype.kind == "f" and values.size:
        extremes = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if max(abs(float(extreme)) for extreme in extremes) > 1e30:
            row = (abs(signals.values) > 1e30).nonzero()[0][0]
            raise InputError(
                f"{table.place(row) if table else f'Signal {row}'} holds a value that is infinite "
                "or beyond 1e30. Use a finite number, or leave the cell empty."
            )
    return signals

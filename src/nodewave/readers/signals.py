"""Take signals from an array, a frame or a file, with their labels and groups."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from nodewave.data.signals import Signals
from nodewave.linalg.matrices import as_numbers, checked_csr, entries, from_torch
from nodewave.readers.edge_shapes import named_ends
from nodewave.readers.labels import usual_target
from nodewave.readers.long_signals import find_places, pivot
from nodewave.readers.signal_roles import Layout, Roles, blocks_of_time, find_roles
from nodewave.readers.targets import target_column
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.files import ARRAY_FILES, PathLike, file_kind
from nodewave.runtime.notes import Notes, note
from nodewave.tables import names
from nodewave.tables.arrays import first_of, one_of, read_arrays
from nodewave.tables.cells import are_keys, as_text, flat_array, series_of
from nodewave.tables.column import Column
from nodewave.tables.read import as_frame, read_table
from nodewave.tables.table import Name, Reading, Table

Wanted = Sequence[str] | None  # the only columns to read, if given


class SignalFile(NamedTuple):
    """Signals with their groups and notes, and their labels as far as the file has them."""

    origin: str
    signals: Signals
    labels: Any  # objects, so that a gap is None and whole numbers stay whole
    layout: Layout  # by which later files are read
    is_group_named: bool  # by the user, and not just found
    task: str


def read_signal_file(
    source: Any, reading: Reading, chosen: Layout, wanted: Wanted = None, later: bool = False
) -> SignalFile:
    """Read arrays, or a table with a column a node or in long form.

    A ``later`` file than the training one may lack the columns that the options set aside.
    """
    if reading.name is not None:
        raise InputError("--name is for nodes. Name the signals with --id.")
    signals, labels, task, notes = None, None, "class", Notes()
    if file_kind(source) in ARRAY_FILES:
        signals, table = _from_arrays(source)
    else:
        table = read_table(source, reading, "signal", names=wanted or ())
        if named_ends(table) and table.frame.width < 5 and reading.target is None:
            raise InputError(
                f"{table.origin} lists edges. To label their nodes, use nodewave label."
            )

    def find(name: Name | None, option: str) -> Any:
        return name and (table.lookup(name) if later else table.column(name, option))

    target, id_name = _target(table, reading, later), find(reading.id, "--id")
    chosen = Layout(*(find(name, f"--{role}") for role, name in chosen._asdict().items()))
    if target is not None:
        labels, task, notes = target_column(table, target, reading)
    rest = table.without(
        *{target, chosen.label, id_name, *(find(c, "--ignore") for c in reading.ignore)}
    )
    if signals is not None:
        rest = rest.without(*(c for c in rest.frame.columns if c in ("y", "labels")))
    known = [*(wanted or ()), *reading.kinds]
    roles = find_roles(
        table if chosen.group == id_name and id_name else rest,
        labels if signals is None and not later else None,
        chosen._replace(label=None),
        known,
    )
    groups, places = _groups(table, roles, chosen), None
    if signals is None:
        keys = [name for name in rest.frame.columns if names.plain(name) == "id"]
        keys = list(dict.fromkeys([*roles.units, *filter(None, [id_name]), *keys]))
        places = find_places(table, roles, keys, target or chosen.label, chosen)
        is_named = table.has_header and not (places and places.names)
        signals = signals_of_table(
            rest.without(*set(roles.columns()) - {id_name}), wanted if is_named else None
        )
        signals = signals if table.has_header else signals._replace(columns=None)
    ids = (
        table.frame[id_name]
        if id_name
        else _row_names(table, roles)
        if signals.ids is None
        else signals.ids
    )
    signals = signals._replace(ids=ids, groups=groups)
    if places:
        groups = table.frame[roles.group].gather(places.firsts) if roles.group else None
        signals = pivot(signals, places)._replace(groups=groups)
        labels = None if labels is None else labels.gather(places.firsts)
    if labels is not None:
        notes += note(
            "unlabelled_signals",
            labels.null_count(),
            "rows with no label, not used (if they are nodes to label, use nodewave label)",
        )
    used = [f"{role} {name!r}" for role, name in (("target", target), ("id", id_name)) if name]
    read = table.read_note(", ".join([*used, f"{signals.n_nodes:,} nodes"]))
    read = read._replace(count=table.frame.height or signals.values.shape[0])
    signals = signals._replace(
        notes=(read, *table.notes, *notes, *signals.notes, *_role_notes(roles, signals))
    )
    layout = Layout(
        roles.group or chosen.group,
        (places and places.time) or "",
        (places and roles.node) or "",
        places and target,
    )
    return SignalFile(
        table.origin,
        signals,
        None if labels is None else np.array(labels.to_list(), dtype=object),
        layout,
        bool(chosen.group),
        task,
    )


def _groups(table: Table, roles: Roles, chosen: Layout) -> pl.Series | None:
    if roles.group:
        return table.frame[roles.group]
    return (
        blocks_of_time(table.frame[roles.times[0]])
        if roles.times and chosen.group is None
        else None
    )


def _row_names(table: Table, roles: Roles) -> pl.Series | None:
    return next((table.frame[c] for c in roles.units if table.frame[c].is_unique().all()), None)


def _role_notes(roles: Roles, signals: Signals) -> Notes:
    notes, groups = Notes(), signals.groups
    if groups is not None:
        text = f"groups by {groups.name!r}, each on one side of every split (--group changes that)"
        notes += note("groups", groups.n_unique(), text)
    others = [name for name in roles.columns() if groups is None or name != groups.name]
    text = f"columns that say who, which or when, and are no nodes ({a_few(others, 20)})"
    return notes + note("role_columns", len(others), text)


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
    signals = signals_of_array(one_of(arrays, ("X", "x", "signals", "data", "fea"), path))
    node_names = first_of(arrays, ("nodes", "channels", "columns"))
    if np.shape(node_names) == (signals.n_nodes,):
        signals = signals._replace(columns=tuple(as_text(series_of(node_names))))
    n_rows, class_names = signals.values.shape[0], arrays.get("class_names")
    columns = {
        name: a.ravel()
        for name, a in arrays.items()
        if a.shape in ((n_rows,), (n_rows, 1)) and a is not node_names
    }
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


def signals_of_frame(data: Any, wanted: Wanted, labels: Any, nodes: Any) -> Signals:
    """Take each row as a signal. With ``labels``, which training has, also find the groups."""
    frame = as_frame(data.reset_index(drop=True) if hasattr(data, "iloc") else data, "signal")
    table = Table("The signals", frame)
    if labels is None:
        return signals_of_table(table, wanted)
    labels = series_of(flat) if (flat := flat_array(labels)).shape == (frame.height,) else None
    roles = find_roles(
        table, labels, chosen := Layout(node=""), () if nodes is None else as_text(nodes)
    )
    signals = signals_of_table(table.without(*roles.columns()))
    ids = _row_names(table, roles) if signals.ids is None else signals.ids
    signals = signals._replace(ids=ids, groups=_groups(table, roles, chosen))
    return signals._replace(notes=_role_notes(roles, signals))


def signals_of_table(table: Table, wanted: Wanted = None) -> Signals:
    """Read the columns as numbers. One such as ``id`` or ``sample_id`` names the signals."""
    keys = [c for c in table.frame if names.names_rows(c.name) and c.name not in (wanted or ())]
    keys = [c for c in keys if are_keys(c) or names.plain(c.name) == "id"]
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
            advice = (
                f"Correct it, or add --group '{cells.name}' if it says who or which trial a row is "
                "from. Otherwise leave it out with --ignore. For a table of nodes with edges "
                "between them, use nodewave label."
            )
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

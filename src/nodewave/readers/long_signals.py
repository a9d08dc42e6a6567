"""Turn a table with a row an instant, or a row a reading, into one with a row a signal."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from nodewave.data.signals import Signals
from nodewave.readers.signal_roles import SUFFIX, TRIALS, Layout, Roles, instants
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.limits import check_memory
from nodewave.runtime.notes import note
from nodewave.tables.cells import as_text
from nodewave.tables.ids import id_column, number_ids
from nodewave.tables.names import plain
from nodewave.tables.table import Table


class Places(NamedTuple):
    """Where each row of a long table goes."""

    signals: np.ndarray
    nodes: np.ndarray
    steps: np.ndarray
    names: list[str]  # of the nodes, if a column has them
    ids: pl.Series
    time: str | None

    @property
    def firsts(self) -> np.ndarray:
        """The first row of each signal."""
        return np.unique(self.signals, return_index=True)[1]


def find_places(
    table: Table, roles: Roles, keys: list[str], target: str | None, chosen: Layout
) -> Places | None:
    """Return None if a row is a signal. The ``keys`` and the label tell the signals apart."""
    time, frame, is_told = (
        next(iter(roles.times), None),
        table.frame,
        bool(chosen.time or chosen.node),
    )
    if chosen.time == "" or not (time or roles.node) or frame.is_empty():
        return None
    keys = [name for name in keys if frame[name].n_unique() < frame.height or is_told]
    columns = [as_text(frame[name]).fill_null("") for name in (*keys, *filter(None, [target]))]
    if not keys and is_told and time and not target:  # a later file may hold one recording
        keys, columns = [""], [pl.repeat("1", frame.height, eager=True)]
    if not keys:
        if is_told:
            raise InputError(
                f"{table.origin}: which column tells the recordings apart? {table.choices()} "
                "Name it with --id."
            )
        return None
    ids = pl.select(pl.concat_str(columns[: len(keys)], separator="/")).to_series()
    signals = number_ids([ids + "/" + columns[-1] if target else ids])[1][0]
    names, (nodes,) = (
        number_ids([id_column(table, roles.node)]) if roles.node else (ids[:0], [0 * signals])
    )
    times = instants(frame[time]) if time else pl.Series(0 * signals)
    places = pl.DataFrame({"signal": signals, "node": nodes, "time": times})
    is_repeat = ~places.select(pl.struct(pl.all()).is_first_distinct()).to_series()
    if not (is_told or roles.node):
        has_trials = any(re.fullmatch(f"({TRIALS}){SUFFIX}|id", plain(name)) for name in keys)
        starts_again = times.n_unique() < 0.6 * frame.height
        is_long = np.median(np.bincount(signals)) >= 3 and (has_trials or starts_again)
        if not is_long or is_repeat.mean() > 0.01:  # type: ignore[operator]
            return None
    if is_repeat.any() or times.has_nulls():
        row = (is_repeat | times.is_null()).arg_max() or 0
        same = a_few([*keys, *filter(None, [roles.node, time])])
        raise InputError(
            f"{table.place(row)} has no time, or the same {same} as an earlier row. Name the "
            "column that tells the recordings apart with --id, or that of the time with --time. "
            "If a row is a whole signal, add --time '' --node ''."
        )
    steps = _steps(places)
    found = Places(signals, nodes, steps, as_text(names).to_list(), ids, time)
    own = ids.gather(found.firsts)
    return found._replace(
        ids=own if own.is_unique().all() else own + "/" + columns[-1].gather(found.firsts)
    )


def _steps(places: pl.DataFrame) -> np.ndarray:
    """Number each signal's instants. On a regular clock, a missing row leaves a gap."""
    ranks = places.select(pl.col("time").rank("dense").over("signal")).to_series().to_numpy() - 1
    if places["time"].dtype == pl.String or not ranks.any():
        return ranks
    time = pl.col("time").to_physical().cast(pl.Float64)
    since = places.select((time - time.min()).over("signal")).to_series().to_numpy()
    ticks = since / np.median(since[ranks == 1])
    is_regular = abs(ticks - ticks.round()).max() < 0.1 and (ticks.round() >= ranks).all()
    return ticks.round().astype(int) if is_regular and ticks.max() < 2 * ranks.max() else ranks


def pivot(rows: Signals, places: Places) -> Signals:
    """Lay the values out by signal, node and step. Short recordings end in gaps."""
    n_signals, n_named, n_steps = (int(part.max()) + 1 for part in places[:3])
    shape = n_signals, n_named, rows.n_nodes, n_steps
    check_memory(
        "The signals", 4 * np.prod(shape, dtype=float), "Cut long recordings into windows."
    )
    values = np.full(shape, np.nan, np.float32)
    values[places.signals, places.nodes, :, places.steps] = rows.values
    columns = rows.columns or ()
    if places.names:
        columns = tuple(
            n if len(columns) == 1 else f"{n} {c}" for n in places.names for c in columns
        )
    steps = f" of up to {n_steps:,} steps of {places.time!r}" * (n_steps > 1)
    notes = note("long_table", n_signals, f"signals{steps}, gathered from the rows")
    return Signals(
        values.reshape(n_signals, -1), len(columns), n_steps, columns, places.ids, notes=notes
    )

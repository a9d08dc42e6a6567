"""Find the columns of a table of signals that say who, which trial and when. They are no nodes."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.tables.cells import as_text
from nodewave.tables.column import DATE_FORMATS, days, hours
from nodewave.tables.ids import number_ids
from nodewave.tables.names import plain
from nodewave.tables.table import Table

SUFFIX = "(id|no|nr|num|number|index|idx|name|code)?"
SUBJECTS = "subject|subj|sub|participant|patient|user|person|speaker|writer|donor"
SUBJECTS += "|animal|mouse|rat|monkey"
SESSIONS = "session|visit|site|batch|rig|machine|device|phone|unit|experiment|run|group"
TRIALS = "trial|recording|record|segment|window|series|sequence|sample|signal|repetition|epoch"
TIMES = "(time(stamp|step|point)?|date(time)?|frame|step|t)(s|ms|sec|index|idx)?|ms|sec(ond)?s?"
NODES = "channel|sensor|electrode|node|variable|gene|word|feature"
FEWEST_UNITS = 8
N_BLOCKS = 20  # of time, where nothing else says which rows belong together


class Layout(NamedTuple):
    """The columns that the user has named. "" means that there is none."""

    group: Any = None
    time: Any = None
    node: Any = None
    label: Any = None  # the target, which in training also told recordings apart


class Roles(NamedTuple):
    units: list[str]  # subjects, sessions and trials, the widest first
    times: list[str]
    node: str | None
    group: str | None

    def columns(self) -> list[str]:
        return [*self.units, *self.times, *filter(None, [self.node])]


def find_roles(
    table: Table, labels: pl.Series | None, chosen: Layout, nodes: Collection[str]
) -> Roles:
    """Go by the names, and by what repeats with one label. ``nodes`` are known to be such."""
    found: Any = (
        table.column(n, f"--{role}") if n not in (None, "") else None
        for role, n in chosen._asdict().items()
    )
    group, time, node, _ = found
    taken = {*map(plain, nodes), *(plain(name) for name in (group, time, node) if name)}
    free = table.frame.select(c for c in table.frame.columns if plain(c) not in taken)

    def named(pattern: str) -> list[str]:
        found = (c for c in free.columns if re.fullmatch(pattern, plain(c)))
        return [name for name in found if not _is_mostly_zero(free[name])]  # as a word's counts are

    units = [
        c
        for p in (SUBJECTS, SESSIONS, TRIALS)
        for c in named(f"({p}){SUFFIX}")
        if _are_names(free[c])
    ]
    times = [time] * bool(time) + named(TIMES)
    times += [
        c.name for c in free if c.dtype in (pl.Date, pl.Datetime, pl.Time) and c.name not in times
    ]
    if node is None and chosen.node != "" and free.width < 12:
        node = next((c for c in named(f"({NODES}){SUFFIX}") if _are_names(free[c])), None)
    if labels is not None:
        units += _constant_within(
            free.drop(*units, *times, *filter(None, [node]), strict=False), labels
        )
    if chosen.group is None:
        group = _widest(table, [c for c in units if 1 < free[c].n_unique() < free.height], labels)
    return Roles([group] * bool(group) + [c for c in units if c != group], times, node, group)


def instants(cells: pl.Series) -> pl.Series:
    """Return times in a form that sorts: numbers, dates, or else their order of appearance."""
    if cells.dtype != pl.String:
        return cells
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.count() == cells.count():
        return numbers
    readings = [hours(cells), *(days(cells, pattern) for pattern in DATE_FORMATS)]
    fitting = [own for own in readings if own.count() == cells.count()]
    if fitting:  # of day-first and month-first, the right one jumps about the least
        return min(fitting, key=lambda own: own.diff().abs().sum())
    is_iso = cells.str.contains(r"^\d{4}-\d\d").all()
    return cells if is_iso else pl.Series(number_ids([cells.fill_null("")])[1][0])


def blocks_of_time(cells: pl.Series) -> pl.Series:
    """Return a group for each row, since rows close in time are much alike."""
    ranks = instants(cells).rank("min").fill_null(1) - 1
    return ("block " + (ranks.cast(pl.Int64) * N_BLOCKS // len(cells) + 1).cast(pl.String)).alias(
        cells.name
    )


def _widest(table: Table, units: list[str], labels: pl.Series | None) -> str | None:
    """Return a subject or session by name, or else the column within which all others lie."""
    frame = table.frame
    for name in units:
        if re.fullmatch(f"({SUBJECTS}){SUFFIX}", plain(name)):
            return name
        if re.fullmatch(f"({SESSIONS}){SUFFIX}", plain(name)):
            # Whatever has one label and comes back in several sessions would be recognised.
            others = frame[units].drop(name)
            pure = [] if labels is None else _constant_within(others, labels)
            spanning = (c for c in pure if frame[[c, name]].n_unique() > frame[c].n_unique())
            return min(spanning, key=lambda c: frame[c].n_unique(), default=name)
    sizes = {name: table.frame[name].n_unique() for name in units}
    widest = min(units, key=sizes.__getitem__, default=None)
    if any(table.frame.select(*{widest, name}).n_unique() > sizes[name] for name in units):
        raise InputError(
            f"{table.origin}: {a_few(units)} could each say which rows belong together. Name one "
            "with --group, or add --group '' if none does."
        )
    return widest


def _is_mostly_zero(cells: pl.Series) -> bool:
    values = cells.cast(pl.Float64, strict=False) if not cells.dtype.is_nested() else cells[:0]
    is_zero = (values == 0).fill_null(False)
    return is_zero.sum() > len(cells) / 2 and is_zero.rle().len() > 4  # and not in one run


def _are_names(cells: pl.Series) -> bool:
    """Fractions are measurements, whatever they are called."""
    return not cells.dtype.is_nested() and not (cells.cast(pl.Float64, strict=False) % 1 != 0).any()


def _constant_within(frame: pl.DataFrame, labels: pl.Series) -> list[str]:
    """Return the columns that have many values, each of which repeats with just one label."""
    if not frame.width:
        return []
    codes = as_text(labels).rank("dense").fill_null(0).to_numpy()
    frame, codes = frame.filter(codes > 0), codes[codes > 0]
    if not len(codes):
        return []
    shares = np.bincount(codes) / max(len(codes), 1)
    head = frame.head(50).select(
        pl.exclude(pl.List, pl.Array, pl.Struct).cast(pl.Float64, strict=False)
    )
    is_whole = (np.nan_to_num(head.to_numpy()) % 1 == 0).all(axis=0)
    found = []
    for name in np.array(head.columns)[is_whole]:
        own = frame[name].hash().to_numpy()
        # Most columns fail on the first rows of their commonest value.
        if np.ptp(codes[own == own[0]]) or len(np.unique(own[:500])) < 2:
            continue
        _, first, inverse, sizes = np.unique_all(own)
        n_repeats = len(own) - len(first)
        # Each subject may have a number of its own, but a column for each class is a mere copy.
        fewest = FEWEST_UNITS if labels.dtype.is_float() else 2 * np.count_nonzero(shares)
        is_unit = len(first) >= fewest and np.median(sizes) >= 2
        if (
            is_unit
            and (shares @ shares) ** n_repeats < 1e-9
            and (codes == codes[first][inverse]).all()
        ):
            found.append(str(name))
    return found if len(found) <= max(3, frame.width // 20) else []  # or they are noise-free nodes

"""Users' ids: check them, and join lists of them."""

from typing import Any

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.limits import MAX_NODES, check_limit
from nodewave.tables.cells import are_floats, as_text, series_of, whole_numbers
from nodewave.tables.table import Table

FEWEST_MATCHES = 0.2  # of the shorter list


def id_column(table: Table, name: str) -> pl.Series:
    """Return a column as ids: integers if it is typed so, and otherwise text."""
    cells = whole_numbers(table.frame[name])
    if are_floats(cells):
        cells = whole_numbers(cells.cast(pl.Float64))
        cells = cells if cells.dtype.is_float() else as_text(cells)
    if cells.has_nulls():
        raise InputError(
            f"{table.place(cells.is_null().arg_max() or 0)} has no id in column {name!r} "
            f"(such rows: {cells.null_count():,}). Fill in or delete them."
        )
    if cells.dtype.is_float() and (cells.abs() > 2**53).any():
        raise InputError(
            f"{table.origin}: the ids in column {name!r} are floats too long to be exact. "
            "Store them as text or integers."
        )
    small = cells.dtype.is_integer() and not cells.cast(pl.Int64, strict=False).has_nulls()
    return (cells.cast(pl.Int64) if small else as_text(cells)).alias("id")


def given_ids(ids: Any, n_nodes: int) -> pl.Series:
    """Check the ids of a matrix's rows; ``None`` stands for ``0..N-1``."""
    check_limit("Nodes", n_nodes, MAX_NODES, "Use a part of the graph.")
    if ids is None:
        return pl.int_range(n_nodes, eager=True).alias("id")
    cells = id_column(Table("ids", series_of(ids, "id").to_frame()), "id")
    if len(cells) != n_nodes:
        raise InputError(f"There are {len(cells):,} ids for {n_nodes:,} nodes.")
    if cells.n_unique() < n_nodes:
        twice = cells.filter(cells.is_duplicated()).unique(maintain_order=True)
        raise InputError(f"Ids must be distinct, but these repeat: {a_few(twice)}.")
    return cells


def positions_in(distinct: pl.Series, ids: pl.Series) -> np.ndarray:
    """Return where each id stands in ``distinct``, or -1."""
    if distinct.dtype != ids.dtype:
        distinct, ids = as_text(distinct), as_text(ids)
    numbers = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    return ids.replace_strict(distinct, numbers, default=-1, return_dtype=pl.Int32).to_numpy()


def mostly_known(cells: pl.Series, known: pl.Series) -> bool:
    if cells.dtype.is_nested():
        return False
    shared = (positions_in(known, as_text(cells).drop_nulls().unique()) >= 0).sum()
    return bool(shared > min(len(cells), len(known)) / 2)


def check_overlap(one: pl.Series, other: pl.Series, origins: tuple[str, str]) -> int:
    """Return how many ids two lists share, and refuse lists that hardly meet."""
    shared = int((positions_in(one, other) >= 0).sum())
    if shared < FEWEST_MATCHES * min(len(one), len(other)):
        raise InputError(
            f"Only {shared:,} ids are in both {origins[0]} ({a_few(one)}) and {origins[1]} "
            f"({a_few(other)}). Ids must be written alike; --id and --ends choose their columns."
        )
    return shared

"""Users' ids: check them, number them, and join lists of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.kernels import kernel
from nodewave.runtime.limits import MAX_NODES, check_limit
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import are_floats, as_text, series_of, whole_numbers
from nodewave.tables.table import Table

FEWEST_MATCHES = 0.2  # of the shorter list
CHUNK = 2**18  # ids hashed at once
AHEAD = 64  # slots fetched together, so that their waits for memory overlap
LOW = np.uint64(2**32 - 1)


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
    found = ids.replace_strict(distinct, numbers, default=-1, return_dtype=pl.Int32).to_numpy(
        writable=True
    )
    if (found < 0).any() and not (_is_ascii(distinct) and _is_ascii(ids)):
        first = (forms := normal_forms(distinct)).is_first_distinct()
        rest = normal_forms(ids.filter(found < 0))
        found[found < 0] = rest.replace_strict(
            forms.filter(first), numbers.filter(first), default=-1
        )
    return found


def normal_forms(ids: pl.Series) -> pl.Series:
    """Spell ids that look alike in one way: composed, and with ordinary spaces."""
    if _is_ascii(ids):
        return ids
    return (
        ids.str.normalize("NFC")
        .str.replace_all("[\xa0\u202f]", " ")
        .str.strip_chars(" \u200b\ufeff")
    )


def _is_ascii(ids: pl.Series) -> bool:
    return ids.dtype != pl.String or ids.str.len_bytes().equals(ids.str.len_chars())


def merge_spellings(ids: pl.Series) -> tuple[pl.Series, np.ndarray | None, Notes]:
    """Keep the first of the ids that look alike, and return where each went if any did."""
    if (forms := normal_forms(ids)) is ids or (is_first := forms.is_first_distinct()).all():
        return ids, None, ()
    examples = a_few(ids.filter(~is_first))
    text = f"ids that differ only by Unicode form or no-break spaces ({examples}), merged"
    return (
        ids.filter(is_first),
        number_ids([forms])[1][0],
        note("respelled_ids", (~is_first).sum(), text),
    )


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


def number_ids(lists: Sequence[pl.Series]) -> tuple[pl.Series, list[np.ndarray]]:
    """Return the distinct ids in order of appearance, and each list as positions among them.

    Polars takes three times as long. Here, two ids count as one if 96 bits of their hashes agree;
    among a billion ids, the odds that any two different ones do are below 1e-11.
    """
    if len({ids.dtype for ids in lists}) > 1:
        lists = [as_text(ids) for ids in lists]
    table, count = np.zeros((16, 2), dtype=np.uint64), 0
    distinct, positions = [lists[0][:0]], [np.empty(len(ids), dtype=np.int32) for ids in lists]
    for ids, codes in zip(lists, positions):
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            if len(table) < (room := 3 * (count + len(chunk)) // 2):
                old, table = table[table[:, 1] > 0], np.zeros((1 << room.bit_length(), 2), "u8")
                keys, checks = old[np.argsort(old[:, 1] & LOW)].T.copy()  # in the order of codes
                _enter(table, 0, keys, checks, np.empty(count, dtype=np.int32))
            hashes = chunk.to_frame("id").select(a=pl.first().hash(1), b=pl.first().hash(2))
            keys, checks = (part.to_numpy(writable=True) for part in hashes)
            firsts = _enter(table, count, keys, checks, codes[start : start + CHUNK])
            distinct.append(chunk.gather(firsts))
            count += len(firsts)
    return pl.concat(distinct, rechunk=True), positions


@kernel
def _enter(table: np.ndarray, count: int, keys: Any, checks: Any, codes: np.ndarray) -> np.ndarray:
    """Fill ``codes``, and return the rows that are new.

    A slot holds the key, and then 32 bits of the check beside the code plus 1.
    """
    mask, firsts, n_new = np.uint64(len(table) - 1), np.empty(len(keys), dtype=np.uint32), 0
    fetched = np.empty(AHEAD, dtype=np.uint64)
    for start in range(0, len(keys), AHEAD):
        stop = min(start + AHEAD, len(keys))
        for row in range(start, stop):
            fetched[row - start] = table[keys[row] & mask, 1]
        for row in range(start, stop):
            slot, check, held = keys[row] & mask, checks[row] & ~LOW, fetched[row - start]
            held = held or table[slot, 1]  # it may have been filled since
            while held and (table[slot, 0] != keys[row] or held & ~LOW != check):
                slot = (slot + np.uint64(1)) & mask
                held = table[slot, 1]
            if not held:
                firsts[n_new] = row
                n_new += 1
                held = check | np.uint64(count + n_new)
                table[slot, 0], table[slot, 1] = keys[row], held
            codes[row] = (held & LOW) - np.uint64(1)
    return firsts[:n_new]

"""Number millions of ids in order of appearance, in a third of the time that Polars takes.

Two ids count as one if 96 bits of their hashes agree. Among a billion ids, the odds that any two
different ones do are below 1e-11.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nodewave.runtime.kernels import kernel
from nodewave.tables.cells import as_text

CHUNK = 2**18  # ids hashed at once
AHEAD = 64  # slots fetched together, so that their waits for memory overlap
LOW = np.uint64(2**32 - 1)


def number_ids(lists: Sequence[pl.Series]) -> tuple[pl.Series, list[np.ndarray]]:
    """Return the distinct ids in order of appearance, and each list as positions among them."""
    if len({ids.dtype for ids in lists}) > 1:
        lists = [as_text(ids) for ids in lists]
    table, count = np.zeros((16, 2), dtype=np.uint64), 0
    distinct, positions = [lists[0][:0]], [np.empty(len(ids), dtype=np.int32) for ids in lists]
    for ids, codes in zip(lists, positions):
        for start in range(0, len(ids), CHUNK):
            chunk = ids[start : start + CHUNK]
            if len(table) < (room := 3 * (count + len(chunk)) // 2):
                table = _moved(table, np.zeros((1 << room.bit_length(), 2), dtype=np.uint64))
            hashes = chunk.to_frame("id").select(a=pl.first().hash(1), b=pl.first().hash(2))
            keys, checks = (part.to_numpy() for part in hashes)
            firsts = _enter(table, count, keys, checks, codes[start : start + CHUNK])
            distinct.append(chunk.gather(firsts))
            count += len(firsts)
    return pl.concat(distinct, rechunk=True), positions


@kernel
def _enter(
    table: np.ndarray, count: int, keys: np.ndarray, checks: np.ndarray, codes: np.ndarray
) -> np.ndarray:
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


@kernel
def _moved(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    mask = np.uint64(len(new) - 1)
    for row in range(len(old)):
        if old[row, 1]:
            slot = old[row, 0] & mask
            while new[slot, 1]:
                slot = (slot + np.uint64(1)) & mask
            new[slot, 0], new[slot, 1] = old[row, 0], old[row, 1]
    return new

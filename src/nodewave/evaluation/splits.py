"""Split examples so that classes stay in proportion and no group is cut."""

from typing import Any

import numpy as np

from nodewave.linalg.matrices import Matrix, dense
from nodewave.runtime.errors import InputError
from nodewave.tables.cells import as_text, series_of
from nodewave.targets.target import Labels


def hold_out(codes: np.ndarray, groups: Any, share: float, seed: int) -> np.ndarray:
    """Mark about ``share`` of the examples, in whole groups, and leave some of every class."""
    units = np.arange(len(codes)) if groups is None else group_numbers(groups)
    rng = np.random.default_rng(seed)
    # A group stands for the class of its first example.
    _, first, sizes = np.unique(units, return_index=True, return_counts=True)
    order = np.lexsort((rng.random(len(first)), codes[first]))
    steps = np.floor(np.arange(len(order) + 1) * max(share, 1 / len(order)) + 0.5)
    held = np.isin(units, order[np.diff(steps) > 0])
    for code in np.setdiff1d(codes, codes[~held]):
        held &= units != units[np.argmax(codes == code)]
    if not held.any():
        raise InputError(
            "No part can be held out: each class needs a second "
            f"{'example' if groups is None else 'group'} (there are {len(sizes):,} in all). Add "
            "examples, or give a test set."
        )
    return held


def repeated_folds(
    labels: Labels, groups: Any, n_folds: int, n_repeats: int, seed: int
) -> np.ndarray:
    """Return (n_repeats, n_labels) folds that cut no group. One counts as its first label."""
    units = np.arange(len(labels.values)) if groups is None else groups
    _, first, inverse, _ = np.unique_all(units)
    own, n_folds = labels.values[first], max(min(n_folds, len(first)), 1)
    return np.stack(
        [labels.target.folds(own, n_folds, seed + r)[inverse] for r in range(n_repeats)]
    )


def repeats_of(numbers: np.ndarray) -> np.ndarray | None:
    """Group the rows that share a number, if many exact values come again and again, as when each
    place or sample was measured several times."""
    distinct, _, groups, _ = np.unique_all(numbers)
    return groups if 50 <= len(distinct) <= len(numbers) / 3 else None


def runs_of(x: Matrix, values: np.ndarray) -> np.ndarray | None:
    """Cut each class into ten stretches of rows, if rows are far more like the next one of their
    class than like others, as repeated scans and overlapping windows are."""
    _, _, strata, sizes = np.unique_all(values)
    strata = strata if len(sizes) <= len(values) / 20 else 0 * strata
    rng, order = np.random.default_rng(0), np.argsort(strata, stable=True)
    places = np.sort(rng.permutation(len(order) - 1)[:200])
    own, anywhere = dense(x[order[places]]), np.lexsort((rng.random(len(order)), strata))
    gaps = (dense(x[rows]) - own for rows in (order[places + 1], anywhere[places]))
    beside, apart = (np.median(np.linalg.norm(gap, axis=1)) for gap in gaps)
    if len(order) < 100 or beside >= 0.7 * apart:
        return None
    sizes = np.bincount(strata)
    ranks = np.argsort(order) - (np.cumsum(sizes) - sizes)[strata]
    return 10 * strata + 10 * ranks // sizes[strata]


def group_numbers(groups: Any) -> np.ndarray:
    names = as_text(series_of(groups))
    if names.has_nulls():
        raise InputError(f"The group is missing in {names.null_count():,} rows. Fill it in.")
    return np.unique(names.to_numpy(), return_inverse=True)[1]

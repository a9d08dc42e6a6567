"""Read columns of cells as text."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

EXCEL_ERRORS = "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"
UNLABELLED = ("", "?", "nan", "null", "n/a", "#n/a", "<na>", *EXCEL_ERRORS)
MISSING = (*UNLABELLED, "na", "none", "unknown", "-", "–", "—", ".", "nat", "\\n")
NUMBER = re.compile(r"[-+]?[\d.,]*\d[.]?(e[-+]?\d+)?", re.IGNORECASE)


def text_of(value: Any) -> str:
    """Return the text under which an id is known: 7, 7.0 and "7" are one id."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def flat_array(items: Any, tuples_as_text: bool = False) -> np.ndarray:
    """Return any sequence, or a matrix of one column, as an array whose items keep their types."""
    if isinstance(items, Iterable) and not (isinstance(items, str) or hasattr(items, "shape")):
        items = [str(i) if tuples_as_text and isinstance(i, tuple) else i for i in items]
    values = np.asarray(items, dtype=None if hasattr(items, "dtype") else object)
    return values[:, 0] if values.shape[1:] == (1,) else values


def series_of(values: Iterable[Any], name: str = "") -> pl.Series:
    """Return any sequence as a series; values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    array = np.asarray(values if hasattr(values, "__array__") else None)
    if (kind := array.dtype.kind) in "biufMm":
        return pl.Series(name, array.astype(f"{kind}8[us]") if kind in "Mm" else array)
    items = values.tolist() if hasattr(values, "tolist") else list(values)
    if kind == "O":  # Polars panics on lists that are arrays, if one is empty
        items = [item.tolist() if isinstance(item, np.ndarray) else item for item in items]
    with suppress(TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
        if (series := pl.Series(name, items)).dtype != pl.Object:
            return series
    items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    items = [None if is_absent(item) else item for item in items]
    kinds = {type(item) for item in items} - {type(None)}
    if kinds <= {list, tuple, set}:
        lists = [item and list(map(text_of, item)) for item in items]
        return pl.Series(name, lists, pl.List(pl.String))
    if kinds == {bool} or (kinds <= {int, float} and all(abs(item or 0) < 2**53 for item in items)):
        return pl.Series(name, items, strict=False)
    return _texts(name, items)


def _texts(name: str, items: list[Any]) -> pl.Series:
    return pl.Series(name, [None if item is None else text_of(item) for item in items], pl.String)


def is_absent(value: Any) -> bool:
    """Say whether a Python value is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def whole_numbers(cells: pl.Series) -> pl.Series:
    """Turn floats that are all whole, as in a column with gaps, into integers."""
    if not cells.dtype.is_float():
        return cells
    cells = cells.fill_nan(None)
    are_whole = ((cells == cells.round()) & (cells.abs() <= 2**53)).all()
    return cells.cast(pl.Int64) if are_whole else cells


def as_text(cells: pl.Series) -> pl.Series:
    """Return `text_of` every cell."""
    cells = whole_numbers(cells)
    kind = cells.dtype
    if kind.is_float() or kind.is_nested() or kind in (pl.Boolean, pl.Binary, pl.Duration):
        return _texts(cells.name, cells.to_list())
    return cells.cast(pl.String)


def present(cells: pl.Series) -> pl.Series:
    """Return the cells with null in place of the usual marks for a missing value."""
    return blanked(cells, cells.str.to_lowercase().is_in(MISSING))


def blanked(cells: pl.Series, mask: Any) -> pl.Series:
    """Return the cells with null where the mask is true."""
    return cells.set(pl.Series(mask).fill_null(False), None)  # type: ignore[arg-type]


def are_keys(cells: pl.Series) -> bool:
    """Say whether all cells differ, and none is a fraction: those are never ids."""
    if cells.dtype.is_nested() or not cells.is_unique().all():
        return False
    return not as_text(cells).str.contains(r"^[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?$").any()


def are_floats(cells: pl.Series) -> bool:
    """Spot a whole column of ``7.0`` or ``7.000e+00``, as pandas and NumPy write typed floats."""
    pattern = r"^-?\d+\.(0|\d{6,}e\+\d\d)$"
    parts = cells[:1], cells  # the first cell rules out most columns
    return cells.dtype == pl.String and all(part.str.contains(pattern).all() for part in parts)

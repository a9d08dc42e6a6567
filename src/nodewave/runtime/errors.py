"""The one error that bad input raises, and the checks of plain settings."""

import math
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any

from nodewave.runtime.advice import in_python


class InputError(ValueError):
    """The input cannot be used. The message names the place, the value and the way out.

    >>> nw.grid_graph(0, 8)
    Traceback (most recent call last):
    nodewave.runtime.errors.InputError: height must be a whole number of at least 1, not 0.
    """

    def __str__(self) -> str:
        return in_python(super().__str__())


def a_few(values: Iterable[Any], most: int = 5) -> str:
    """Quote the first values of what may be a long list."""
    head = list(islice(values, most + 1))
    return ", ".join(repr(str(value)[:60]) for value in head[:most]) + ", …" * (len(head) > most)


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_counts(name: str, values: Any) -> tuple[int, ...]:
    """Return layer widths as a tuple; a single number stands for one layer."""
    widths = tuple(values) if isinstance(values, Iterable) else (values,)
    for width in widths:
        check_count(f"Each entry of {name}", width)
    return tuple(map(int, widths))


def check_number(name: str, value: Any, *, below: float = math.inf, zero: bool = True) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < below or (value == 0 and not zero):
        span = f"{'[' if zero else '('}0, {below:g})"
        raise InputError(f"{name} must be a number in {span}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")

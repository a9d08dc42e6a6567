"""Compile kernels, and run them on several threads.

Numba's own ``parallel=True`` is not used: it resets torch's thread count, and its threading
layers kill forked workers or abort under two Python threads.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numba

Kernel = Callable[..., Any]


def kernel(function: Kernel, **options: Any) -> Any:
    """Compile on first use, release the GIL, and cache the result wherever a folder allows."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # a read-only install with no home folder
        compiled.enable_caching()
    return compiled


def lean_kernel(function: Kernel) -> Kernel:
    """Compile a kernel that makes no arrays, without reference counts: they cost 30 ns a row."""
    return kernel(function, _nrt=False)


def compiled_for(*types: Any) -> Callable[[Any], Any]:
    """Compile a kernel at once, for these types alone rather than for each mix of layouts."""

    def fix(compiled: Any) -> Any:
        compiled.compile(types)
        compiled.disable_compile()
        return compiled

    return fix


@cache
def n_cores() -> int:
    """Return the number of cores that a container's quota leaves."""
    import joblib

    return joblib.cpu_count()


def n_threads() -> int:
    """Return the number of usable cores, or ``NUMBA_NUM_THREADS`` if that is less."""
    return min(int(numba.config.NUMBA_NUM_THREADS), n_cores())  # type: ignore[attr-defined]


def spans(length: int, n_parts: int) -> list[tuple[int, int]]:
    """Cut ``range(length)`` into nearly equal (start, stop) pairs."""
    return [(length * part // n_parts, length * (part + 1) // n_parts) for part in range(n_parts)]


def in_threads(work: Callable[[int], Any], n_parts: int) -> list[Any]:
    """Return ``work(part)`` for every part, each on a thread of its own."""
    if n_parts == 1:
        return [work(0)]
    with ThreadPoolExecutor(n_parts) as pool:
        return list(pool.map(work, range(n_parts)))


def each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Return ``work(item)`` for every item, on as many threads as there are cores."""
    with ThreadPoolExecutor(min(n_threads(), len(items))) as pool:
        return list(pool.map(work, items))

"""The stated limits, and the refusal of work that cannot fit in memory."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from nodewave.runtime.errors import InputError

MAX_NODES = 2**31 - 1  # positions are 32-bit
MAX_COLUMNS = 200_000
MAX_CLASSES = 10_000


def check_limit(what: str, count: int, limit: int, way_out: str) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,}, and the limit is {limit:,}. {way_out}")


@cache
def memory(root: Path = Path("/")) -> int:
    """Return the bytes of memory that the machine has, or the tightest of the process's cgroups."""
    limits, listing = [psutil.virtual_memory().total], root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        is_old = "memory" in controllers.split(",")
        mount, name = ("memory", "memory.limit_in_bytes") if is_old else ("", "memory.max")
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            with suppress(OSError, ValueError):  # no such limit, or "max"
                limits.append(int((root / "sys/fs/cgroup" / mount / folder / name).read_text()))
    return min(limits)


def check_memory(work: str, n_bytes: float, way_out: str) -> None:
    if n_bytes > 1e8 and n_bytes > memory():
        raise InputError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory() / 1e9:,.1f} GB. {way_out}"
        )

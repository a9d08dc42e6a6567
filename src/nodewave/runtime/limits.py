"""The stated limits, and the refusal of work that cannot fit in memory."""

from pathlib import Path

import psutil

from nodewave.runtime.errors import InputError

MAX_NODES = 2**31 - 1  # positions are 32-bit
MAX_COLUMNS = 200_000
MAX_CLASSES = 10_000


def check_limit(what: str, count: int, limit: int, way_out: str) -> None:
    if count > limit:
        raise InputError(f"{what}: {count:,}, and the limit is {limit:,}. {way_out}")


def memory() -> int:
    """Return the bytes of memory that the machine, or the container, has."""
    total = psutil.virtual_memory().total
    container = Path("/sys/fs/cgroup/memory.max")
    quota = container.read_text().strip() if container.exists() else ""
    return min(total, int(quota)) if quota.isdigit() else total


def check_memory(work: str, n_bytes: float, way_out: str) -> None:
    if n_bytes > 1e8 and n_bytes > memory():
        raise InputError(
            f"{work} needs about {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory() / 1e9:,.1f} GB. {way_out}"
        )

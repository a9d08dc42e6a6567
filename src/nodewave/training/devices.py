"""Where the work runs, and on how many threads."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from nodewave.runtime.errors import InputError
from nodewave.runtime.forks import has_lost_threads

SMALL_STEP = 30_000_000  # multiplications a step below which a second thread gains nothing
_lock = threading.Lock()
_counts_found: list[int] = []  # one entry for each fit that is running


def find_device(name: str) -> torch.device:
    """Return the torch device of that name; ``auto`` is CUDA if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used here. Try 'cpu'.") from error


@contextmanager
def threads_for(work: float) -> Iterator[None]:
    """Run small steps on one thread, and then restore torch's count."""
    with _lock:
        # A thread that starts during another's fit would inherit its count of 1.
        found = _counts_found[0] if _counts_found else torch.get_num_threads()
        _counts_found.append(found)
        torch.set_num_threads(1 if work < SMALL_STEP or has_lost_threads("torch") else found)
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_counts_found.pop())

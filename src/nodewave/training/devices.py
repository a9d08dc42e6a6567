"""Where the work runs, and on how many threads."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from nodewave.runtime.errors import InputError
from nodewave.runtime.forks import has_lost_threads
from nodewave.runtime.kernels import n_cores

SMALL_STEP = 30_000_000  # multiplications a step below which a second thread gains nothing
_lock = threading.Lock()
_counts_found: list[int] = []  # one entry for each fit that is running


def find_device(name: str) -> torch.device:
    """Return the torch device of that name; ``auto`` is CUDA if there is a card that works."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _cuda_works() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"The device {name!r} cannot be used here. Try 'cpu'.") from error


@cache
def _cuda_works() -> bool:
    """A card may be found although this build of torch has no kernels for it, or it is full."""
    try:
        return (torch.ones(2, 2, device="cuda") @ torch.ones(2, device="cuda")).sum().item() == 4
    except RuntimeError as error:
        warnings.warn(f"Running on the CPU, as the GPU cannot be used: {error}", stacklevel=1)
        return False


def free_memory(device: torch.device) -> int:
    """Return the bytes of a GPU that no other program holds, and this one does not use."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


@contextmanager
def fitting_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Free some of it, or add --device cpu."
        ) from error


@contextmanager
def threads_for(work: float) -> Iterator[None]:
    """Run small steps on one thread, and then restore torch's count."""
    with _lock:
        # A thread that starts during another's fit would inherit its count of 1.
        found = _counts_found[0] if _counts_found else torch.get_num_threads()
        _counts_found.append(found)
        is_alone = work < SMALL_STEP or has_lost_threads("torch")
        torch.set_num_threads(1 if is_alone else min(found, n_cores()))
    try:
        yield
    finally:
        with _lock:
            torch.set_num_threads(_counts_found.pop())

"""Decide between the CPU kernels and plain torch, and run the kernels on torch's threads."""

import ctypes
import math
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodewave.linalg.rows import aligned
from nodewave.runtime.kernels import Kernel, in_threads, spans

SMALL_WORK = 2_000_000  # multiplications that take less time than waking a thread
LONG_WORK = 100_000_000  # multiplications that are worth taking the GIL for one more span
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def has_kernels(x: Tensor) -> bool:
    """Say whether the kernels serve ``x``. ``NODEWAVE_BACKEND=torch`` turns them off."""
    is_served = x.is_cpu and x.dtype in (torch.float32, torch.float64)
    return is_served and os.environ.get("NODEWAVE_BACKEND") != "torch"


def array(x: Tensor) -> np.ndarray:
    """Return a contiguous NumPy view of ``x``, for a kernel to read or fill."""
    return x.detach().contiguous().numpy()


def on_device(values: np.ndarray, device: torch.device) -> Tensor:
    """Return an array as a tensor, without waiting for the device's earlier work."""
    tensor = torch.from_numpy(np.require(values, requirements=["C", "W"]))
    if device.type == "cuda" and values.nbytes < 2**28:  # pinned memory is never given back
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def empty(like: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a new tensor. NumPy asks for huge pages, which fill ten times faster than torch's."""
    if math.prod(shape) < 1_000_000 or not has_kernels(like):
        return like.new_empty(shape)
    return torch.from_numpy(aligned(shape, f"f{like.itemsize}"))


def over_rows(kernel: Kernel, n_rows: int, work: int, *arguments: Any) -> None:
    """Call ``kernel(*arguments, start, stop)`` over all rows, on several threads if worth it."""
    n_threads = torch.get_num_threads() if work > SMALL_WORK else 1
    if n_threads == 1:
        kernel(*arguments, 0, n_rows)
        return
    # More spans than threads even out rows of unequal cost.
    queue, errors = iter(spans(n_rows, n_threads * min(work // LONG_WORK + 1, 8))), []

    def drain(_: object) -> None:
        try:
            for start, stop in queue:
                kernel(*arguments, start, stop)
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included
            errors.append(error)

    if team := openmp_team():
        team(_Task(drain), None, n_threads, 0)
    else:
        in_threads(drain, n_threads)
    if errors:
        raise errors[0]


@cache
def openmp_team() -> Any:
    """Find the entry to the OpenMP threads that torch has started.

    They spin between torch's calls, so a second pool would have to fight them for the cores. The
    process may hold other runtimes, so only the one that torch's own library links to is asked.
    """
    found = Path(torch.__file__).parent.glob("lib/libtorch_cpu.*")
    library = next((path for path in found if path.suffix in (".so", ".dylib")), None)
    return library and getattr(ctypes.CDLL(str(library)), "GOMP_parallel", None)

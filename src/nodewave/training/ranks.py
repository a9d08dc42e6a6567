"""Train as one of several processes. For a process that is alone, each function does nothing."""

import atexit
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch import distributed as dist

from nodewave.runtime import launch
from nodewave.runtime.errors import InputError

Value = TypeVar("Value")
_groups: WeakKeyDictionary[Any, dict[torch.device, Any]] = WeakKeyDictionary()


def are_joined() -> bool:
    return dist.is_available() and dist.is_initialized()


def count() -> int:
    return dist.get_world_size() if are_joined() else 1


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other ranks if torchrun started this one, and name the cause if one is lost."""
    try:
        if launch.by_torchrun() and not are_joined():
            _meet()
        yield
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error).lower()):
            raise
        if isinstance(error, dist.DistBackendError) and "ncclRemoteError" not in str(error):
            raise ConnectionError(f"The ranks cannot exchange tensors: {error}") from error
        raise ConnectionError(
            "Another rank has stopped or does not answer, so this one stops too. Start the job "
            "again; with a checkpoint, --resume (resume=True) goes on from there."
        ) from error


def _meet() -> None:
    try:
        dist.init_process_group("gloo", timeout=_timeout())
    except (RuntimeError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise ConnectionError(
            "The ranks could not meet. Check that all were started, and can reach --master-addr; "
            f"GLOO_SOCKET_IFNAME names the interface. {str(error).splitlines()[0]}"
        ) from error
    atexit.register(_leave)


def _leave() -> None:
    """End the groups' threads while Python still runs; later, they would abort the process."""
    gc.collect()
    if are_joined():
        dist.destroy_process_group()


def _timeout() -> timedelta:
    seconds = os.environ.get("NODEWAVE_TIMEOUT", "300")
    if not seconds.isdecimal():
        raise InputError(f"NODEWAVE_TIMEOUT must be a whole number of seconds, not {seconds!r}.")
    return timedelta(seconds=int(seconds))


def _group(device: torch.device) -> Any:
    """Return the group for tensors: NCCL if every rank has a GPU to itself, or else None."""
    known = _groups.setdefault(dist.group.WORLD, {})
    if device not in known:
        own = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else ""
        gpus, known[device] = _gathered(own), None
        is_apart = all(gpus) and len(set(gpus)) == count()
        if is_apart and dist.is_nccl_available() and "nccl" not in dist.get_backend():
            torch.cuda.set_device(device)
            known[device] = dist.new_group(backend="nccl", timeout=_timeout())
    return known[device]


def _gathered(value: str) -> list[str]:
    found = [""] * count()
    dist.all_gather_object(found, value)
    return found


def shared(value: Value) -> Value:
    """Return rank 0's value. Every rank computes it, but their sums may round differently."""
    if not are_joined():
        return value
    box = [value]
    dist.broadcast_object_list(box)
    return box[0]


def check_same_job(fingerprint: Callable[[], str]) -> None:
    if not are_joined():
        return
    found = _gathered(fingerprint())
    if others := [rank for rank, theirs in enumerate(found) if theirs != found[0]]:
        raise InputError(
            f"Rank {others[0]} has other data or settings than rank 0. Give every rank the same "
            "files and options, whole: each takes its own part of a batch."
        )


def own_part(items: np.ndarray) -> tuple[np.ndarray, int]:
    """Return this rank's part of a batch, and the factor on its loss: the ranks' are averaged."""
    own = items[dist.get_rank() :: count()] if are_joined() else items
    return (own, count()) if len(own) else (items[:1], 0)


def together(network: nn.Module) -> nn.Module:
    """Return the network in a form whose gradients are averaged over the ranks."""
    if not are_joined():
        return network
    group = _group(next(network.parameters()).device)
    # Batch statistics are averaged once an epoch instead. The option was renamed in torch 2.13.
    option = "forward_sync_buffers" if torch.__version__ >= "2.13" else "broadcast_buffers"
    settings: Any = {option: False, "gradient_as_bucket_view": True, "process_group": group}
    return nn.parallel.DistributedDataParallel(network, **settings)


def average(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks."""
    if are_joined():
        for tensor in tensors:
            dist.all_reduce(tensor.div_(count()), group=_group(tensor.device))

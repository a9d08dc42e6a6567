"""What a model tells the training loop, and one step of it: direct, or replayed on a GPU."""

import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nodewave.nn.backend import has_kernels, on_device
from nodewave.nn.dropout import Rng
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.optimizers import Optimizer

REHEARSALS = 2  # steps that fill the caches before one is recorded
_recording = threading.Lock()
Batch = tuple[Any, ...]


class Task(ABC):
    network: Any
    n_batches: int
    work: float  # rough multiplications a step
    is_steady: bool  # whether a batch is only floats and tensors, in a few shapes

    @abstractmethod
    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield this rank's part of each batch of one epoch."""

    @abstractmethod
    def loss(self, network: nn.Module, noise: Rng, *batch: Any) -> Tensor:
        """Return the loss of a batch, under the network or a wrapper of it."""

    def settings(self, epoch: int) -> dict[str, float]:
        """Return what else the history should note for this epoch."""
        return {}

    @abstractmethod
    def validate(self) -> tuple[float, float] | None:
        """Return the accuracy and the loss on the validation set, if there is one."""

    def truth(self, labels: Labels, weights: np.ndarray, right: Any = None) -> Tensor:
        """Weigh the ``right`` outputs by (copies, n_labels), in the form that a loss takes."""
        right = labels.matrix() if right is None else right
        return on_device(labels.target.truth(right, weights), self.network.device)


class Steps:
    def __init__(self, task: Task, optimizer: Optimizer, rng: np.random.Generator) -> None:
        self.task, self.optimizer, self.rng = task, optimizer, rng
        self.network, weight = ranks.together(task.network), optimizer.parameters[0]
        self.noise: Rng = rng if has_kernels(weight) else torch.Generator(weight.device)
        self.replays: dict[Any, Replay] = {}

    @cached_property
    def can_replay(self) -> bool:
        is_alone_on_gpu = self.optimizer.parameters[0].is_cuda and not ranks.are_joined()
        return is_alone_on_gpu and self.task.is_steady

    def take(self, rate: float, batch: Batch) -> Tensor:
        """Learn from a batch, and return its loss."""
        if isinstance(self.noise, torch.Generator):  # so that a checkpoint need save only rng
            self.noise.manual_seed(self.rng.bit_generator.random_raw())
        if not self.can_replay:
            return self._learn(rate, *batch)
        assert isinstance(self.noise, torch.Generator)
        shapes = tuple(getattr(part, "shape", None) for part in batch)
        if shapes not in self.replays:
            self.replays[shapes] = Replay(self.noise, (rate, *batch))
        replay = self.replays[shapes]
        try:
            return replay.run(self._learn, (rate, *batch))
        except RuntimeError as error:
            if replay.graph is not None or replay.n_runs <= REHEARSALS:
                raise
            warnings.warn(f"Steps run slower, as none could be recorded: {error}", stacklevel=1)
            # A broken recording can leave its generator unusable.
            self.noise = torch.Generator(self.noise.device).manual_seed(self.noise.initial_seed())
            self.can_replay = False
            return self._learn(rate, *batch)

    def _learn(self, rate: Any, *batch: Any) -> Tensor:
        loss = self.task.loss(self.network, self.noise, *batch)
        self.optimizer.step(loss, rate)
        return loss.detach()


class Replay:
    """A step as one CUDA graph. Python takes longer to start its kernels than they take to run."""

    def __init__(self, noise: torch.Generator, arguments: Batch) -> None:
        self.noise, self.n_runs = noise, 0
        number = torch.zeros((), dtype=torch.float32, device=noise.device)
        self.slots = [(part if isinstance(part, Tensor) else number).clone() for part in arguments]
        self.graph: torch.cuda.CUDAGraph | None = None

    def run(self, step: Callable[..., Tensor], arguments: Batch) -> Tensor:
        for slot, part in zip(self.slots, arguments):
            (slot.copy_ if isinstance(part, Tensor) else slot.fill_)(part)
        self.n_runs += 1
        if self.n_runs == REHEARSALS + 1:
            self._record(step)
        if self.graph is None:
            return step(*self.slots)
        self.graph.replay()
        return self.loss

    def _record(self, step: Callable[..., Tensor]) -> None:
        graph = torch.cuda.CUDAGraph()
        with _recording, torch.cuda.device(self.noise.device):
            graph.register_generator_state(self.noise)
            aside = _stream(self.noise.device)
            with torch.cuda.stream(aside), torch.cuda.graph(graph, None, aside, "thread_local"):
                self.loss = step(*self.slots)
        self.graph = graph


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)

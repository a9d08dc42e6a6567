"""What a model tells the training loop, and one step of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nodewave.nn.backend import has_kernels, on_device
from nodewave.nn.dropout import Rng
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.optimizers import Optimizer

Batch = tuple[Any, ...]


class Task(ABC):
    network: Any
    n_batches: int
    work: float  # rough multiplications a step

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

    def take(self, rate: float, batch: Batch) -> Tensor:
        """Learn from a batch, and return its loss."""
        if isinstance(self.noise, torch.Generator):  # so that a checkpoint need save only rng
            self.noise.manual_seed(self.rng.bit_generator.random_raw())
        loss = self.task.loss(self.network, self.noise, *batch)
        self.optimizer.step(loss, rate)
        return loss.detach()

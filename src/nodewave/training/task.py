"""What a model tells the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor, nn

from nodewave.nn.backend import on_device
from nodewave.nn.dropout import Rng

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

    def truth(self, right: np.ndarray, weights: np.ndarray) -> Tensor:
        """Weigh the right outputs by (copies, n_labels), in the form that a loss takes."""
        weighted = np.multiply(right.T, weights[:, None], dtype=np.float32, order="C")
        return on_device(weighted, self.network.device)

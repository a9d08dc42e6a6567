"""Train the signal network on shuffled batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nodewave.features.scaling import Scaler
from nodewave.linalg.matrices import Matrix, dense
from nodewave.linalg.rows import row_blocks
from nodewave.nn.backend import on_device
from nodewave.nn.dropout import Rng
from nodewave.nn.signal_network import SignalNetwork
from nodewave.runtime.kernels import spans
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.devices import free_memory
from nodewave.training.losses import by_class, validation_score
from nodewave.training.steps import Batch, Task


class Examples(NamedTuple):
    """Unscaled signals, and the labels of those that are used."""

    values: Matrix
    labels: Labels


def batch_of(network: SignalNetwork, scaler: Scaler, values: Matrix) -> Tensor:
    """Scale a few signals as they are needed, so that no scaled copy of all is held."""
    batch = on_device(scaler.apply(dense(values)), network.device)
    return batch.reshape(-1, network.architecture.n_nodes, network.architecture.n_channels)


@torch.no_grad()
def logits_of(network: SignalNetwork, scaler: Scaler, values: Matrix, rows: np.ndarray) -> Tensor:
    shape = network.architecture
    widest = max([shape.n_channels, *(stage.n_filters for stage in shape.stages)])
    size = int(np.clip(4_000_000 // (shape.n_nodes * widest), 16, 512))
    batches = np.split(rows, range(size, len(rows), size))
    return torch.cat([network(batch_of(network, scaler, values[batch])) for batch in batches])


@dataclass
class SignalTask(Task):
    """The target's loss, with class weights and label smoothing."""

    network: SignalNetwork
    scaler: Scaler
    examples: Examples
    batch_size: int
    smoothing: float
    validation: Examples | None = None
    class_weights: np.ndarray | None = None
    picture: tuple[int, int] | None = None  # whose pixels are shifted a little in each step

    def __post_init__(self) -> None:
        self.resident, n = self._resident(), self.batch_size
        # Batches of nearly one size: a last one of a few signals would upset the statistics.
        self.n_batches = -(-len(self.examples.labels.values) // n)
        blocks: Any = self.network.blocks
        steps = (b.operator.shape[0] * min(b.filter.costs(b.operator, n).values()) for b in blocks)
        self.work = float(n * sum(steps) + (n + 20) * self.network.weights[0].numel())

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Batch]:
        values, labels = self.examples
        order = rng.permutation(len(labels.values))
        for start, stop in spans(len(order), self.n_batches):
            own, factor = ranks.own_part(order[start:stop])
            if self.resident is None:
                signals = batch_of(self.network, self.scaler, values[labels.positions[own]])
            else:
                signals = self.resident.index_select(0, on_device(own, self.resident.device))
            if self.picture:
                shifts = rng.integers(3, size=(2, stop - start))[:, : len(own)]
                signals = _shifted(signals, self.picture, shifts)
            right = labels.take(own).matrix() * (1 - self.smoothing)
            right += self.smoothing / labels.target.n_outputs
            total: Any = stop - start
            if (weights := self.class_weights) is not None:
                right, total = right * weights, weights[labels.values[order[start:stop]]].sum()
            yield signals, self.truth(labels, np.full((1, 1), factor / total), right)

    def loss(self, network: nn.Module, noise: Rng, *batch: Any) -> Tensor:
        signals, truth = batch
        target = self.examples.labels.target
        return target.loss(by_class(network(signals, noise), target.n_outputs), truth)

    def validate(self) -> tuple[float, float] | None:
        if self.validation is None:
            return None
        values, labels = self.validation
        logits = logits_of(self.network, self.scaler, values, labels.positions)
        return validation_score(logits, self.truth(labels, np.ones((1, 1)) / len(logits)))

    def _resident(self) -> Tensor | None:
        """Keep the scaled signals on a GPU, if they leave it most of its memory."""
        (values, labels), device = self.examples, self.network.device
        size = len(labels.values), *self.network.architecture[:2]
        if device.type != "cuda" or 16 * np.prod(size) > free_memory(device):
            return None
        signals = torch.empty(size, device=device)
        for block in row_blocks(signals.flatten(1)):
            signals[block] = batch_of(self.network, self.scaler, values[labels.positions[block]])
        return signals


def _shifted(signals: Tensor, picture: tuple[int, int], shifts: np.ndarray) -> Tensor:
    """Move each picture by its shifts less 1, down and across, repeating its border."""
    rows, columns = (
        (np.arange(n) + own[:, None] - 1).clip(0, n - 1) for n, own in zip(picture, shifts)
    )
    pixels = (rows[:, :, None] * picture[1] + columns[:, None]).reshape(len(signals), -1, 1)
    return signals.gather(1, on_device(pixels, signals.device))

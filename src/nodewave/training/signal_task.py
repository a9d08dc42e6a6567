"""Train the signal network on shuffled batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from nodewave.algorithms.scaling import Scaler
from nodewave.kernels import spans
from nodewave.nn.signal_network import SignalNetwork
from nodewave.tables.matrices import Matrix, dense
from nodewave.training.loop import Score


class Examples(NamedTuple):
    """Which rows of the unscaled signals to use, and their class codes."""

    values: Matrix
    rows: np.ndarray
    codes: np.ndarray


def batch_of(network: SignalNetwork, scaler: Scaler, values: Matrix) -> Tensor:
    """Scale a few signals as they are needed, so that no scaled copy of all is held."""
    shape = network.architecture
    batch = torch.from_numpy(scaler.apply(dense(values)))
    return batch.reshape(-1, shape.n_nodes, shape.n_channels).to(network.biases[0].device)


@torch.no_grad()
def logits_of(network: SignalNetwork, scaler: Scaler, values: Matrix, rows: np.ndarray) -> Tensor:
    shape = network.architecture
    widest = max([shape.n_channels, *(stage.n_filters for stage in shape.stages)])
    size = int(np.clip(4_000_000 // (shape.n_nodes * widest), 16, 512))
    batches = np.split(rows, range(size, len(rows), size))
    return torch.cat([network(batch_of(network, scaler, values[batch])) for batch in batches])


class SignalTask:
    """Weighted cross-entropy with label smoothing."""

    def __init__(
        self,
        network: SignalNetwork,
        scaler: Scaler,
        examples: Examples,
        validation: Examples | None,
        batch_size: int,
        class_weights: np.ndarray,
        smoothing: float,
    ) -> None:
        self.network, self.scaler, self.smoothing = network, scaler, smoothing
        self.examples, self.validation = examples, validation
        self.device = network.biases[0].device
        self.class_weights = torch.tensor(class_weights, dtype=torch.float32, device=self.device)
        # Batches of nearly one size: a last one of a few signals would upset the statistics.
        self.n_batches = -(-len(examples.rows) // batch_size)
        filtering = sum(
            s.laplacian.shape[0] * s.n_filters * s.n_terms for s in network.architecture.stages
        )
        self.work = float(batch_size * (filtering + network.weights[0].numel()))

    def losses(self, epoch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        values, rows, codes = self.examples
        order = rng.permutation(len(rows))
        for start, stop in spans(len(order), self.n_batches):
            chosen = order[start:stop]
            logits = self.network(batch_of(self.network, self.scaler, values[rows[chosen]]), rng)
            targets = torch.from_numpy(codes[chosen]).to(self.device)
            yield cross_entropy(logits, targets, self.class_weights, label_smoothing=self.smoothing)

    def settings(self, epoch: int) -> dict[str, float]:
        return {}

    def validate(self) -> Score | None:
        if self.validation is None:
            return None
        values, rows, codes = self.validation
        logits = logits_of(self.network, self.scaler, values, rows)
        targets = torch.from_numpy(codes).to(self.device)
        accuracy = (logits.argmax(1) == targets).double().mean().item()
        return Score(accuracy, cross_entropy(logits, targets).item())

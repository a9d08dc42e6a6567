"""Train a network that reads labels: each step shows it some, and asks for the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from nodewave.linalg.matrices import Matrix
from nodewave.nn.backend import on_device
from nodewave.nn.dropout import Rng
from nodewave.nn.operator import Operator, as_input
from nodewave.nn.residual_network import Messages, ResidualNetwork
from nodewave.targets.target import Labels
from nodewave.training.losses import by_class
from nodewave.training.steps import Batch, Task

SHOWN = 0.3, 0.8  # the share varies, so that the network copes with more labels later


class GraphInputs(NamedTuple):
    x: Tensor | Operator
    known: Tensor  # the labels, each followed by a 1
    placed: Operator  # which moves them to their nodes
    messages: Messages

    @classmethod
    def of(cls, x: Matrix, labels: Labels, messages: Messages, device: torch.device) -> Self:
        ones = np.ones(len(labels.values), np.float32)
        placed = sparse.csr_array(
            (ones, (labels.positions, range(len(ones)))), (x.shape[0], len(ones))
        )
        known = on_device(np.c_[labels.matrix(), ones].astype(np.float32), device)
        return cls(as_input(x, device), known, Operator(placed), messages)

    def run(self, network: nn.Module, shown: Tensor, rng: Rng = None) -> Tensor:
        return network(self.x, self.known * shown[:, None], self.placed, self.messages, rng)

    @torch.no_grad()
    def scores(self, network: nn.Module, shown: np.ndarray) -> np.ndarray:
        return self.run(network, on_device(shown, self.known.device)).cpu().numpy()


@dataclass
class MaskedLabels(Task):
    network: ResidualNetwork
    given: GraphInputs
    labels: Labels
    seen: np.ndarray
    n_batches = 1

    def __post_init__(self) -> None:
        shape = self.network.architecture
        self.work = float(self.given.x.shape[0] * shape.depth * 2 * shape.width**2)

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Batch]:
        is_shown = self.seen & (rng.random(len(self.seen)) < rng.uniform(*SHOWN))
        asked = self.seen & ~is_shown
        truth = self.truth(self.labels, asked[None] / max(asked.sum(), 1))
        yield on_device(is_shown, self.network.device), truth

    def loss(self, network: nn.Module, noise: Rng, *batch: Any) -> Tensor:
        shown, truth = batch
        scores = self.given.placed.T @ self.given.run(network, shown, noise)
        return self.labels.target.loss(by_class(scores, self.labels.target.n_outputs), truth)

    def validate(self) -> None:
        return None

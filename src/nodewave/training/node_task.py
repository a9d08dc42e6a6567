"""Train the node network: on the whole graph at once, or on sampled neighbourhoods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import Matrix
from nodewave.nn.backend import on_device
from nodewave.nn.dropout import Rng
from nodewave.nn.node_network import NodeNetwork
from nodewave.nn.operator import Operator
from nodewave.runtime.kernels import spans
from nodewave.targets.target import Labels
from nodewave.training import losses, ranks
from nodewave.training.node_batches import Inputs, network_inputs
from nodewave.training.schedules import Schedule
from nodewave.training.steps import Batch, Task

MOST_VALIDATED = 5000  # nodes, when their neighbourhoods are sampled


class Objective(NamedTuple):
    """The supervised loss, and λ by epoch if there are two views."""

    class_weights: np.ndarray | None
    seen: Any = True  # which labels each copy trains on, (copies, n_labels)
    is_squared: bool = False  # a sum of squared errors, in place of the target's mean loss
    consistency: Schedule | None = None
    temperature: float | None = None  # of a sharpened target, in place of the views' distance


@dataclass
class NodeTask(Task):
    """``L0 + λ(t) · disagreement``; with one view, ``L0`` on the labels' receptive field alone.

    With a ``batch_size``, a step sees that many labels, and compares the views on as many nodes
    drawn at random.
    """

    network: NodeNetwork
    features: Matrix
    views: Sequence[View]
    objective: Objective
    labels: Labels
    validation: Labels | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        target, n_labels, size = self.labels.target, len(self.labels.values), self.batch_size
        self.n_batches = -(-n_labels // (size or n_labels))
        self.weights = self._weights(self.labels, self.objective.seen) * self.n_batches
        self.weights *= n_labels if self.objective.is_squared else 1
        self.supervised_loss = losses.squared_error if self.objective.is_squared else target.loss
        counts = abs(self.labels.matrix().sum(axis=0))[:, None] + 3.0
        self.prior = on_device((counts / counts.sum()).astype(np.float32), self.network.device)
        # With few labels a class, the sharpened target would give every node to the leading class,
        # so it is pulled towards the prior. With more labels, that would only add bias.
        self.pull = max(0.8 - n_labels / target.n_outputs / 15, 0)
        self.held_out = self.validation and self._held_out(self.validation)
        self.first = self._batch(np.arange(n_labels)[:size], np.random.default_rng(0))
        self.work = _work(self.first[0], self.network)

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Batch]:
        weight = self.settings(epoch).get("lambda", 0.0)
        if not self.batch_size:
            yield (weight,)
            return
        order = rng.permutation(len(self.labels.values))
        for start, stop in spans(len(order), self.n_batches):
            yield weight, *self._batch(order[start:stop], rng)

    def loss(self, network: nn.Module, noise: Rng, *batch: Any) -> Tensor:
        weight, (inputs, truth, n_drawn) = batch[0], batch[1:] or self.first
        n_classes, temperature = self.labels.target.n_outputs, self.objective.temperature
        outputs = taught = network(inputs.features, inputs.views, noise)
        if n_drawn:
            taught, outputs = zip(*(logits.tensor_split([-n_drawn]) for logits in outputs))
        taught = map(inputs.pick, taught if temperature is not None else taught[:1])
        loss, *more = (self.supervised_loss(losses.by_class(x, n_classes), truth) for x in taught)
        loss = (loss + more[0]) / 2 if more else loss
        if self.objective.consistency is None:
            return loss
        if temperature is None:
            return loss + weight * losses.disagreement(outputs, n_classes)
        gap = losses.SharpenedLoss.apply(temperature, self.prior, self.pull, *outputs)
        return loss + weight * gap

    def settings(self, epoch: int) -> dict[str, float]:
        consistency = self.objective.consistency
        return {} if consistency is None else {"lambda": float(consistency(epoch))}

    @torch.no_grad()
    def validate(self) -> tuple[float, float] | None:
        if not self.held_out:
            return None
        inputs, truth = self.held_out
        logits = self.network(inputs.features, inputs.views)[0]
        return losses.validation_score(inputs.pick(logits), truth)

    def _batch(self, rows: np.ndarray, rng: np.random.Generator) -> tuple[Inputs, Tensor, int]:
        """Return the inputs and the truth of this rank's part, and how many drawn nodes end it."""
        own, factor = ranks.own_part(rows)
        labels, drawn, seed = self.labels.take(own), own[:0], None
        if self.batch_size:
            seed = int(rng.integers(2**62))
            if len(self.views) > 1:
                n_drawn = -(-self.batch_size // ranks.count()) * ranks.count()
                drawn, _ = ranks.own_part(rng.integers(self.views[0].n_nodes, size=n_drawn))
        nodes = np.append(labels.positions, drawn)
        inputs = network_inputs(self.network, self.features, self.views, nodes, seed)
        return inputs, self.truth(labels, factor * self.weights[:, own]), len(drawn)

    def _held_out(self, labels: Labels) -> tuple[Inputs, Tensor]:
        if self.batch_size:
            order = np.random.default_rng(0).permutation(len(labels.values))
            labels = labels.take(order[:MOST_VALIDATED])
        seed = 0 if self.batch_size else None
        inputs = network_inputs(self.network, self.features, self.views[:1], labels.positions, seed)
        return inputs, self.truth(labels, self._weights(labels))

    def _weights(self, labels: Labels, seen: Any = True) -> np.ndarray:
        """Return each label's share in each copy's loss, (copies, n_labels)."""
        by_class = self.objective.class_weights
        weights = (np.ones(len(labels.values)) if by_class is None else by_class[labels.values])[
            None
        ] * seen
        return weights / weights.sum(axis=1, keepdims=True)


def _work(inputs: Inputs, network: NodeNetwork) -> float:
    x, n_products = inputs.features, 1 + (network.architecture.hops or 0)
    entries = x.matrix.nnz if isinstance(x, Operator) else x.numel()
    entries += sum(v[0].matrix.nnz * n_products + 8 * v[0].shape[0] for v in inputs.views if v)
    return float(entries * network.layers[0].weight.shape[1])

"""Train the node network on a whole graph at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nodewave.nn.node_network import NodeNetwork, View
from nodewave.nn.operator import Operator
from nodewave.tables.matrices import Matrix
from nodewave.training.loop import Score
from nodewave.training.losses import (
    by_class,
    disagreement,
    sharpened_loss,
    supervised_loss,
    targets_by_class,
)
from nodewave.training.schedules import Schedule


class Labelled(NamedTuple):
    """Nodes by position, and their class codes."""

    positions: np.ndarray
    codes: np.ndarray


class Objective(NamedTuple):
    """The supervised loss, and λ by epoch if there are two views."""

    class_weights: np.ndarray
    folds: np.ndarray | None = None  # copy i does not train on the labels of fold i
    loss: str = "cross_entropy"
    consistency: Schedule | None = None
    temperature: float | None = None  # of a sharpened target, in place of the views' distance


class Inputs(NamedTuple):
    features: Tensor | Operator
    views: list[View]
    rows: Tensor | None  # of the outputs that are wanted, unless all are

    def pick(self, logits: Tensor) -> Tensor:
        return logits if self.rows is None else logits.index_select(0, self.rows)


def network_inputs(
    network: NodeNetwork,
    features: Matrix,
    views: Sequence[sparse.csr_array],
    nodes: np.ndarray | None = None,
) -> Inputs:
    """Prepare the whole graph or, for one view, only what can reach the outputs of ``nodes``."""
    depth, device = len(network.layers), network.layers[0].weight.device
    operators: list[View]
    rows, hops = None, network.architecture.hops
    if nodes is not None and hops == 0:
        operators, features = [[Operator(sparse.csr_array((0, 0)))]], features[nodes]
    elif nodes is None or hops or len(views) > 1:
        rows = None if nodes is None else torch.tensor(nodes, device=device)
        made = {id(view): Operator(view, symmetric=True).to(device) for view in views}
        operators = [[made[id(view)]] * depth for view in views]
    else:
        blocks: list[Operator] = []
        for _ in range(depth):
            block = views[0][nodes]
            nodes = np.flatnonzero(np.bincount(block.indices, minlength=1))
            blocks.insert(0, Operator(block[:, nodes]).to(device))
        operators, features = [blocks], features[nodes]
    if sparse.issparse(features):
        return Inputs(Operator(features).to(device), operators, rows)
    return Inputs(torch.from_numpy(features).to(device), operators, rows)


class NodeTask:
    """``L0 + λ(t) · disagreement``; with one view, ``L0`` on the labels' receptive field alone."""

    n_batches = 1

    def __init__(
        self,
        network: NodeNetwork,
        features: Matrix,
        views: Sequence[sparse.csr_array],
        objective: Objective,
        labelled: Labelled,
        validation: Labelled | None = None,
    ) -> None:
        self.network, self.objective = network, objective
        self.n_classes = network.architecture.sizes[-1]
        self.device = network.layers[0].weight.device
        self.inputs = network_inputs(network, features, views, labelled.positions)
        self.targets = self._targets(labelled, objective.folds)
        counts = torch.tensor(np.bincount(labelled.codes, minlength=self.n_classes) + 3.0)
        self.prior = (counts / counts.sum()).to(self.targets)[:, None]
        # With few labels a class, a sharpened target would hand every node to whichever class
        # leads. With more, they hold it back, and a prior that may be wrong would only harm.
        self.pull = max(0.8 - len(labelled.codes) / self.n_classes / 15, 0)
        self.held_out = validation and (
            network_inputs(network, features, views[:1], validation.positions),
            self._targets(validation),
        )
        x = self.inputs.features
        entries = x.matrix.nnz if isinstance(x, Operator) else x.numel()
        entries += sum(
            view[0].matrix.nnz * (1 + (network.architecture.hops or 0)) + 8 * view[0].shape[0]
            for view in self.inputs.views
        )
        self.work = float(entries * network.layers[0].weight.shape[1])

    def losses(self, epoch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        inputs, (*_, name, consistency, temperature) = self.inputs, self.objective
        outputs = self.network(inputs.features, inputs.views, rng)
        taught = outputs if temperature is not None else outputs[:1]
        losses = [supervised_loss(name, inputs.pick(logits), self.targets) for logits in taught]
        loss = losses[0] if len(losses) == 1 else (losses[0] + losses[1]) / 2
        if consistency is None:
            yield loss
        elif temperature is None:
            yield loss + consistency(epoch) * disagreement(outputs, self.n_classes)
        else:
            yield loss + consistency(epoch) * sharpened_loss(
                outputs, temperature, self.prior, self.pull
            )

    def settings(self, epoch: int) -> dict[str, float]:
        consistency = self.objective.consistency
        return {} if consistency is None else {"lambda": float(consistency(epoch))}

    @torch.no_grad()
    def validate(self) -> Score | None:
        if not self.held_out:
            return None
        inputs, targets = self.held_out
        scores = (
            by_class(inputs.pick(self.network(inputs.features, inputs.views)[0]), self.n_classes)
            .log_softmax(1)
            .mean(0)
        )
        hits = targets[0].gather(0, scores.max(0, keepdim=True).indices)
        return Score(round(hits.sum().item(), 6), -(scores * targets[0]).sum().item())

    def _targets(self, labelled: Labelled, folds: np.ndarray | None = None) -> Tensor:
        copies = self.network.architecture.copies
        weights = np.tile(self.objective.class_weights[labelled.codes], (copies, 1))
        if folds is not None:
            weights = weights * (folds != np.arange(copies)[:, None])
        shares = torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32)
        return targets_by_class(torch.tensor(labelled.codes), shares, self.n_classes).to(
            self.device
        )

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
from nodewave.training.losses import by_class, disagreement, supervised_loss, targets_by_class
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


class Inputs(NamedTuple):
    features: Tensor | Operator
    views: list[View]


def network_inputs(
    network: NodeNetwork,
    features: Matrix,
    views: Sequence[sparse.csr_array],
    nodes: np.ndarray | None = None,
) -> Inputs:
    """Prepare the whole graph or, for one view, only what can reach the outputs of ``nodes``."""
    depth, device = len(network.layers), network.layers[0].weight.device
    operators: list[View]
    if nodes is None:
        operators = [[Operator(view, symmetric=True).to(device)] * depth for view in views]
    else:
        blocks: list[Operator] = []
        for _ in range(depth):
            rows = views[0][nodes]
            nodes = np.flatnonzero(np.bincount(rows.indices, minlength=1))
            blocks.insert(0, Operator(rows[:, nodes]).to(device))
        operators, features = [blocks], features[nodes]
    if sparse.issparse(features):
        return Inputs(Operator(features).to(device), operators)
    return Inputs(torch.from_numpy(features).to(device), operators)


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
        only = labelled.positions if objective.consistency is None else None
        self.inputs = network_inputs(network, features, views, only)
        self.rows = torch.tensor(labelled.positions, device=self.device)
        self.targets = self._targets(labelled, objective.folds)
        self.held_out = validation and (
            network_inputs(network, features, views[:1], validation.positions),
            self._targets(validation),
        )
        x = self.inputs.features
        entries = x.matrix.nnz if isinstance(x, Operator) else x.numel()
        entries += sum(view[0].matrix.nnz + 8 * view[0].shape[0] for view in self.inputs.views)
        self.work = float(entries * network.layers[0].weight.shape[1])

    def losses(self, epoch: int, rng: np.random.Generator) -> Iterator[Tensor]:
        outputs = self.network(*self.inputs, rng)
        name, consistency = self.objective.loss, self.objective.consistency
        if consistency is None:
            yield supervised_loss(name, outputs[0], self.targets)
        else:
            loss = supervised_loss(name, outputs[0].index_select(0, self.rows), self.targets)
            yield loss + consistency(epoch) * disagreement(outputs, self.n_classes)

    @torch.no_grad()
    def validate(self) -> Score | None:
        if not self.held_out:
            return None
        inputs, targets = self.held_out
        scores = by_class(self.network(*inputs)[0], self.n_classes).log_softmax(1).mean(0)
        hits = targets[0].gather(0, scores.max(0, keepdim=True).indices)
        return Score(round(hits.sum().item(), 6), -(scores * targets[0]).sum().item())

    def _targets(self, labelled: Labelled, folds: np.ndarray | None = None) -> Tensor:
        weights = self.objective.class_weights[labelled.codes][None]
        if folds is not None:
            weights = weights * (folds != np.arange(self.network.architecture.copies)[:, None])
        shares = torch.tensor(weights / weights.sum(axis=1, keepdims=True), dtype=torch.float32)
        return targets_by_class(torch.tensor(labelled.codes), shares, self.n_classes).to(
            self.device
        )

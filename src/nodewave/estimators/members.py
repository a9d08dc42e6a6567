"""The members of the default method. Each is the one node network, with a copy for every fold."""

from typing import NamedTuple

import numpy as np
import torch

from nodewave.algorithms.diffusion import class_scores, spread
from nodewave.estimators.node_inputs import NodeInputs
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.training.loop import History, Progress, make_plan, train
from nodewave.training.node_task import Labelled, NodeTask, Objective, network_inputs
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import ramp

FLOOR = -6.0  # no member can veto a class by a log-probability below this


class Recipe(NamedTuple):
    """``source`` names a matrix of `NodeInputs`, and ``sees`` what it is made of."""

    source: str
    sees: str
    start: float  # its weight in the blend before any evidence
    hidden: tuple[int, ...] = ()
    hops: int | None = 0
    input_dropout: float = 0.0
    epochs: int = 60
    rate: float = 0.1
    decay: float = 0.1  # weight decay times the number of labels (and of classes, if it has layers)
    is_dual: bool = False


RECIPES = {
    "deep": Recipe("full", "both", 0.5, (32,), 8, 0.5, 120, 0.04, 1.2, is_dual=True),
    "gcn": Recipe("full", "both", 0.2, (32,), None, 0.5, 80, 0.03, 1.5),
    "neighborhood": Recipe("neighborhood", "both", 0.2, (32,), 0, 0.4, 80, 0.03, 1.5),
    "linear": Recipe("features", "features", 0.1, input_dropout=0.3),
    "perceptron": Recipe("reduced", "features", 0.1, (32,), 0, 0.2, 80, 0.03, 1.5),
    "roles": Recipe("roles", "graph", 0.05),
    "diffusion": Recipe("", "graph", 0.15),
    "prior": Recipe("", "nothing", 0.0),
}


class Folds(NamedTuple):
    """Copy ``i`` leaves out the labels of fold ``i``, and the last copy has them all."""

    numbers: np.ndarray  # by label; -1 is never left out
    n_folds: int

    def shares(self) -> np.ndarray:
        """Return each copy's part in the member's answer."""
        return np.append(np.full(self.n_folds, 0.5 / self.n_folds), 0.5).astype(np.float32)

    def trained_on(self) -> np.ndarray:
        return self.numbers[:, None] != np.arange(self.n_folds + 1)


def train_member(
    recipe: Recipe,
    inputs: NodeInputs,
    labelled: Labelled,
    folds: Folds,
    seed: int,
    device: torch.device,
    progress: Progress | None,
) -> tuple[NodeNetwork, History]:
    x, sizes = getattr(inputs, recipe.source), np.bincount(labelled.codes)
    # A dense feature says more than a word does, so fewer of them can be dropped.
    input_dropout = recipe.input_dropout / (
        2 if recipe.source == "full" and isinstance(x, np.ndarray) else 1
    )
    architecture = Architecture(
        (x.shape[1], *recipe.hidden, len(sizes)), 0.6 if recipe.is_dual else 0.5, input_dropout,
        copies=folds.n_folds + 1, hops=recipe.hops, node_dropout=0.3 * recipe.is_dual,
    )  # fmt: skip
    network = NodeNetwork(architecture, torch.Generator().manual_seed(seed)).to(device)
    objective, decay = Objective(np.ones(len(sizes)), folds.numbers), recipe.decay / sizes.sum()
    if recipe.hidden:
        decay = min(decay / len(sizes), 2e-3)
    if recipe.is_dual:  # its own guesses would feed the larger classes unless all weigh the same
        consistency = ramp("linear", 1.5, 0.6 * recipe.epochs)
        objective = Objective(1 / sizes, folds.numbers, consistency=consistency, temperature=0.2)
    task = NodeTask(network, x, [inputs.view] * (1 + recipe.is_dual), objective, labelled)
    optimizer = Optimizer("adam", [(part, decay) for part in network.parameters()])
    history, _ = train(
        task, optimizer, make_plan(recipe.epochs, recipe.rate, "constant", None), seed, progress
    )
    return network, history


@torch.no_grad()
def member_logits(
    name: str, network: NodeNetwork | None, inputs: NodeInputs, labelled: Labelled, folds: Folds
) -> np.ndarray:
    """Return (n_nodes, copies, n_classes)."""
    n_nodes, copies = inputs.graph.n_nodes, folds.n_folds + 1
    if network is not None:
        given = network_inputs(network, getattr(inputs, RECIPES[name].source), [inputs.view])
        return network(given.features, given.views)[0].cpu().numpy().reshape(n_nodes, copies, -1)
    seeds = np.zeros((n_nodes, copies, labelled.codes.max() + 1), dtype=np.float32)
    seeds[labelled.positions, :, labelled.codes] = folds.trained_on()
    if name == "prior":
        return np.broadcast_to(np.log(seeds.sum(axis=0) + 1), seeds.shape)
    return class_scores(spread(inputs.step, seeds.reshape(n_nodes, -1)).reshape(seeds.shape))


def votes_of(logits: np.ndarray) -> np.ndarray:
    """Return softly floored log-probabilities for (n_nodes, n_classes)."""
    odds = torch.tensor(logits).T.contiguous().softmax(0)
    return odds.add_(np.exp(FLOOR)).log_().T.numpy()


def answer_of(logits: np.ndarray, folds: Folds) -> np.ndarray:
    """Return the votes of all copies together."""
    return votes_of(np.einsum("nkc,k->nc", logits, folds.shares()))

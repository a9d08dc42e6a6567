"""Members that are the node network, with a copy for every fold."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch.func import functional_call

from nodewave.ensemble.member import Influence, Member, Problem
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import Matrix, dense, join
from nodewave.linalg.rows import LazyRows, held
from nodewave.nn.node_network import Architecture, NodeNetwork
from nodewave.training.loop import History, Job, train
from nodewave.training.node_batches import Inputs, network_inputs, node_outputs
from nodewave.training.node_task import NodeTask, Objective
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan, ramp

# In a step of a member that sees each node alone: labels, and labels times outputs.
MOST_AT_ONCE, MOST_SCORES = 20_000, 4_000_000


class Recipe(NamedTuple):
    hidden: tuple[int, ...] = (32,)
    hops: int | None = 0
    input_dropout: float = 0.0
    epochs: int = 80
    rate: float = 0.03
    decay: float = 1.5  # weight decay times the number of labels (and of classes, if it has layers)
    is_dual: bool = False


LINEAR = Recipe(hidden=(), epochs=60, rate=0.1, decay=0.1)


@dataclass
class NetworkMember(Member):
    recipe: ClassVar[Recipe]
    cost = 1
    network: Any = None
    history: History = field(default_factory=dict)

    @abstractmethod
    def features(self, inputs: NodeInputs) -> Matrix:
        """Return what the network is fed."""

    def effects(self, inputs: NodeInputs, x: Matrix, node: int, by_input: np.ndarray) -> Any:
        """Turn what each input adds to a score into what each of the user's features adds."""
        return by_input[:, : inputs.features.shape[1]]

    def recipe_for(self, problem: Problem) -> Recipe:
        return self.recipe

    def modules(self) -> list[Any]:
        return [self.network]

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        (inputs, labels, folds, *_), recipe = problem, self.recipe_for(problem)
        x, n_outputs, n_labels = self.features(inputs), labels.target.n_outputs, len(labels.values)
        # A dense feature says more than a word does, so fewer of them can be dropped.
        is_dense = recipe.hops != 0 and isinstance(x, np.ndarray)
        rates = 0.6 if recipe.is_dual else 0.5, recipe.input_dropout / (1 + is_dense)
        widths, copies = (x.shape[1], *recipe.hidden, n_outputs), len(folds.shares)
        shape = Architecture(widths, *rates, True, copies, recipe.hops, 0.3 * recipe.is_dual)
        network = NodeNetwork(shape, torch.Generator().manual_seed(job.seed)).to(job.device)
        objective, decay = Objective(None, folds.seen()), recipe.decay / n_labels
        decay = min(decay / n_outputs, 2e-3) if recipe.hidden else decay
        if recipe.is_dual:
            # Its own guesses would favour the larger classes, unless all weigh alike.
            consistency = ramp("linear", 1.5, 0.6 * recipe.epochs)
            objective = Objective(
                1 / labels.matrix().sum(axis=0), folds.seen(), False, consistency, temperature=0.2
            )
        batch_size, plan = None, Plan(recipe.epochs, recipe.rate)
        if recipe.hops == 0 and n_labels > (most := min(MOST_AT_ONCE, MOST_SCORES // n_outputs)):
            epochs = max(recipe.epochs * most // 2 // n_labels, 2)
            batch_size, plan = most // 4, Plan(int(epochs), recipe.rate, "one_cycle")
        views = [inputs.view] * (1 + recipe.is_dual)
        task = NodeTask(network, x, views, objective, labels, None, batch_size)
        optimizer = Optimizer("adam", [(part, decay) for part in network.parameters()])
        fitted = replace(self, network=network, history=train(task, optimizer, plan, job)[0])
        return fitted, fitted.run(inputs, x)

    def predict(self, problem: Problem) -> Matrix:
        return self.run(problem.inputs, self.features(problem.inputs))

    def run(self, inputs: NodeInputs, x: Matrix) -> Matrix:
        scores = node_outputs(self.network, x, inputs.view)
        return scores if self.network.architecture.hops == 0 else held(scores)

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        """A feature's effect is its value times its gradient. A label's pull is how far a step on
        its loss would move the node: the product of two gradients, for all labels in one pass."""
        (inputs, labels, folds, *_), network = problem, self.network
        x, seed = self.features(inputs), 0 if inputs.is_large else None
        # One more input, which only the node has, shows how much of a gradient is the node's own.
        mark = (np.arange(x.shape[0]) == row).astype(np.float32)[:, None]
        marked = LazyRows(len(mark), lambda rows: join([x[rows], mark[rows]], 1))
        near = network_inputs(network, marked, [inputs.view], np.array([row]), seed)
        weights = {n: part.detach() for n, part in network.named_parameters()}
        first = next(iter(weights))

        def scores(weights: dict[str, torch.Tensor], given: Inputs) -> torch.Tensor:
            outputs = functional_call(network, weights, (given.features, given.views))
            return given.pick(outputs[0]).cpu().view(-1, len(folds.shares), len(contrast))

        wider = weights | {first: torch.nn.functional.pad(weights[first], (0, 0, 0, 1))}
        with torch.enable_grad():
            wider = {n: part.clone().requires_grad_() for n, part in wider.items()}
            score = torch.tensor(folds.shares) @ scores(wider, near)[0] @ torch.from_numpy(contrast)
            slopes = dict(zip(wider, torch.autograd.grad(score, list(wider.values()))))
        if self.name not in inputs.at_labels:
            given = network_inputs(network, x, [inputs.view], labels.positions, seed)
            inputs.at_labels[self.name] = given, scores(weights, given)
        given, before = inputs.at_labels[self.name]
        slopes[first], own_slope = slopes[first][:-1], slopes[first][-1]
        # Biases move every node alike, so they say nothing about this one.
        step = 0.01 / (max(float(part.abs().max()) for part in slopes.values()) or 1)
        after = scores({n: w + step * slopes[n] * (w.ndim > 1) for n, w in weights.items()}, given)
        moved, total = (after - before)[:, -1].numpy(), (weights[first] * slopes[first]).sum(1)
        own = dense(x[[row]])[0] * (weights[first] @ own_slope).cpu().numpy()
        effects = self.effects(inputs, x, row, np.stack([own, total.cpu().numpy() - own]))
        # Every label counts as if it were still to be learned, or only the hard ones would show.
        return Influence((moved * labels.centred()).sum(axis=1), effects)

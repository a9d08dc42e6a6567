"""The deep residual network as a member, for graphs where neighbours do not simply agree."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch

from nodewave.ensemble.convolutions import AGREEING, MANY_LABELS
from nodewave.ensemble.member import Influence, Member, Problem, Useless
from nodewave.ensemble.node_inputs import RANK
from nodewave.linalg.matrices import Matrix, compact, dense, join
from nodewave.nn.residual_network import Messages, ResidualArchitecture, ResidualNetwork
from nodewave.storage.state import stored
from nodewave.training.loop import Job, part_of, train
from nodewave.training.masked_labels import GraphInputs, MaskedLabels
from nodewave.training.optimizers import Optimizer
from nodewave.training.schedules import Plan

FEWEST_LABELS, MOST_OUTPUTS, WIDTH = 200, 200, 32
MOST_WORK, WORK_A_LABEL = 80_000, 30  # in nodes of a plain, sparse graph


@stored("residual_member", "networks gain")
@dataclass
class Residual(Member):
    """A network for each fold. The last copy is their mean, when they are shown all labels."""

    name, title, sees, start, cost = "residual", "Residual network by relation", "both", 0.2, 10
    about = "reasons over several steps, from features and known labels"
    reads_relations = True
    networks: list[ResidualNetwork] = field(default_factory=list)
    gain: float = 1.0  # on the features

    def applies(self, problem: Problem) -> bool:
        inputs, n_labels = problem.inputs, len(problem.labels.values)
        work = inputs.graph.n_nodes * (1 + bool(inputs.graph.events)) + inputs.graph.n_edges / 50
        fits = work < min(MOST_WORK, WORK_A_LABEL * n_labels) and inputs.graph.n_edges > 0
        fewest = MANY_LABELS if inputs.features.shape[1] > RANK else FEWEST_LABELS
        if not fits or n_labels < fewest or problem.labels.target.n_outputs > MOST_OUTPUTS:
            return False
        # For numbers and tags it doubles the time, and seldom adds to the trees.
        return problem.labels.target.competes and problem.standing.beats(None, AGREEING)

    def needs_path(self, problem: Problem) -> bool:
        return super().needs_path(problem) and not problem.inputs.has_lone_labels(
            problem.labels.positions
        )

    def modules(self) -> list[torch.nn.Module]:
        return list(self.networks)

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        inputs, labels, folds, _, standing = problem
        n_features = inputs.features.shape[1]
        # Many features say much by themselves, and overfit soon. A few need the graph's depth.
        depth, rates, epochs = (2, (0.5, 0.5), 60) if n_features > RANK else (6, (0.1, 0.0), 120)
        epochs = epochs if len(labels.values) > MANY_LABELS else 70
        fitted = replace(self, networks=[], gain=4.0 if n_features > RANK else n_features**0.5)
        given, seen = fitted._given(problem, job.device), folds.seen()[:-1]
        sizes = given.x.shape[1], labels.target.n_outputs, WIDTH, depth, len(inputs.relation_means)
        for copy, own in enumerate(seen):
            generator = torch.Generator().manual_seed(job.seed + copy)
            network = ResidualNetwork(ResidualArchitecture(*sizes, *rates), generator).to(
                job.device
            )
            optimizer = Optimizer("adamw", [(part, 0.1) for part in network.parameters()])
            progress = part_of(job.progress, copy / len(seen), (copy + 1) / len(seen))
            part = job._replace(seed=job.seed + copy, progress=progress)
            train(
                MaskedLabels(network, given, labels, own),
                optimizer,
                Plan(epochs, 0.03, "one_cycle"),
                part,
            )
            if copy == 0 and not standing.gains_from(
                given.scores(network, own), standing.copies == 0
            ):
                raise Useless
            fitted.networks.append(network)
        return fitted, fitted.run(problem, given)

    def predict(self, problem: Problem) -> Matrix:
        return self.run(problem, self._given(problem, self.networks[0].device))

    def run(self, problem: Problem, given: GraphInputs) -> np.ndarray:
        *seen, whole = problem.folds.seen()
        last = np.mean([given.scores(network, whole) for network in self.networks], axis=0)
        return np.hstack([*map(given.scores, self.networks, seen), last])

    @torch.enable_grad()
    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        """The effect of a feature, a count of edges or a label is its value times its gradient."""
        inputs, x, network = problem.inputs, self._features(problem), self.networks[0]
        given = self._given(problem, network.device)
        start = network.embed(given.x, given.known, given.placed).detach().requires_grad_()
        score = network.deepen(start, given.messages)[row].cpu() @ torch.from_numpy(contrast)
        slopes = torch.autograd.grad(score, start)[0].cpu().numpy()
        first, second = (
            layer.weight.detach().cpu().numpy() for layer in (network.first, network.labels)
        )
        own, total = (
            dense(x[[row]])[0] * (first @ slopes[row]),
            (first * (x.T @ slopes)).sum(axis=1),
        )
        pulls = (given.known.cpu().numpy() @ second * slopes[problem.labels.positions]).sum(axis=1)
        n_features = inputs.features.shape[1]
        by_relation = list(zip(inputs.structure_names, own[n_features:]))
        return Influence(pulls, np.stack([own, total - own])[:, :n_features], by_relation)

    def _features(self, problem: Problem) -> Matrix:
        inputs = problem.inputs
        parts = [inputs.features[:] * np.float32(self.gain), inputs.structure]
        return compact(
            join(parts + ([2 * inputs.positional] if not inputs.features.shape[1] else []), 1)
        )

    def _given(self, problem: Problem, device: torch.device) -> GraphInputs:
        messages = Messages(
            problem.inputs.means, problem.inputs.relation_means, problem.inputs.states
        )
        return GraphInputs.of(self._features(problem), problem.labels, messages, device)

"""Propagation for numbers and tags: weighted means of the labels nearby, or of a model's errors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.member import Influence, Member, Problem
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import held
from nodewave.storage.state import stored
from nodewave.training.loop import Job

DAMPINGS, SHRINKAGES = (0.5, 0.9), (0.03, 0.2, 1.0)


@stored("label_means_member", "damping shrinkage steps")
@dataclass
class LabelMeans(Member):
    """``Σ w y / (Σ w + shrinkage)``, with the weights ``w`` of diffusion, and ``y`` centred.

    The held-out labels choose the two settings.
    """

    name, title, sees, start = "diffusion", "Mean of the labels nearby", "graph", 0.15
    about = "averages the labels around a node, the nearer the more"
    damping: float = 0.9
    shrinkage: float = 0.1
    steps: int = 10

    def applies(self, problem: Problem) -> bool:
        return not problem.labels.target.competes and problem.inputs.graph.n_edges > 0

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        labels, rows = problem.labels, np.flatnonzero(problem.folds.numbers >= 0)
        own, copies, tried = labels.take(rows), problem.folds.numbers[rows], []
        for damping in DAMPINGS:
            sums, mass = (part[own.positions, copies] for part in self._spread(problem, damping))
            base = self.base(problem)[own.positions, copies]
            for shrinkage in np.multiply(
                SHRINKAGES, np.median(mass[mass > 0]) if mass.any() else 1
            ):
                scores = self.scores(problem, base + sums / (mass + shrinkage))
                tried.append(
                    (labels.target.losses(scores, own.values).sum(), damping, float(shrinkage))
                )
        _, damping, shrinkage = min(tried)
        return (fitted := replace(self, damping=damping, shrinkage=shrinkage)), fitted.predict(
            problem
        )

    def predict(self, problem: Problem) -> Matrix:
        sums, mass = self._spread(problem, self.damping)
        sums /= mass + np.float32(self.shrinkage)
        sums += self.base(problem)
        return self.scores(problem, sums).reshape(len(sums), -1)

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        reach = problem.inputs.view.spread(
            np.array([row]), np.ones((1, 1)), self.damping, self.steps
        )
        return Influence(reach[problem.labels.positions, 0] * (problem.labels.centred() @ contrast))

    def base(self, problem: Problem) -> np.ndarray:
        """Return what a node gets with no label nearby, (n_nodes, copies, n_outputs)."""
        sums, sizes = problem.inputs.states.constant(
            lambda: (problem.known().sum(axis=0), problem.folds.seen().sum(axis=1, keepdims=True))
        )
        means = (sums / sizes.clip(1)).astype(np.float32)
        return np.broadcast_to(means, (problem.inputs.graph.n_nodes, *means.shape))

    def errors(self, problem: Problem) -> np.ndarray:
        """Return what is spread from each label, (n_labels, copies, n_outputs)."""
        return problem.labels.matrix()[:, None] - self.base(problem)[problem.labels.positions]

    def scores(self, problem: Problem, means: np.ndarray) -> np.ndarray:
        return problem.labels.target.unlink(means, 0.05)

    def _spread(self, problem: Problem, damping: float) -> Any:
        view, nodes, seen = (
            problem.inputs.view,
            problem.labels.positions,
            problem.folds.seen().T[..., None],
        )
        given = np.dstack([self.errors(problem) * seen, seen]).reshape(len(nodes), -1)
        sums = np.empty((view.n_nodes, given.shape[1]), np.float32)
        for columns in view.strips(sums.shape[1]):
            sums[:, columns] = view.spread(nodes, given[:, columns], damping, self.steps)
        return np.split(sums.reshape(len(sums), seen.shape[1], -1), [-1], axis=2)


@stored("residual_propagation_member", "damping shrinkage steps name")
@dataclass
class ResidualPropagation(LabelMeans):
    """Add to the answers of the member before its errors at the labels nearby (Jia & Benson,
    https://arxiv.org/abs/2002.08274)."""

    title, sees, refines = "Residual propagation", "both", True
    about = "corrects a model of the features by its errors nearby"
    name: str = ""

    def applies(self, problem: Problem) -> bool:
        follows = problem.standing.members[-1].name if problem.standing.members else ""
        return (
            super().applies(problem)
            and problem.labels.target.has_spread
            and self.name == f"{follows}_corrected"
        )

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        return super().fit_predict(problem._replace(previous=held(problem.previous)), job)

    def errors(self, problem: Problem) -> np.ndarray:
        """Take each error from the copy that did not see its label: trees know their own."""
        labels, copies = problem.labels, problem.folds.numbers
        answers = problem.folds.by_copy(problem.previous[labels.positions])
        return (labels.matrix() - answers[range(len(copies)), copies])[:, None]

    def base(self, problem: Problem) -> np.ndarray:
        scores = problem.previous
        return problem.folds.by_copy(scores if isinstance(scores, np.ndarray) else held(scores))

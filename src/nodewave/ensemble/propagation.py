"""Members that learn no weights: they spread labels or answers along the edges, or count them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nodewave.ensemble.member import Influence, Member, Problem
from nodewave.linalg.matrices import Matrix, reciprocal
from nodewave.linalg.rows import LazyRows, row_blocks, strip_of
from nodewave.storage.state import stored


@stored("diffusion_member", "damping steps floor")
@dataclass
class Diffusion(Member):
    """Spread the labels, as personalised PageRank does."""

    name, title, sees, start = "diffusion", "Label diffusion", "graph", 0.15
    about = "spreads the labels along the edges"
    damping: float = 0.9
    steps: int = 10
    floor: float = 0.02  # of probability, shared among the classes

    def applies(self, problem: Problem) -> bool:
        return problem.labels.target.competes

    def predict(self, problem: Problem) -> Matrix:
        view, (target, nodes, _) = problem.inputs.view, problem.labels
        known = problem.known().reshape(len(nodes), -1)
        logs = np.empty((view.n_nodes, known.shape[1]), problem.inputs.precision)
        for columns in view.strips(logs.shape[1]):
            mass = view.spread(nodes, known[:, columns], self.damping, self.steps)
            # Dividing by the root of a class's total keeps large classes from flooding small ones.
            totals = view.states.constant(partial(mass.mean, axis=0, dtype=float))
            mass *= reciprocal(np.sqrt(totals)).astype(np.float32)
            with np.errstate(divide="ignore"):
                logs[:, columns] = np.log(mass, out=mass)
            del mass

        def make(rows: Any) -> np.ndarray:
            shares = _shares(np.exp(logs[rows], dtype=np.float32), target.n_outputs)
            return np.log(shares + self.floor / target.n_outputs)

        return LazyRows(view.n_nodes, make)

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        view, (_, nodes, values) = problem.inputs.view, problem.labels
        reach = view.spread(np.array([row]), np.ones((1, 1)), self.damping, self.steps)
        return Influence(reach[nodes, 0] * contrast[values])


@stored("smoothing_member", "name power floor")
@dataclass
class Smoothing(Member):
    """Take the neighbours' mean of the sharpened answers of the member before, or their labels."""

    title, sees, start, refines = "Prediction smoothing", "both", 0.15, True
    about = "asks what a node's neighbours were found to be"
    name: str
    power: float = 4.0
    floor: float = 0.4

    def applies(self, problem: Problem) -> bool:
        target = problem.labels.target
        return target.competes and not problem.inputs.can_train_whole(
            target.n_outputs, is_deep=True
        )

    def predict(self, problem: Problem) -> Matrix:
        if (scores := problem.previous) is None:
            raise ValueError("the member before it failed")
        (target, nodes, _), known = problem.labels, problem.known()
        for rows in row_blocks(scores):
            block = scores[rows].astype(np.float32).reshape(-1, target.n_outputs)
            odds = np.exp(((block - block.max(axis=1, keepdims=True)) * self.power).clip(-40))
            scores[rows] = _shares(odds, target.n_outputs).reshape(-1, scores.shape[1])
        own = np.where(known.any(axis=2, keepdims=True), known, scores[nodes].reshape(known.shape))
        scores[nodes] = own.reshape(len(nodes), -1)
        for columns in problem.inputs.view.strips(scores.shape[1]):
            means = problem.inputs.view.neighbor_means(strip_of(scores, columns))
            for rows in row_blocks(means):
                scores[rows, columns] = np.log(means[rows] + self.floor / target.n_outputs)
        return scores

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        return Diffusion().influence(problem, row, contrast)


@stored("prior_member")
@dataclass
class Prior(Member):
    name, title, sees, start = "prior", "Class shares", "nothing", 0.0
    about = "knows only how common each class is"

    def applies(self, problem: Problem) -> bool:
        return problem.labels.target.competes  # other targets count from their mean

    def predict(self, problem: Problem) -> Matrix:
        sizes = problem.inputs.states.constant(lambda: problem.known().sum(axis=0))
        shares = np.log(sizes + 1, dtype=np.float32).ravel()
        scores = np.broadcast_to(shares, (problem.inputs.graph.n_nodes, len(shares)))
        return LazyRows(len(scores), scores.__getitem__)


def _shares(x: np.ndarray, n_classes: int) -> np.ndarray:
    """Make each copy's classes sum to 1. A product is far faster than a sum over short rows."""
    parts = x.reshape(-1, n_classes)
    totals = (parts @ np.ones((n_classes, 1), dtype=np.float32)).clip(1e-35)
    return (parts / totals).reshape(x.shape)

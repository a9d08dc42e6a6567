"""Propagation that reaches any distance, for long, thin graphs such as roads and sequences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from nodewave.ensemble.member import Influence, Member, Problem
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows
from nodewave.storage.state import stored

NEAR = 5  # steps, within which diffusion does better


@stored("nearest_label_member", "steps floor")
@dataclass
class NearestLabel(Member):
    """Give each node the label that is fewest steps away, and soften the borders."""

    name, title, sees, start = "nearest", "Nearest label", "graph", 0.1
    about = "goes by the nearest labelled node, however far it is"
    steps: int = 4
    floor: float = 0.05

    def applies(self, problem: Problem) -> bool:
        inputs, nodes = problem.inputs, problem.labels.positions
        is_near = inputs.view.spread(nodes, np.ones((len(nodes), 1)), 1, NEAR)[:, 0] > 0
        if is_near.mean() > 0.9:
            return False
        return (~is_near & (inputs.graph.labels_in_reach(nodes) > 0)).mean() > 0.1

    def needs_path(self, problem: Problem) -> bool:
        return True

    def predict(self, problem: Problem) -> Matrix:
        target, view = problem.labels.target, problem.inputs.view
        right = problem.labels.matrix().astype(np.float32)
        usual = view.states.constant(lambda: right.mean(axis=0))
        right = np.vstack([right, usual])  # for nodes with no path to any
        means = np.empty(
            (view.n_nodes, len(problem.folds.shares), right.shape[1]), problem.inputs.precision
        )
        for copy, seen in enumerate(problem.folds.seen()):
            x = view.states.pinned(right[self._nearest(problem, seen)])
            for _ in range(self.steps):
                x = (x + np.where(view.degrees[:, None] > 0, view.neighbor_means(x)[:], x)) / 2
            means[:, copy] = x

        def make(rows: Any) -> np.ndarray:
            scores = target.unlink(means[rows].astype(np.float32), self.floor)
            return scores.reshape(-1, means[0].size)

        return LazyRows(view.n_nodes, make)

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        labels = problem.labels
        is_it = np.arange(len(labels.values)) == self._nearest(problem, slice(None))[row]
        return Influence(is_it * (labels.matrix() @ contrast))

    def _nearest(self, problem: Problem, seen: Any) -> np.ndarray:
        """Return the index of each node's nearest label among those seen, or -1."""
        nodes, links = problem.labels.positions, problem.inputs.graph.adjacency
        if not len(nodes[seen]):
            return np.full(links.shape[0], -1)
        found = dijkstra(links, True, nodes[seen], True, unweighted=True, min_only=True)[2]
        return np.where(found < 0, -1, np.searchsorted(nodes, found))

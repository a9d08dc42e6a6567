"""Models of how a node is joined to the graph, whatever its features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nodewave.ensemble.member import Problem
from nodewave.ensemble.network import LINEAR, NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.graph_ops.embedding import evened, spectral_embedding, spectral_rows
from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored
from nodewave.training import ranks
from nodewave.training.loop import Job


@stored("degrees_member", "network history")
class Degrees(NetworkMember):
    name, title, sees, start = "roles", "Logistic regression on degree features", "graph", 0.05
    about = "goes by how many edges a node and its neighbours have"
    recipe = LINEAR

    def features(self, inputs: NodeInputs) -> Matrix:
        return inputs.degree_features

    def effects(self, inputs: NodeInputs, x: Matrix, node: int, by_input: np.ndarray) -> Any:
        return 0


@stored("spectral_member", "network history vectors")
@dataclass
class Spectral(Degrees):
    name, title, recipe = "modes", "Perceptron on the spectral embedding", Recipe()
    about = "finds nodes that have like neighbours"
    vectors: Any = None

    def applies(self, problem: Problem) -> bool:
        inputs = problem.inputs
        return inputs.graph.n_edges > 0 and (inputs.has_positions or not inputs.is_large)

    def needs_path(self, problem: Problem) -> bool:
        return True

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        view = evened(problem.inputs.graph.adjacency, problem.inputs.preparation.usual_weight)
        prepared = replace(self, vectors=ranks.shared(spectral_embedding(view)))
        return NetworkMember.fit_predict(prepared, problem, job)

    def features(self, inputs: NodeInputs) -> Matrix:
        view = evened(inputs.graph.adjacency, inputs.preparation.usual_weight)
        return spectral_rows(view, inputs.states.old_rows(self.vectors))

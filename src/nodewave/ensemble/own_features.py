"""Models of a node's own features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from nodewave.ensemble.forests import fit_forests, some_labels, trees_apply
from nodewave.ensemble.member import Influence, Member, Problem
from nodewave.ensemble.network import LINEAR, NetworkMember, Recipe
from nodewave.ensemble.node_inputs import RANK, NodeInputs
from nodewave.linalg.matrices import Matrix, reciprocal
from nodewave.linalg.rows import LazyRows
from nodewave.storage.state import stored
from nodewave.training.loop import Job


@stored("linear_member", "network history")
class Linear(NetworkMember):
    name, title, sees, start = "linear", "Logistic regression on the features", "features", 0.1
    about = "adds up what each of a node's own features says"
    recipe = LINEAR._replace(input_dropout=0.3)

    def applies(self, problem: Problem) -> bool:
        return problem.inputs.features.shape[1] > 0

    def features(self, inputs: NodeInputs) -> Matrix:
        return inputs.features


@stored("perceptron_member", "network history")
class Perceptron(Linear):
    name, title, recipe = "perceptron", "Perceptron on the features", Recipe(input_dropout=0.2)
    about = "finds combinations of a node's own features"

    def features(self, inputs: NodeInputs) -> Matrix:
        center, gain = inputs.standard(inputs.projected)
        return inputs.matrix(lambda rows: (inputs.projected[rows] - center) * gain)

    def effects(self, inputs: NodeInputs, x: Matrix, node: int, by_input: np.ndarray) -> Any:
        slopes = by_input[0] * reciprocal(x[[node]][0]) * inputs.standard(inputs.projected)[1]
        return inputs.feature_effects(sparse.csr_array(([1.0], ([0], [node]))), slopes) * [[1], [0]]


@stored("feature_trees_member", "forests")
@dataclass
class FeatureTrees(Member):
    """Without these, the graph would get the credit for what trees find in a node's own row."""

    name, title, sees, start = "feature_trees", "Boosted trees on the features", "features", 0.05
    about, cost = "finds rules in a node's own features", 1
    forests: Any = None

    def applies(self, problem: Problem) -> bool:
        return trees_apply(problem) and 0 < problem.inputs.features.shape[1] <= RANK

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        table = problem.inputs.projected[problem.labels.positions[rows := some_labels(problem)]]
        forests = fit_forests([table] * len(problem.folds.shares), rows, problem, job)
        return (fitted := replace(self, forests=forests)), fitted.predict(problem)

    def predict(self, problem: Problem) -> Matrix:
        x, n_copies = problem.inputs.projected, len(problem.folds.shares)
        return LazyRows(x.shape[0], lambda rows: self.forests([x[rows]] * n_copies))

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        return Influence(
            0, self.forests.effects(problem.inputs.projected[[row]][0], contrast) * [[1], [0]]
        )

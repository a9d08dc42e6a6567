"""Models of a node's own features."""

from typing import Any

import numpy as np
from scipy import sparse

from nodewave.ensemble.member import Problem
from nodewave.ensemble.network import LINEAR, NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.linalg.matrices import Matrix, reciprocal
from nodewave.storage.state import stored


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

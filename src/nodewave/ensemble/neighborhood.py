"""A perceptron with separate weights for a node and for its neighbours, which may be unlike it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.ensemble.network import NetworkMember, Recipe
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.graph_ops.normalize import transitions
from nodewave.linalg.matrices import Matrix, reciprocal
from nodewave.linalg.rows import held, strip_of
from nodewave.storage.state import stored


@stored("neighborhood_member", "network history hop_scale degree_scale")
@dataclass
class Neighborhood(NetworkMember):
    name, title, sees, start = "neighborhood", "Perceptron on the neighbourhood", "both", 0.2
    about = "weighs a node apart from its neighbours, which may be unlike it"
    recipe = Recipe(input_dropout=0.4)
    hop_scale: float = 1.5
    degree_scale: float = 3

    def features(self, inputs: NodeInputs) -> Matrix:
        hops, degrees = _hops(inputs), inputs.degree_features / self.degree_scale
        scales = [inputs.standard(hop, self.hop_scale) for hop in hops]

        def make(rows: Any) -> np.ndarray:
            parts = [(hop[rows] - center) * gain for hop, (center, gain) in zip(hops, scales)]
            return np.hstack([*parts, degrees[rows]])

        return inputs.matrix(make)

    def run(self, inputs: NodeInputs, x: Matrix) -> Matrix:
        """Hold the scores, so that the input, which is the largest array of all, is freed."""
        scores = super().run(inputs, x)
        return held(scores, np.empty(scores.shape, inputs.precision))

    def effects(self, inputs: NodeInputs, x: Matrix, node: int, by_input: np.ndarray) -> Any:
        slopes = (by_input[0] * reciprocal(x[[node]][0]))[:-4].reshape(3, -1)
        here, near = sparse.csr_array(([1.0], ([0], [node]))), inputs.view.rows(np.array([node]))
        further = sparse.csr_array(near.data[None]) @ inputs.view.rows(near.indices)
        mixes = here, transitions(inputs.graph.adjacency[[node]]), further
        gains = (inputs.standard(hop, self.hop_scale)[1] for hop in _hops(inputs))
        own, *nearby = (g * inputs.feature_effects(m, s) for g, m, s in zip(gains, mixes, slopes))
        return inputs.preparation.share * np.stack([own, sum(nearby)])


def _hops(inputs: NodeInputs) -> list[Matrix]:
    """Return a node's own row, its neighbours' mean, and two steps of the view."""
    view, own = inputs.view, inputs.matrix(lambda r: inputs.with_positions(inputs.projected, r))
    near, far = np.empty((2, *own.shape), dtype=inputs.precision)
    held(own, far)  # which serves as the input until each strip of it has been read
    for columns in view.strips(own.shape[1]):
        held(view.neighbor_means(strip := strip_of(far, columns)), near[:, columns])
        strip = view.step(strip)
        held(view.times(strip), far[:, columns])
    return [own, near, far]

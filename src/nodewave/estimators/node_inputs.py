"""The matrices that the node networks are fed, made from a graph as they are needed."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nodewave.algorithms.embedding import grown_places, main_directions, places, roles
from nodewave.algorithms.normalize import normalize, transitions, with_loops
from nodewave.algorithms.products import Product, multiplier
from nodewave.algorithms.scaling import Scaler, fit_scaler
from nodewave.graph import Graph
from nodewave.tables.matrices import Matrix, compact, dense, join

FEW_FEATURES = 32  # with fewer, or with many nodes that have none, a node's place is added
RANK = 128


class Preparation(NamedTuple):
    """What was learned from the ``n_nodes`` nodes of training, without their labels."""

    n_nodes: int
    scaler: Scaler | None
    places: np.ndarray | None
    directions: np.ndarray | None = None
    usual_weight: float = 1.0  # of an edge; the self loops weigh as much


def prepare(
    graph: Graph, scaling: str | None, unused: np.ndarray, seed: int, for_members: bool = False
) -> "NodeInputs":
    features, scaler, needs_places = graph.contents.features, None, True
    if features is not None and (width := features.matrix.shape[1] - len(unused)):
        scaler = fit_scaler(features.matrix, scaling, unused)
        is_thin = width < FEW_FEATURES or features.described.mean() < 0.8
        needs_places = scaling == "auto" and is_thin and graph.n_edges > 0
    inputs = NodeInputs(
        graph, Preparation(graph.n_nodes, scaler, places(graph, seed) if needs_places else None)
    )
    if for_members and graph.n_edges:
        usual = float(np.median(graph.adjacency.data[:: graph.n_edges // 100_000 + 1]))
        inputs.preparation = inputs.preparation._replace(usual_weight=usual)
    if for_members and scaler is not None and inputs.features.shape[1] > RANK:
        inputs.preparation = inputs.preparation._replace(
            directions=main_directions(inputs.features, RANK)
        )
    return inputs


class NodeInputs:
    def __init__(self, graph: Graph, preparation: Preparation) -> None:
        self.graph, self.preparation = graph, preparation

    @cached_property
    def view(self) -> sparse.csr_array:
        return normalize(with_loops(self.graph.adjacency / self.preparation.usual_weight))

    @cached_property
    def features(self) -> Matrix:
        """The scaled features; none at all is a matrix without columns."""
        if (scaler := self.preparation.scaler) is None:
            return np.empty((self.graph.n_nodes, 0), dtype=np.float32)
        return scaler(self.graph.features)

    @cached_property
    def full(self) -> Matrix:
        """The features, and then the nodes' places if those are needed."""
        return (
            self.features
            if self.preparation.places is None
            else compact(self._with_places(self.features))
        )

    @cached_property
    def roles(self) -> np.ndarray:
        x = roles(self.graph.adjacency)
        known = x[: self.preparation.n_nodes]
        return ((x - known.mean(axis=0)) / (2 * known.std(axis=0) + 1e-3)).astype(np.float32)

    @cached_property
    def reduced(self) -> np.ndarray:
        """The features' main directions, centred."""
        return self._standard(self._projected())[0]

    @cached_property
    def neighborhood(self) -> np.ndarray:
        """A node's reduced features and place, their means one and two steps away, and its role."""
        own = self._with_places(self._projected())
        width = own.shape[1]
        out = np.empty((len(own), 3 * width + 4), dtype=np.float32)
        for index, block in enumerate(self._hops(own)):
            out[:, index * width : (index + 1) * width] = self._standard(block, 1.5)[0]
        out[:, -4:] = self.roles / 3
        return out

    def feature_effects(self, source: str, node: int, slopes: np.ndarray) -> np.ndarray:
        """Return each feature's part in a linear function of one row of a dense ``source``."""
        directions, n_features = self.preparation.directions, self.features.shape[1]
        rank = n_features if directions is None else directions.shape[1]
        here = sparse.csr_array(([1.0], [node], [0, 1]), shape=(1, self.graph.n_nodes))
        if source == "reduced":
            rows, gains, blocks = [here], [self._standard(self._projected())[1]], slopes[None]
        else:
            rows = [here, transitions(self.graph.adjacency[[node]]), self.view[[node]] @ self.view]
            hops = self._hops(self._with_places(self._projected()))
            gains, blocks = [self._standard(x, 1.5)[1] for x in hops], slopes[:-4].reshape(3, -1)
        effects = np.zeros(n_features)
        for row, gain, block in zip(rows, gains, blocks):
            slope = block[:rank] if directions is None else directions @ block[:rank]
            effects += gain * dense(row @ self.features)[0] * slope
        return effects * (1 if source == "reduced" else self._share)

    @cached_property
    def step(self) -> Product:
        return multiplier(self.view)

    @property
    def _share(self) -> float:
        return (
            1.0 if self.preparation.places is None or self.preparation.scaler is None else 0.5**0.5
        )

    def _hops(self, own: np.ndarray) -> Iterator[np.ndarray]:
        yield own
        # The neighbours' mean leaves the node out, since they may be unlike it.
        yield multiplier(transitions(self.graph.adjacency))(own)
        yield self.step(self.step(own))

    def _projected(self) -> np.ndarray:
        directions = self.preparation.directions
        return dense(self.features) if directions is None else multiplier(self.features)(directions)

    def _with_places(self, x: Matrix) -> Matrix:
        if (known := self.preparation.places) is None:
            return x
        return join([x, grown_places(known, self.graph.adjacency)], 1) * np.float32(self._share)

    def _standard(self, x: np.ndarray, divisor: float = 1.0) -> tuple[np.ndarray, float]:
        """Centre the rows and give them a mean square length of 1; also return the factor."""
        known = x[: self.preparation.n_nodes : self.preparation.n_nodes // 50_000 + 1]
        gain = 1 / (divisor * float(np.sqrt(known.var(axis=0).sum()) or 1))
        out = x - known.mean(axis=0)
        out *= gain
        return out, gain

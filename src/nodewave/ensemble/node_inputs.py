"""The matrices that models of nodes share, made from a graph as they are needed."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.data.relations import Events
from nodewave.features.scaling import Scaler, fit_scaler
from nodewave.graph_ops import embedding
from nodewave.graph_ops.aggregation import Counted, Relation, choose_relations, mean_matrix
from nodewave.graph_ops.states import ORDINARY, States
from nodewave.graph_ops.views import View
from nodewave.linalg.matrices import Matrix, compact, dense, entries, join
from nodewave.linalg.rows import LazyRows
from nodewave.linalg.sparse_kernel import multiplier
from nodewave.storage.state import stored
from nodewave.training import ranks

FEW_FEATURES = 32  # with fewer, or with many nodes that have none, a positional embedding is added
RANK = 128
MOST_HELD = 40_000_000  # numbers in the features and the embedding
LARGE_STEP = 1e9  # multiplications for one copy, beyond which no member trains on the whole graph
MANY_CLASSES = 24  # beyond which the deep member, which propagates each of them, costs the most


@stored("preparation", "n_nodes scaler positional share directions usual_weight relations counted")
class Preparation(NamedTuple):
    """What was learned from the ``n_nodes`` nodes of training, without their labels."""

    n_nodes: int
    scaler: Scaler | None
    positional: Any
    share: float  # the factor on the features and the positional embedding
    directions: np.ndarray | None = None
    usual_weight: float = 1.0  # of an edge; the self loops weigh as much
    relations: Sequence[Relation] = ()  # that have weights of their own
    counted: Counted | None = None


class NodeInputs:
    """On a large graph, each matrix is `LazyRows`, so that no scaled copy is held."""

    def __init__(
        self, graph: BaseGraph, preparation: Preparation, states: States = ORDINARY
    ) -> None:
        self.graph, self.preparation, self.states = graph, preparation, states
        self.has_positions = preparation.positional is not None
        n_values = 0 if graph.features is None else entries(graph.features).size
        self.is_large = 64 * graph.n_nodes + n_values > MOST_HELD
        self.precision = np.float16 if self.is_large else np.float32  # of what must be held
        self.at_labels: dict[str, Any] = {}  # by member: what one explanation keeps for the next

    @cached_property
    def view(self) -> View:
        return View(self.graph.adjacency, self.preparation.usual_weight, self.states)

    @cached_property
    def features(self) -> Matrix:
        """The scaled features; none at all is a matrix without columns."""
        scaler, given = self.preparation.scaler, self.graph.features
        if scaler is None or given is None:
            return np.empty((self.graph.n_nodes, 0), dtype=np.float32)
        return self.matrix(lambda rows: scaler(given[rows]))

    @cached_property
    def full(self) -> Matrix:
        """The features, and then the positional embedding if there is one."""
        if not self.has_positions:
            return self.features
        return self.matrix(lambda rows: compact(self.with_positions(self.features, rows)))

    @cached_property
    def projected(self) -> Matrix:
        """The features along their principal directions, or as they are if they are few."""
        features, directions = self.features, self.preparation.directions
        if directions is None:
            return self.matrix(lambda rows: dense(features[rows]))
        return self.matrix(lambda rows: multiplier(features[rows])(directions))

    @cached_property
    def degree_features(self) -> np.ndarray:
        x = embedding.degree_features(self.view)
        known = x[: self.preparation.n_nodes]
        center, spread = self.states.constant(lambda: (known.mean(axis=0), known.std(axis=0)))
        return ((x - center) / (2 * spread + 1e-3)).astype(np.float32)

    @cached_property
    def means(self) -> Matrix:
        """The matrix that takes the mean over a node's neighbours."""
        return mean_matrix(self.graph.adjacency, self.preparation.usual_weight)

    @cached_property
    def relation_means(self) -> list[Matrix]:
        events = self.graph.events
        return [r.means(events, self.graph.n_nodes) for r in self.preparation.relations if events]

    @cached_property
    def structure(self) -> np.ndarray:
        """The degree features, the counts and sums of edges by relation, and the kind of node."""
        kinds, parts = self.graph.kinds, [self.degree_features, self._relation_degrees[1]]
        if kinds and not kinds.column:
            parts.append(kinds.codes[:, None] == np.arange(len(kinds.names)))
        return np.hstack(parts, dtype=np.float32)

    @property
    def structure_names(self) -> list[str]:
        """The relation of each column of `structure`, or ""."""
        names = [""] * self.degree_features.shape[1] + self._relation_degrees[0]
        return names + [""] * (self.structure.shape[1] - len(names))

    @cached_property
    def _relation_degrees(self) -> tuple[list[str], np.ndarray]:
        counted = self.preparation.counted
        if counted is None or self.graph.events is None:
            return [], np.empty((self.graph.n_nodes, 0), dtype=np.float32)
        names, totals = counted.degrees(self.graph.events, self.graph.n_nodes)
        return names, np.log1p(self.states.sums(totals))

    def with_events(self, events: Events) -> "NodeInputs":
        """Return the inputs for other relations over the same adjacency."""
        if events is self.graph.events:
            return self
        other = copy.copy(self)
        other.graph = self.graph.of(self.graph, events=events)
        for name in ("relation_means", "structure", "_relation_degrees"):
            vars(other).pop(name, None)
        return other

    @cached_property
    def positional(self) -> np.ndarray:
        return embedding.grown_embedding(self.preparation.positional, self.graph.adjacency)

    def with_positions(self, x: Matrix, rows: Any) -> Matrix:
        if not self.has_positions:
            return x[rows]
        return join([x[rows], self.positional[rows]], 1) * np.float32(self.preparation.share)

    def matrix(self, make: Callable[[Any], Matrix]) -> Matrix:
        return LazyRows(self.graph.n_nodes, make) if self.is_large else make(slice(None))

    def standard(self, x: Matrix, scale: float = 1.0) -> tuple[np.ndarray, float]:
        """Return the rows' centre, and the factor that gives them a mean length of 1 / scale."""
        n_known = self.preparation.n_nodes

        def make() -> tuple[np.ndarray, float]:
            known = x[: n_known : n_known // 50_000 + 1].astype(np.float32, copy=False)
            return known.mean(axis=0), 1 / (scale * float(np.sqrt(known.var(axis=0).sum()) or 1))

        return self.states.constant(make)

    def feature_effects(self, mix: Any, slopes: np.ndarray) -> np.ndarray:
        """Return each feature's part in ``mix @ projected @ slopes``, for one sparse row."""
        directions, slopes = self.preparation.directions, slopes[: self.projected.shape[1]]
        slopes = slopes if directions is None else directions @ slopes
        return (mix.data @ self.features[mix.indices]) * slopes

    def shared_out(self, node: int, effects: np.ndarray) -> np.ndarray:
        """Share the effects of a node's and its neighbours' `projected` out among the features."""
        if self.preparation.directions is None:
            return effects
        found = []
        for mix, own in zip(
            (sparse.csr_array(([1.0], ([0], [node]))), self.means[[node]]), effects
        ):
            values = mix.data @ self.projected[mix.indices]
            slopes = own * values / (values**2 + 0.1 * (values**2).mean() + 1e-12)
            found.append(self.feature_effects(mix, slopes))
        return np.stack(found)

    def traits(self, rows: Any) -> np.ndarray:
        """Return what may say how hard nodes are: their degrees and their first features."""
        return np.c_[self.degree_features[rows], self.projected[rows][:, :32]]

    def in_reach(self, labelled: np.ndarray, signed: bool = False) -> np.ndarray:
        """Mark the nodes that have a path to a label."""
        found = self.states.pinned(self.graph.labels_in_reach(labelled, signed) > 0)
        if self.states.is_patch:
            return self.graph.labels_in_reach(np.flatnonzero(found), signed) > 0
        return found

    def has_lone_labels(self, labelled: np.ndarray) -> bool:
        """Say whether enough labels have no other in reach to learn about such nodes from them."""
        return bool((self.graph.labels_in_reach(labelled)[labelled] == 1).sum() >= 30)

    def can_train_whole(self, n_outputs: int, is_deep: bool = False) -> bool:
        """Say whether a network can afford steps on the whole graph."""
        work = 32.0 * max(n_outputs, 8) * (self.graph.adjacency.nnz + 5 * self.graph.n_nodes)
        work += np.inf if self.is_large else 64 * entries(self.full).size
        return work < (LARGE_STEP / 10 if is_deep and n_outputs > MANY_CLASSES else LARGE_STEP)


def prepare(graph: BaseGraph, scaling: Any, unused: Any, seed: int, blended: bool) -> NodeInputs:
    scaler, needs_positions = None, True
    if graph.features is not None and (width := graph.features.shape[1] - len(unused)):
        scaler = fit_scaler(graph.features, scaling, unused)
        is_thin = width < FEW_FEATURES or graph.described.mean() < 0.8
        needs_positions = scaling == "auto" and is_thin and graph.n_edges > 0
    positional = embedding.positional_embedding(graph, seed) if needs_positions else None
    share = 0.5**0.5 if needs_positions and scaler else 1.0
    inputs = NodeInputs(graph, found := Preparation(graph.n_nodes, scaler, positional, share))
    if blended and graph.n_edges:
        usual = np.median(graph.adjacency.data[:: graph.n_edges // 100_000 + 1])
        found = found._replace(usual_weight=float(usual))
    if blended and graph.events:
        counted = Counted.of(graph.events, 12 if inputs.is_large else None)
        found = found._replace(relations=choose_relations(graph.events, 8), counted=counted)
    if blended and inputs.features.shape[1] > RANK:
        found = found._replace(directions=embedding.principal_directions(inputs.features, RANK))
    inputs.preparation = ranks.shared(found)
    return inputs

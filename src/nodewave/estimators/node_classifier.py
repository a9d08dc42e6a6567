"""The default method: a few unlike models, blended on labels that each has not seen."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.ensemble.blend import fit_blend
from nodewave.ensemble.convolutions import Convolution, Deep
from nodewave.ensemble.member import Folds, Member, Problem
from nodewave.ensemble.neighborhood import Neighborhood
from nodewave.ensemble.network import NetworkMember
from nodewave.ensemble.node_inputs import NodeInputs, prepare
from nodewave.ensemble.own_features import Linear, Perceptron
from nodewave.ensemble.propagation import Diffusion, Prior, Smoothing
from nodewave.ensemble.structure import Degrees, Spectral
from nodewave.estimators.explanation import Influences
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.runtime.errors import InputError, a_few, check_count
from nodewave.runtime.limits import check_memory
from nodewave.runtime.seeds import Seed
from nodewave.storage.state import stored
from nodewave.tables.cells import series_of
from nodewave.targets.labels import label_array
from nodewave.targets.target import Labels
from nodewave.training.loop import History, Job

MOST_HELD_OUT = 5000
MEMBERS: list[Member] = [Deep(), Convolution(), Neighborhood(), Smoothing("echo")]
MEMBERS += [Smoothing("second_echo"), Linear(), Perceptron(), Degrees(), Spectral()]
MEMBERS += [Diffusion(), Prior()]


@stored("node_blend")
@dataclass(repr=False, eq=False)
class NodeClassifier(NodeEstimator):
    """Label nodes with no tuning, and say how far the answer can be trusted.

    Each of several unlike models trains on the same ``folds`` (by default fewer as labels and
    graph grow), whose held-out answers give the ``weights_`` of the blend, its calibration, its
    `estimate` and its `suspects`. Validation labels join those.

    >>> model = nw.NodeClassifier(nw.grid_graph(6, 6), random_state=0)
    >>> model.fit([0, 2, 5, 30, 32, 35], ["top"] * 3 + ["bottom"] * 3).predict([7, 28]).tolist()
    ['top', 'bottom']
    """

    STATE = (*NodeEstimator.STATE, "blend")

    graph: Any
    _: KW_ONLY
    folds: int | None = None
    unlabelled: Any = None
    device: str = "auto"
    random_state: Seed = None

    @property
    def weights_(self) -> dict[str, float]:
        return self.blend_.weights

    @property
    def history_(self) -> dict[str, History]:
        return {m.name: m.history for m in self.blend_.members if isinstance(m, NetworkMember)}

    def estimate(self) -> dict[str, Any]:
        """Return ``accuracy`` with its 90% ``interval``, ``recall`` by class, the ``baselines``
        with and without the graph, and ``graph_helps``: True, False, or None if it is unclear."""
        check_is_fitted(self)
        found = self.blend_.evaluation
        has_no_edges = found.is_telling() and not self.graph_.n_edges
        return found.facts() | {"graph_helps": False if has_no_edges else found.graph_helps()}

    def suspects(self, most: int | None = None) -> pl.DataFrame:
        """Return the given labels, those most likely to be wrong first, each with the class that
        models which had not seen it would give, and the ``doubt`` in it from 0 to 1."""
        check_is_fitted(self)
        check_count("most", 1 if most is None else most)
        found, classes = self.blend_.evaluation, series_of(self.classes_)
        columns = {
            "id": self.graph_.index.gather(found.labels.positions),
            "label": classes.gather(found.labels.values),
            "suggested": classes.gather(found.scores["both"].argmax(axis=1)),
            "doubt": found.doubts(),
        }
        return pl.DataFrame(columns).sort("doubt", descending=True, maintain_order=True)[:most]

    def _learn(self, job: Job) -> np.ndarray:
        graph, labels = self.graph_, self.labels_
        inputs = prepare(graph, "auto", self.unused_columns_, job.seed, blended=True)
        self.preparation_, others = inputs.preparation, graph.labels_in_reach(labels.positions)
        others[labels.positions] -= 1
        answered = graph.described | (others > 0)
        problem = Problem(inputs, labels, self._folds(inputs))
        self.blend_, answers, notes = fit_blend(MEMBERS, problem, self.validation_, answered, job)
        self.notes_ += notes
        return self.blend_.scores(answers.items(), self._is_apart())

    def _infer(self, inputs: NodeInputs) -> np.ndarray:
        return self.blend_.scores(self.blend_.answers(inputs, self.labels_), self._is_apart())

    def _is_apart(self) -> np.ndarray:
        if self.blend_.weights_apart is None:
            return np.zeros(self.graph_.n_nodes, dtype=bool)
        return self.graph_.labels_in_reach(self.labels_.positions) == 0

    def _influences(self, position: int) -> Influences:
        members, folds, weights, apart, *_ = self.blend_
        weights = apart if apart and self._is_apart()[position] else weights
        return [(weights[m.name], m, folds) for m in members if weights.get(m.name)]

    def _networks(self) -> list[Any]:
        return [m.network for m in self.blend_.members if isinstance(m, NetworkMember)]

    def _folds(self, inputs: NodeInputs) -> Folds:
        (target, _, values), n_labels = self.labels_, len(self.labels_.values)
        check_count("folds", 2 if self.folds is None else self.folds, least=2)
        n_folds = min(self.folds or (5 if n_labels < 300 else 3), n_labels)
        numbers = target.folds(values, n_folds, self.seed_)
        is_costly = n_labels >= 1000 and not inputs.can_train_whole(target.n_outputs)
        if self.folds is None and (n_labels > MOST_HELD_OUT or is_costly):  # hold out just one part
            parts = target.folds(values, max(5, n_labels // MOST_HELD_OUT), self.seed_)
            numbers, n_folds = np.where(parts, -1, 0), 1
        n_bytes = 4.0 * self.graph_.n_nodes * (target.n_outputs * (3 + 2 * n_folds) + 100)
        check_memory("The default method", n_bytes, "Use --method gcn, or fewer folds.")
        return Folds.of(numbers, n_folds)

    def _validation(self, validation: Any, unlabelled: Any) -> Labels:
        held_out = super()._validation(validation, unlabelled)
        names = self.target_.including(label_array(validation[1]), unlabelled).names
        if strange := names[self.target_.n_outputs :]:
            raise InputError(
                f"The validation set has classes that no training label has: {a_few(strange)}. "
                "Move some of each to the training labels."
            )
        return held_out

"""What all models of signals share: signals in any form in, a table out."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nodewave.data.signals import Signals
from nodewave.estimators.base import Estimator, validation_pair
from nodewave.estimators.signal_explanation import SignalExplanation, occlusion
from nodewave.features.scaling import MOST_CELLS, Scaler
from nodewave.readers.api import Graph, as_graph, as_signals, knn_graph
from nodewave.readers.signal_graphs import match_graph
from nodewave.runtime.errors import InputError, check_count
from nodewave.targets.labels import label_array
from nodewave.targets.target import Labels
from nodewave.training.signal_task import Examples

N_EXAMPLES = 12


class SignalEstimator(Estimator):
    """An estimator whose samples ``X`` are signals on one graph."""

    STATE = (*Estimator.STATE, "columns", "shape", "unused_nodes", "options", "examples")

    def predict_table(self, signals: Any, *, probabilities: bool = False) -> pl.DataFrame:
        """Return ``id`` (a frame's, or the row from 0), and the answer with how sure it is."""
        check_is_fitted(self)
        outputs = self._outputs(given := self._aligned(signals))
        ids = pl.int_range(len(outputs), eager=True) if given.ids is None else given.ids
        return self._table(outputs, probabilities, id=ids, **self.target_.answers(outputs))

    def explain(self, signals: Any = None, most: int = 10, label: Any = None) -> SignalExplanation:
        """Return which nodes, and which stretch of time, mattered for one signal or for many.

        Without ``signals``, some of those from training stand in.
        """
        check_is_fitted(self)
        check_count("most", most)
        if self.examples_ is None:
            raise InputError("This model was saved by 0.1.0, without examples. Train it again.")
        if isinstance(signals, np.ndarray) and signals.shape in (self.shape_, self.shape_[:1]):
            signals = signals[None] if signals.size == np.prod(self.shape_) else signals
        values = self.examples_ if signals is None else self._aligned(signals).values
        values = values[np.arange(0, values.shape[0], -(-values.shape[0] // (2 * N_EXAMPLES)))]
        return occlusion(self, values, most, label)

    @property
    def n_features_in_(self) -> int:
        return self.shape_[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _aligned(self, signals: Any) -> Signals:
        given = as_signals(signals, self.columns_)
        return given.like(self.columns_, self.shape_, self.unused_nodes_)

    def _read(self, X: Any, y: Any, groups: Any) -> tuple[Signals, Labels, Any, Graph | None]:
        """Begin a fit. Return the signals, their labels, those labels' groups, and the graph."""
        graph = None if self.graph is None else as_graph(self.graph)
        given = as_signals(X, labels=y, nodes=graph and graph.index)
        labels = self._begin(y, given.values.shape[0], "signals", self.unlabelled)
        self.columns_, self.shape_ = given.columns, (given.n_nodes, given.n_channels)
        if graph is not None:
            graph, self.columns_ = match_graph(given, graph)
        self.unused_nodes_: tuple[str, ...] = ()
        self.options_: dict[str, Any] = {}  # how the command line read the training file
        if (groups := given.groups if groups is None else groups) is not None:
            groups = label_array(groups, given.values.shape[0], "groups")[labels.positions]
        order = np.random.default_rng(0).permutation(labels.positions)
        self.examples_ = given.values[np.sort(order[:N_EXAMPLES])]
        return given._replace(columns=self.columns_), labels, groups, graph

    def _validation(self, validation: Any) -> Examples:
        signals, labels = validation_pair(validation, "signals")
        values = self._aligned(signals).values
        labels = label_array(labels, values.shape[0], "signals")
        return Examples(values, self.target_.encode(labels, self.unlabelled))

    def _leaks(self, given: Signals, labels: Labels, all_labels: Labels) -> np.ndarray:
        """Return the columns to switch off, and keep their nodes and the notes."""
        unlabelled = np.delete(np.arange(given.values.shape[0]), all_labels.positions)
        unused, self.unused_nodes_, notes = given.leaks(labels.positions, labels.values, unlabelled)
        self.notes_ = given.notes + notes + given.take(labels.positions).gap_note()
        return unused


def column_graph(signals: Signals, scaler: Scaler) -> Graph:
    """Join each node to the eight whose values go most closely with its own."""
    values, n_nodes, n_channels, columns, *_ = signals
    if sparse.issparse(values):  # centring would fill it in
        return knn_graph(scaler.apply(values).T.tocsr(), metric="cosine", ids=columns)
    sample = scaler.apply(values[:: -(-np.prod(values.shape) // (4 * MOST_CELLS))])
    courses = sample.reshape(-1, n_nodes, n_channels).transpose(1, 0, 2)
    return knn_graph(courses.reshape(n_nodes, -1), metric="correlation", ids=columns)

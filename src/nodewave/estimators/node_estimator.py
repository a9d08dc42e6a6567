"""What all models of nodes share: ids in, labels out."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.ensemble.node_inputs import NodeInputs, Preparation
from nodewave.estimators.base import Estimator, checked_outputs, validation_pair, with_synonyms
from nodewave.estimators.explanation import Explanation, Influences, explain
from nodewave.features.leaks import copied_columns
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows, held
from nodewave.readers.api import as_graph, extend_graph
from nodewave.runtime.errors import InputError, a_few, check_count
from nodewave.runtime.files import PathLike
from nodewave.tables.cells import blanked, series_of
from nodewave.targets.labels import label_array
from nodewave.targets.target import Labels
from nodewave.training.loop import Job, Progress


class NodeEstimator(Estimator, ABC):
    """A classifier whose samples ``X`` are node ids. A subclass learns, and infers every node."""

    STATE = (*Estimator.STATE, "labels", "validation", "unused_columns", "preparation")
    STATE += ("no_evidence", "probabilities")
    preparation_: Preparation

    @with_synonyms
    def fit(
        self,
        X: Any,
        y: Any,
        validation: Any = None,
        progress: Progress | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from the labels ``y`` of the nodes ``X``, afresh.

        ``validation=(nodes, labels)`` only selects, and is never trained on. ``progress`` is called
        with the share of the work that is done. The run is kept in the file ``checkpoint``, and
        ``resume`` goes on from there.
        """
        graph = as_graph(self.graph)
        positions, unlabelled = graph.locate(X), self.unlabelled
        if unlabelled is None:  # what reading has settled is not asked again
            unlabelled = (graph.options or {}).get("unlabelled")
        given, self.graph_ = self._begin(y, len(positions), "nodes", unlabelled), graph
        self.labels_ = labels = self._once_each(given, positions)
        self.validation_ = None if validation is None else self._validation(validation, unlabelled)
        known = labels.positions, self.classes_[labels.values]
        self.unused_columns_, self.notes_ = copied_columns(graph.encoded, *known)
        data = [graph.adjacency, *self._given()[1:], labels.values, *(graph.encoded or ())[:1]]
        with self._job(data, progress, checkpoint, resume) as job:
            scores = self._learn(job)
        return self._settle(scores)

    @with_synonyms
    def predict_proba(self, X: Any = None) -> np.ndarray:
        """Return (n_nodes, n_classes) in the order of ``classes_``; the prior without evidence."""
        rows = self._locate(X)
        probabilities = self.probabilities_[rows].astype(np.float64)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    @with_synonyms
    def predict(self, X: Any = None) -> np.ndarray:
        """Return the most probable class of each node, by default of all."""
        rows = self._locate(X)
        return self.classes_[self.probabilities_[rows].argmax(axis=1)]

    def predict_table(self, nodes: Any = None, *, probabilities: bool = False) -> pl.DataFrame:
        """Return ``id``, ``label``, ``confidence`` and ``status`` for each node, by default all.

        The status is ``given`` (the label is the user's), ``predicted``, or ``no_evidence`` (no
        features and no path to a label; the label is null).
        """
        rows, given = self._locate(nodes), self._given()
        codes = np.full(self.graph_.n_nodes, -1)
        codes[given.positions] = given.values
        outputs, codes = self.probabilities_[rows], codes[rows]
        status = np.where(codes >= 0, 0, np.where(self.no_evidence_[rows], 2, 1))
        label, confidence = self.target_.answers(outputs).values()
        own = series_of(self.classes_).gather(codes)
        columns = {
            "id": self.graph_.index[rows],
            "label": blanked(own.zip_with(pl.Series(status == 0), label), status == 2),
            "confidence": blanked(pl.Series(np.where(status, confidence, 1)), status == 2),
            "status": pl.Series(["given", "predicted", "no_evidence"]).gather(status),
        }
        return self._table(outputs, probabilities, **columns)

    def explain(self, node: Any, most: int = 10) -> Explanation:
        """Return the labelled nodes and the features that speak most for the node's class."""
        check_count("most", most)
        (position,), (name, *_, status) = self._locate([node]), self.predict_table([node]).row(0)
        influences = [] if self.no_evidence_[position] else self._influences(position)
        probabilities = self.predict_proba([node])[0]
        found = explain(influences, self._inputs(), self.labels_, position, probabilities, most)
        if status == "no_evidence":
            return Explanation(name, None, None, status, *found)
        label = self.classes_[probabilities.argmax()].item()
        return Explanation(name, label, float(probabilities.max()), status, *found)

    def extend(self, nodes: Any = None, edges: Any = None, **options: Any) -> Self:
        """Return a model with the same weights on the graph grown by new ``nodes`` and ``edges``.

        ``nodes`` is a table like the one that was trained on, a matrix of features (with ``ids=``
        unless the ids count on), or a list of ids. ``edges`` is a table or a list of pairs.
        ``features=`` and the other options are those of `read_graph`. This model stays as it is.
        """
        check_is_fitted(self)
        model, unused = copy.copy(self), self.unused_columns_
        model.graph = model.graph_ = extend_graph(self.graph_, unused, nodes, edges, options)
        return model._settle(model._infer(model._inputs()))

    @abstractmethod
    def _learn(self, job: Job) -> Matrix:
        """Fit to ``labels_``, set ``preparation_``, and return what `_infer` would."""

    @abstractmethod
    def _infer(self, inputs: NodeInputs) -> Matrix:
        """Return the scores of every node of ``graph_``."""

    @abstractmethod
    def _influences(self, position: int) -> Influences:
        """Return the members that make up a node's answer, each with its weight and folds."""

    def _inputs(self) -> NodeInputs:
        return NodeInputs(self.graph_, self.preparation_)

    def _given(self) -> Labels:
        return self.labels_.followed_by(self.validation_)

    def _link(self, scores: Matrix) -> np.ndarray:
        outputs = LazyRows(scores.shape[0], lambda rows: self.target_.link(scores[rows]))
        out = scores if isinstance(scores, np.ndarray) else np.empty(outputs.shape, np.float32)
        with np.errstate(invalid="ignore"):
            return checked_outputs(held(outputs, out))

    def _settle(self, scores: Matrix) -> Self:
        """Keep the answers, with the prior where there are no features and no path to a label."""
        outputs, self.no_evidence_ = self._link(scores), ~self.graph_.described
        if self.no_evidence_.any():
            self.no_evidence_ &= self.graph_.labels_in_reach(self.labels_.positions) == 0
            outputs[self.no_evidence_] = self.labels_.matrix().mean(axis=0)
        self.probabilities_ = outputs
        return self

    def _validation(self, validation: Any, unlabelled: Any) -> Labels:
        nodes, labels = validation_pair(validation, "nodes")
        labels = label_array(labels, len(positions := self.graph_.locate(nodes)), "nodes")
        held_out = self._once_each(self.target_.encode(labels, unlabelled), positions)
        if (both := np.intersect1d(held_out.positions, self.labels_.positions)).size:
            raise InputError(
                f"The nodes {a_few(self.graph_.ids[both])} are both trained on and in the "
                "validation set. Keep the two apart."
            )
        return held_out

    def _once_each(self, labels: Labels, positions: np.ndarray) -> Labels:
        """Turn the labels of rows into those of the nodes at their ``positions``, in order."""
        target, rows, values = labels
        distinct, first, inverse, _ = np.unique_all(positions[rows])
        for other in np.flatnonzero(values != values[first][inverse])[:1]:
            node, both = self.graph_.ids[positions[rows[other]]], [first[inverse[other]], other]
            raise InputError(
                f"The node {a_few([node])} has two labels: {a_few(self.classes_[values[both]])}, "
                f"at positions {rows[both[0]]} and {rows[other]}. Keep one."
            )
        return Labels(target, distinct, values[first])

    def _locate(self, nodes: Any) -> Any:
        check_is_fitted(self)
        return slice(None) if nodes is None else self.graph_.locate(nodes)

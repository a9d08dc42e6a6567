"""What all models of nodes share: ids in, labels out."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from nodewave.ensemble.node_inputs import NodeInputs, Preparation
from nodewave.estimators.base import Estimator, checked_outputs, validation_pair, with_synonyms
from nodewave.estimators.explanation import Explanation, Influences, evidence
from nodewave.estimators.new_nodes import StoredStates
from nodewave.evaluation.evaluation import Evaluation
from nodewave.graph_ops.neighbors import link_similar
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows, held
from nodewave.readers.api import as_graph, extend_graph
from nodewave.runtime.errors import InputError, a_few, check_count
from nodewave.runtime.files import PathLike
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import blanked, flat_array
from nodewave.targets.classes import REST
from nodewave.targets.target import Labels
from nodewave.training.loop import Job, Progress

FEWEST_LONE = 30
STATUSES = "given", "predicted", "no_evidence", "other_kind"


class Memo(dict[str, Any]):
    """What a first call prepares for later ones. It is large, so it is never pickled."""

    def __reduce__(self) -> Any:
        return Memo, ()


class NodeEstimator(Estimator, ABC):
    """An estimator whose samples ``X`` are node ids. A subclass learns, and infers every node."""

    STATE = (*Estimator.STATE, "labels", "validation", "unused_columns", "preparation")
    STATE += ("no_evidence", "probabilities")
    preparation_: Preparation
    memo_: Memo
    asked_kinds: np.ndarray | None = None  # on a patch, whose own labels cannot tell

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
        positions, unlabelled = graph.locate(X), self._unlabelled(graph)
        given = self._begin(y, len(positions), "nodes", unlabelled, np.argsort(positions))
        self.graph_ = graph
        if separator := (graph.options or {}).get("tag_separator"):
            self.target_.separator = separator  # so that tags go out as they came
        self.labels_ = labels = self._one_label_per_node(given, positions)
        self.validation_ = None if validation is None else self._validation(validation, unlabelled)
        known = self._given().positions, self.target_.plain(self._given().values)
        self.unused_columns_, self.notes_ = graph.leaks(*known)
        if graph.similarity and graph.similarity.scaler.factor[self.unused_columns_].any():
            # The edges were made before the labels were known, and would carry the leak.
            graph = graph.of(link_similar(graph, graph.similarity.k, self.unused_columns_))
            self.graph_ = graph
            self.notes_ += note("relinked", graph.n_edges, "edges made again without those columns")
        data = [graph.adjacency, *self._given()[1:], labels.values, *(graph.encoded or ())[:1]]
        data += graph.events[2:5] if graph.events else []
        with self._job(data, progress, checkpoint, resume) as job:
            inputs = self._prepare(job.seed)
            self.preparation_, scores = inputs.preparation, self._learn(inputs, job)
        return self._store_probabilities(inputs, scores)

    def predict_table(self, nodes: Any = None, *, probabilities: bool = False) -> pl.DataFrame:
        """Return ``id``, the answer and ``status`` for each node, by default all.

        The answer is ``label`` and ``confidence``; ``value``, ``low`` and ``high``; or ``tags``.
        The status is ``given`` (the label is the user's), ``predicted``, or ``no_evidence`` (no
        features and no path to a label; the label is null). Nodes of a kind that has no labels are
        left out or, if named, ``other_kind``. The ``probabilities`` of a given label are those of
        models that did not see it, or else null.
        """
        rows = self._locate(nodes)
        if nodes is None:
            return self._table_of(
                rows if (asked := self._asked()).all() else np.flatnonzero(asked), probabilities
            )
        table, ids = (
            self._table_of(rows, probabilities),
            np.atleast_1d(flat_array(nodes, tuples_as_text=True)),
        )
        # Ids go back as they came, so that the table can be joined to the caller's.
        return table.with_columns(id=ids) if ids.dtype.kind in "iu" else table

    def _table_of(self, rows: Any, probabilities: bool) -> pl.DataFrame:
        given, asked = self._given(), self._asked()
        places = np.full(self.graph_.n_nodes, -1)
        places[given.positions] = np.arange(len(given.positions))
        outputs, places = self.probabilities_[rows], places[rows]
        status = np.where(places >= 0, 0, np.where(asked[rows], 1 + self.no_evidence_[rows], 3))
        columns, is_given = self.graph_.identities(rows), pl.Series(status == 0)
        for (name, cells), own in zip(
            self.target_.answers(outputs).items(), self.target_.given(given.values)
        ):
            columns[name] = blanked(own.gather(places).zip_with(is_given, cells), status >= 2)
        columns["status"] = pl.Series(STATUSES).gather(status)
        if probabilities:
            outputs = self.probabilities_.copy()
            outputs[self.labels_.positions] = np.nan  # what was trained on would look too sure
            if held_out := self._held_out():
                outputs[held_out[0]] = held_out[1]
        return self._table(outputs[rows] if probabilities else outputs, probabilities, **columns)

    def explain(self, node: Any, most: int = 10, label: Any = None) -> Explanation:
        """Return what speaks most for and against a class, by default the node's most probable."""
        check_count("most", most)
        (position,), row = self._locate([node]), self.predict_table([node]).row(0, named=True)
        target, outputs, given = self.target_, self._outputs([node])[0], self._given()
        (contrast, rival), answer = (
            target.contrast(outputs, label),
            row[next(iter(target.answers(outputs[None])))],
        )
        parts = [] if self.no_evidence_[position] else self._influences(position)
        frames = evidence(
            parts, self._kept("inputs", self._inputs), self.labels_, position, contrast, most
        )
        near = given.take(np.isin(given.positions, self.graph_.adjacency[[position]].indices))
        asked = target.claim(outputs, label)
        asked = (None, None) if answer is None else asked
        other = (None, None) if answer is None or rival is None else target.claim(outputs, rival)
        return Explanation(
            node=row["id"],
            label=asked[0],
            confidence=asked[1],
            status=row["status"],
            neighbours=(int((near.matrix()[:, contrast.argmax()] > 0).sum()), len(near.values)),
            runner_up=other[0],
            runner_up_confidence=other[1],
            name=row.get("name"),
            given=answer if row["status"] == "given" else None,
            **frames,
        )

    def extend(self, nodes: Any = None, edges: Any = None, **options: Any) -> Self:
        """Return a model with the same weights on the graph grown by new ``nodes`` and ``edges``.

        ``nodes`` is a table like the one that was trained on, a matrix of features (with ``ids=``
        unless the ids count on), or a list of ids. ``edges`` is a table or a list of pairs.
        ``features=`` and the other options are those of `read_graph`. This model stays as it is.
        """
        check_is_fitted(self)
        model, unused = copy.copy(self), self.unused_columns_
        model.memo_ = Memo()
        model.graph = model.graph_ = extend_graph(self.graph_, unused, nodes, edges, options)
        return model._store_probabilities(inputs := model._inputs(), model._infer(inputs))

    def predict_new(
        self, nodes: Any = None, edges: Any = None, *, probabilities: bool = False, **options: Any
    ) -> pl.DataFrame:
        """Return the `predict_table` of new nodes alone, in a time that the graph's size does not
        change.

        It takes what `extend` takes. The first call passes over the graph once, and keeps what it
        finds at each node in memory. The model stays as it is.
        """
        check_is_fitted(self)
        if self.graph_.similarity:  # whose edges take a search of all nodes anyway
            model, n_old = self.extend(nodes, edges, **options), self.graph_.n_nodes
        else:
            states = self._kept("states", lambda: StoredStates(self))
            model, n_old = states.on_patch(self, nodes, edges, options)
        rows = n_old + np.flatnonzero(model._asked()[n_old:])
        return model._table_of(rows, probabilities)

    def refit(self, nodes: Any = (), labels: Any = (), progress: Progress | None = None) -> Self:
        """Return a model that is trained afresh on this one's graph and labels, with more or
        corrected ``labels`` for some ``nodes``. A label of None takes the node's away."""
        positions = self._locate(nodes)
        labels = [labels] if np.isscalar(nodes) else labels
        more = self.target_.alike(self.TARGET.as_labels(labels, len(positions), "nodes"))

        def kept(old: Labels) -> tuple[pl.Series, list[Any]]:
            own = old.target.originals(old.values)
            rows = np.flatnonzero(~np.isin(old.positions, positions) & [o != REST for o in own])
            return self.graph_.index.gather(old.positions[rows]), [own[row] for row in rows]

        (ids, known), held = kept(self.labels_), self.validation_ and kept(self.validation_)
        model, ids = (
            clone(self).set_params(graph=self.graph_),
            ids.append(self.graph_.index[positions]),
        )
        return model.fit(ids, known + more, held if held and held[1] else None, progress)

    def _among(self, old: np.ndarray) -> Self:
        """Return a copy that has only the labels at some positions, numbered as those."""
        model = copy.copy(self)
        model.labels_, model.validation_ = self.labels_.among(old)[0], None
        return model

    @abstractmethod
    def _prepare(self, seed: int) -> NodeInputs:
        """Learn what needs no labels."""

    @abstractmethod
    def _learn(self, inputs: NodeInputs, job: Job) -> Matrix:
        """Fit to ``labels_``, and return what `_infer` would."""

    @abstractmethod
    def _infer(self, inputs: NodeInputs) -> Matrix:
        """Return the scores of every node of ``graph_``."""

    @abstractmethod
    def _influences(self, position: int) -> Influences:
        """Return the members that make up a node's answer, each with its weight and folds."""

    def _held_out(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return labelled nodes, and their probabilities under models that did not see them."""
        return None

    def _temper(self, outputs: np.ndarray, inputs: NodeInputs) -> np.ndarray:
        """Lower the probabilities that are known to be too sure."""
        return outputs

    def _outputs(self, X: Any) -> np.ndarray:
        rows = self._locate(X)
        return self.probabilities_[rows].astype(np.float64)

    def _test(self, nodes: Any, labels: Any) -> tuple[Evaluation, Notes]:
        """Score the labels of nodes that are predicted."""
        positions = self._locate(nodes)
        labels = self.TARGET.as_labels(labels, len(positions), "nodes")
        is_given = np.isin(positions, self._given().positions)
        is_blank = self.no_evidence_[positions]
        notes = note("test_given", is_given.sum(), "test labels of labelled nodes, not scored")
        notes += note("test_blank", is_blank.sum(), "test labels of unanswered nodes, not scored")
        if not (keep := ~is_given & ~is_blank).any():
            raise InputError("No test label is of a predicted node. Keep some labels apart.")
        found = self._evaluate(self.graph_.index.gather(positions[keep]), labels[keep])
        once = self._one_label_per_node(found.labels, positions[keep])
        first = np.unique(positions[keep][found.labels.positions], return_index=True)[1]
        if strange := once.target.names[len(self.target_.names) :]:  # type: ignore[attr-defined]
            text = f"test labels that were not trained on ({a_few(strange)}), counted as wrong"
            is_strange = once.matrix()[:, self.target_.n_outputs :].any(axis=1)
            notes += note("test_strange", is_strange.sum(), text)
        return Evaluation.of(once, both=found.scores["both"][first]), notes

    def _inputs(self) -> NodeInputs:
        return NodeInputs(self.graph_, self.preparation_)

    def _kept(self, name: str, make: Callable[[], Any]) -> Any:
        memo = self.__dict__.setdefault("memo_", Memo())
        return memo[name] if name in memo else memo.setdefault(name, make())

    def _given(self) -> Labels:
        return self.labels_.followed_by(self.validation_)

    def _asked(self) -> np.ndarray:
        if self.asked_kinds is not None and (kinds := self.graph_.kinds):
            return self.asked_kinds[kinds.codes]
        return self.graph_.asked(self._given().positions)

    def _is_linked(self, inputs: NodeInputs) -> np.ndarray:
        """Mark the nodes whose edges are evidence."""
        return inputs.in_reach(self.labels_.positions)

    def _link(self, scores: Matrix) -> np.ndarray:
        outputs = LazyRows(scores.shape[0], lambda rows: self.target_.link(scores[rows]))
        is_alike = isinstance(scores, np.ndarray) and scores.shape == outputs.shape
        out = (
            scores
            if is_alike
            else np.empty(outputs.shape, float if self.target_.has_spread else "f")
        )
        with np.errstate(invalid="ignore"):
            return checked_outputs(held(outputs, out))

    def _store_probabilities(self, inputs: NodeInputs, scores: Matrix) -> Self:
        """Keep the answers, with the prior where there are no features and no path to a label."""
        outputs = self._temper(self._link(scores), inputs)
        self.no_evidence_ = ~self.graph_.described
        if self.no_evidence_.any() or inputs.states.is_taped:
            self.no_evidence_ &= ~self._is_linked(inputs)
        self.no_evidence_ |= ~self._asked()
        if self.no_evidence_.any() or inputs.states.is_taped:
            outputs[self.no_evidence_] = inputs.states.constant(self._usual)
        self.probabilities_ = outputs
        return self

    def _usual(self) -> np.ndarray:
        """Return the outputs for a node without evidence, from labels that are as cut off."""
        _, nodes, values = self.labels_
        is_lone = ~self.graph_.described[nodes] & (self.graph_.labels_in_reach(nodes)[nodes] == 1)
        return self.target_.usual(values[is_lone] if is_lone.sum() >= FEWEST_LONE else values)

    def _validation(self, validation: Any, unlabelled: Any) -> Labels:
        nodes, labels = validation_pair(validation, "nodes")
        labels = self.TARGET.as_labels(labels, len(positions := self.graph_.locate(nodes)), "nodes")
        held_out = self._one_label_per_node(self.target_.encode(labels, unlabelled), positions)
        if (both := np.intersect1d(held_out.positions, self.labels_.positions)).size:
            raise InputError(
                f"The nodes {a_few(self.graph_.ids[both])} are both trained on and in the "
                "validation set. Keep the two apart."
            )
        return held_out

    def _one_label_per_node(self, labels: Labels, positions: np.ndarray) -> Labels:
        """Turn the labels of rows into those of the nodes at their ``positions``, in order."""
        target, rows, values = labels
        distinct, first, inverse, _ = np.unique_all(positions[rows])
        if (
            differs := (values != values[first][inverse]).reshape(len(values), -1).any(axis=1)
        ).any():
            both = [first[inverse[differs.argmax()]], differs.argmax()]
            node = self.graph_.ids[positions[rows[both[0]]]]
            raise InputError(
                f"The node {a_few([node])} has two labels: {a_few(target.written(values[both]))}, "
                f"at positions {rows[both[0]]} and {rows[both[1]]}. Keep one."
            )
        return Labels(target, distinct, values[first])

    def _locate(self, nodes: Any) -> Any:
        check_is_fitted(self)
        return slice(None) if nodes is None else self.graph_.locate(nodes)

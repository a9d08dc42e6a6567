"""The default for signals: unlike models, blended on signals that each has not seen."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.data.signals import Signals
from nodewave.ensemble.blend import fit_blend
from nodewave.ensemble.member import Folds, Problem
from nodewave.ensemble.signal_inputs import SignalInputs
from nodewave.ensemble.signal_plan import MEMBERS, SHUFFLED
from nodewave.ensemble.weighing import FLOOR, Standing, cross_fit
from nodewave.estimators.base import checked_outputs, with_synonyms
from nodewave.estimators.blended import Blended
from nodewave.estimators.signal_estimator import SignalEstimator, column_graph
from nodewave.estimators.tasks import Classifier, Regressor
from nodewave.evaluation.estimate import Estimate
from nodewave.evaluation.evaluation import INTERVAL_Z, Evaluation
from nodewave.evaluation.splits import group_numbers, repeated_folds, repeats_of, runs_of
from nodewave.features.signal_kinds import find_kind, find_placeholder
from nodewave.linalg.matrices import Matrix, dense
from nodewave.linalg.rows import LazyRows, row_blocks
from nodewave.readers.api import Graph, grid_graph
from nodewave.runtime.errors import check_count
from nodewave.runtime.files import PathLike
from nodewave.runtime.notes import Note, note
from nodewave.runtime.seeds import Seed
from nodewave.storage.state import stored
from nodewave.tables.cells import as_text, series_of
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.loop import Job, Progress

MOST_FOLDED, MOST_HELD_OUT = 3000, 2000  # signals; with more, one part is held out


@dataclass(repr=False, eq=False)
class SignalBlend(Blended, SignalEstimator):
    STATE = (*SignalEstimator.STATE, "blend", "placeholder", "held_out_ids", "group_names")

    graph: Any = None
    _: KW_ONLY
    epochs: int | None = None
    batch_size: int | None = None
    unlabelled: Any = ""  # signals come with labels, so -1 is one
    device: str = "auto"
    random_state: Seed = None

    @with_synonyms
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        progress: Progress | None = None,
        checkpoint: PathLike | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from signals of shape (samples, nodes) or (samples, nodes, channels), afresh.

        No one of the ``groups``, such as subjects, is ever on both sides of a split. By default, a
        frame's column such as ``subject`` names them.
        """
        settings = {n: v for n in ("epochs", "batch_size") if (v := getattr(self, n)) is not None}
        for name, value in settings.items():
            check_count(name, value)
        given, labels, names, graph = self._read(X, y, groups)
        groups = None if names is None else group_numbers(names)
        names, groups = (names, groups) if groups is not None and groups.any() else (None, None)
        data = [given.values, *labels[1:], *([graph.adjacency] if graph else [])]
        with self._job(
            data + ([] if groups is None else [groups]), progress, checkpoint, resume
        ) as job:
            unused, signals = self._leaks(given, labels, labels), given.take(labels.positions)
            self.placeholder_ = find_placeholder(signals.values)
            if self.placeholder_:
                text = "cells of {:g} taken as no reading, and so as {:g}".format(
                    *self.placeholder_
                )
                self.notes_ += (Note("placeholder", 0, text),)
            signals = signals._replace(values=self._cleaned(signals.values))
            kind = find_kind(*signals[:2])
            kind = (
                kind._replace(are_counts=False, course=None)
                if self.placeholder_ and signals.n_channels == 1
                else kind
            )
            inputs = SignalInputs(signals.values, None, kind, unused, settings=settings)
            inputs.graph = self.graph_ = graph or ranks.shared(_own_graph(signals, inputs))
            own = labels._replace(positions=np.arange(len(labels.values)))
            if (
                groups is None
                and own.target.has_spread
                and (groups := repeats_of(own.values)) is not None
            ):
                text = "values that several signals share, each held out whole"
                self.notes_ += note("repeats", groups.max() + 1, text)
            if (
                groups is None
                and (groups := runs_of(inputs.lazily_scaled(), own.values)) is not None
            ):
                text = "stretches of rows, each held out whole as neighbouring rows are alike"
                self.notes_ += note("runs", len(np.unique(groups)), text)
            self._learn(inputs, own, groups, names is not None, job)
        held = self.blend_.evaluation.labels.positions
        ids = pl.Series(labels.positions[held])
        self.held_out_ids_ = ids if given.ids is None else given.ids.gather(ids)
        self.group_names_ = None if names is None else as_text(series_of(names)).gather(held)
        return self

    def estimate(self) -> dict[str, Any]:
        """Return the score to expect on new signals, from new groups if there are any.

        There are its 90% ``interval``, the ``baselines``, the score ``by_group``, whether it
        ``beats_chance``, and whether the ``graph_helps`` more than a shuffled one.
        """
        check_is_fitted(self)
        found, names = self.blend_.evaluation, self.group_names_
        facts = found.facts(INTERVAL_Z) | {"graph_helps": found.graph_helps()}
        facts["beats_chance"] = found.beats("nothing") if facts["tested"] else None
        by_group = {} if names is None else found.by_group(names.to_numpy())
        return Estimate(facts, groups=len(by_group) or None, by_group=by_group)

    def _identities(self, rows: Any) -> dict[str, pl.Series]:
        groups = {} if self.group_names_ is None else {"group": self.group_names_}
        return {"id": self.held_out_ids_} | groups

    def _learn(
        self, inputs: SignalInputs, labels: Labels, groups: Any, is_named: bool, job: Job
    ) -> None:
        n_signals = len(labels.values)
        inputs.fine_splits = inputs.splits = repeated_folds(
            labels, groups, 10, 1 if n_signals > 500 else 3, job.seed
        )
        inputs.few_folds = repeated_folds(labels, groups, 3, 1, job.seed)[0]
        if n_signals > MOST_FOLDED:
            parts = repeated_folds(
                labels, groups, max(5, n_signals // MOST_HELD_OUT * (groups is None)), 1, job.seed
            )
            inputs.few_folds = np.where(parts[0], -1, 0)
            inputs.splits = inputs.few_folds[None].copy()
            # Large groups could make the part larger than the kernels can afford.
            spare = np.random.default_rng(0).permutation(np.flatnonzero(parts[0] == 0))[
                2 * MOST_HELD_OUT :
            ]
            inputs.splits[0, spare] = -2
        if is_named and len(np.unique(np.c_[groups, labels.values], axis=0)) == groups.max() + 1:
            inputs.discount = 50 / (50 + groups.max())  # a label a group, and so few of them
        is_held = inputs.splits[0] >= 0
        held_out = Evaluation.in_groups(labels, groups).take(is_held)
        standing = Standing(held_out, np.zeros(is_held.sum(), dtype=int))
        problem = Problem(inputs, labels, Folds(np.empty(0, dtype=int), [1.0]), None, standing)
        self.blend_, _, notes = fit_blend(MEMBERS, problem, standing, job)
        self.notes_ += notes
        if SHUFFLED.applies(problem):
            votes = labels.target.votes(SHUFFLED.fit_predict(problem, job)[1][is_held], FLOOR)
            blind = [
                (m.start, v) for m, v in zip(standing.members, standing.votes) if m.sees != "both"
            ]
            start, all_votes = zip(*blind, (SHUFFLED.start, votes))
            found = cross_fit(np.stack(all_votes, 2), held_out, np.array(start), job.seed)
            self.blend_.evaluation.scores["shuffled"] = found[1]

    def _cleaned(self, values: Matrix) -> Matrix:
        if self.placeholder_ is None:
            return values
        mark, edge = self.placeholder_

        def make(rows: Any) -> np.ndarray:
            x = dense(values[rows]).astype(np.float32)
            return np.where(x == mark, 0, abs(x - np.float32(edge)))

        return LazyRows(values.shape[0], make)

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values, labels, outputs = (
            self._cleaned(self._aligned(X).values),
            self.blend_.evaluation.labels,
            [],
        )
        for rows in row_blocks(values):
            inputs = SignalInputs(block := values[rows])
            answers = self.blend_.answers(inputs, labels) if block.shape[0] else ()
            scores = self.blend_.scores(answers, np.zeros(block.shape[0], dtype=bool), inputs)
            outputs.append(self.target_.link(scores.astype(float)))
        return checked_outputs(np.concatenate(outputs))


def _own_graph(signals: Signals, inputs: SignalInputs) -> Graph:
    if picture := inputs.kind.picture:
        return grid_graph(*picture, ids=signals.columns)
    return column_graph(signals, inputs.scaled.scaler)


@stored("signal_blend")
class SignalClassifier(Classifier, SignalBlend):
    """Classify signals with no tuning, and say how far the answer can be trusted.

    Linear and kernel models, trees, models of time and ChebNet are cross-validated and blended.
    ``epochs`` and ``batch_size`` go to ChebNet.

    >>> signals, labels = np.random.default_rng(0).random((40, 16)), [0, 1] * 20
    >>> signals[1::2, :4] += 1
    >>> nw.SignalClassifier(random_state=0).fit(signals, labels).estimate()["accuracy"]
    1.0
    """


@stored("signal_regressor")
class SignalRegressor(Regressor, SignalBlend):
    """Predict a number for each signal, with a 90% interval. It is used like `SignalClassifier`.

    >>> signals = np.random.default_rng(0).random((40, 4))
    >>> model = nw.SignalRegressor(random_state=0).fit(signals, signals @ [1, 2, 3, 4])
    >>> model.estimate()["r2"] > 0.9
    True
    """

"""The default method: a few unlike models, blended on labels that each has not seen."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.ensemble.ablation import relations_help
from nodewave.ensemble.blend import fit_blend
from nodewave.ensemble.member import Folds, Problem
from nodewave.ensemble.neighborhood import Neighborhood
from nodewave.ensemble.node_inputs import NodeInputs, prepare
from nodewave.ensemble.node_plan import MEMBERS
from nodewave.ensemble.picks import MOST_UNLIKE, Descriptors, examine, other_nodes
from nodewave.ensemble.twins import find_twins, shared_folds
from nodewave.ensemble.weighing import Standing
from nodewave.estimators.blended import Blended
from nodewave.estimators.explanation import Influences
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.evaluation.estimate import Estimate
from nodewave.evaluation.evaluation import INTERVAL_Z
from nodewave.linalg.rows import row_blocks
from nodewave.runtime.errors import InputError, a_few, check_count
from nodewave.runtime.limits import check_memory
from nodewave.runtime.notes import note
from nodewave.runtime.seeds import Seed
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.loop import Job
from nodewave.training.node_batches import node_outputs

MOST_HELD_OUT = 5000


@dataclass(repr=False, eq=False)
class NodeBlend(Blended, NodeEstimator):
    STATE = (*NodeEstimator.STATE, "blend", "shift", "forecast", "in_sample", "relations_help")

    graph: Any
    _: KW_ONLY
    folds: int | None = None
    unlabelled: Any = None
    device: str = "auto"
    random_state: Seed = None

    def estimate(self) -> dict[str, Any]:
        """Return the scores to expect on the unlabelled nodes, with a 90% ``interval``.

        Those are ``r2``, ``mean_error`` and the intervals' ``coverage`` for numbers, and
        ``average_precision``, ``f1`` and ``by_tag`` for tags. The rest is as for `NodeClassifier`.
        """
        check_is_fitted(self)
        found, forecast = self.blend_.evaluation, self.forecast_
        has_no_edges = found.has_enough_labels() and not self.graph_.n_edges
        facts = Estimate(found.facts(INTERVAL_Z))
        facts |= {"unlike": 0.0, "differs_in": None, "label_next": []}
        facts["graph_helps"] = False if has_no_edges else found.graph_helps()
        facts |= self.relations_help_
        if forecast is None or not facts["tested"]:
            return facts
        facts |= {"unlike": forecast.unlike, "differs_in": forecast.cause}
        facts["label_next"] = self.graph_.index.gather(forecast.examples).to_list()
        if self.target_.competes or forecast.cause == "path" or forecast.unlike > MOST_UNLIKE:
            facts |= dict(zip((self.target_.metric, "interval"), forecast.claim()))
        return facts

    def embed(self, nodes: Any = None) -> np.ndarray:
        """Return the hidden layer of the member that weighs a node and its neighbourhood."""
        rows, inputs = self._locate(nodes), self._inputs()
        member = next(m for m in self.blend_.members if isinstance(m, Neighborhood))
        hidden = node_outputs(member.network, member.features(inputs), inputs.view, depth=1)
        return np.maximum(self.blend_.folds.by_copy(hidden[rows])[:, -1], 0)

    def _among(self, old: np.ndarray) -> Self:
        model, (_, folds, *_, found, _) = super()._among(old), self.blend_
        folds = folds._replace(numbers=folds.numbers[self.labels_.among(old)[1]])
        model.blend_ = self.blend_._replace(folds=folds, evaluation=found.take(slice(0)))
        return model

    def _identities(self, positions: Any) -> dict[str, pl.Series]:
        return self.graph_.identities(positions)

    def _prepare(self, seed: int) -> NodeInputs:
        return prepare(self.graph_, "auto", self.unused_columns_, seed, blended=True)

    def _learn(self, inputs: NodeInputs, job: Job) -> np.ndarray:
        labels, rest = self.labels_, other_nodes(inputs, self._given())
        twins = ranks.shared(find_twins(inputs, labels.positions, rest))
        problem = Problem(inputs, labels, self._folds(inputs, twins))
        is_first = twins == np.arange(len(twins))
        picks = ranks.shared(
            examine(problem, self.validation_, is_first, rest, self.unused_columns_)
        )
        self.blend_, answers, notes = fit_blend(
            MEMBERS, problem, Standing(picks.held_out, picks.folds), job
        )
        text = "labelled nodes that are near copies of another, held out with it"
        self.notes_ += note("twins", (~is_first).sum(), text) + notes
        scores = self.blend_.scores(answers.items(), self._is_unreached(inputs), inputs)
        self.forecast_ = picks.forecast(self.blend_.evaluation, scores, len(rest))
        del answers
        self.relations_help_ = ranks.shared(relations_help(self.blend_, problem, picks.folds))
        self.shift_, self.in_sample_ = picks.shift, False
        return scores

    def _temper(self, outputs: np.ndarray, inputs: NodeInputs) -> np.ndarray:
        if self.shift_ is not None:
            unused = self.unused_columns_
            descriptors = Descriptors(Problem(inputs, self.labels_, self.blend_.folds), unused)
            for rows in row_blocks(outputs):
                doubt = self.shift_.doubt(descriptors.of(rows))[:, None]
                outputs[rows] = self.target_.doubted(outputs[rows], doubt)
        if not self.in_sample_:  # which models of format 1 are
            positions, unseen = self._held_out()
            outputs[positions] = unseen
        return outputs

    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        found = self.blend_.evaluation
        rows = found.usable  # a class's only label cannot be foretold without itself
        return found.labels.positions[rows], self.target_.link(found.scores["both"][rows])

    def _infer(self, inputs: NodeInputs) -> np.ndarray:
        return self.blend_.scores(
            self.blend_.answers(inputs, self.labels_), self._is_unreached(inputs), inputs
        )

    def _is_unreached(self, inputs: NodeInputs) -> np.ndarray:
        if self.blend_.weights_unreached is None:
            return np.zeros(self.graph_.n_nodes, dtype=bool)
        return ~inputs.in_reach(self.labels_.positions)

    def _is_linked(self, inputs: NodeInputs) -> np.ndarray:
        is_linked = inputs.in_reach(self.labels_.positions, signed=True)
        direction_helps, types_help = self.relations_help_.values()
        if (events := self.graph_.events) and (direction_helps or any(types_help.values())):
            is_linked[events.sources] = is_linked[events.targets] = True
        return is_linked

    def _influences(self, position: int) -> Influences:
        members, folds, weights, unreached, *_ = self.blend_
        weights = (
            unreached
            if unreached
            and self._kept("unreached", lambda: self._is_unreached(self._inputs()))[position]
            else weights
        )
        return [(weights[m.name], m, folds) for m in members if weights.get(m.name)]

    def _folds(self, inputs: NodeInputs, twins: np.ndarray) -> Folds:
        target, n_labels = self.target_, len(np.unique(twins))
        check_count("folds", 2 if self.folds is None else self.folds, least=2)
        n_folds = min(self.folds or (5 if n_labels < 300 else 3), n_labels)
        numbers = shared_folds(self.labels_, twins, n_folds, self.seed_)
        is_costly = n_labels >= 1000 and not inputs.can_train_whole(target.n_outputs)
        if self.folds is None and (n_labels > MOST_HELD_OUT or is_costly):  # hold out just one part
            parts = shared_folds(self.labels_, twins, max(5, n_labels // MOST_HELD_OUT), self.seed_)
            numbers, n_folds = np.where(parts, -1, 0), 1
        n_bytes = 4.0 * self.graph_.n_nodes * (target.n_outputs * (3 + 2 * n_folds) + 100)
        check_memory("The default method", n_bytes, "Use --method gcn, or fewer folds.")
        return Folds.of(numbers, n_folds)

    def _validation(self, validation: Any, blank: Any) -> Labels:
        held_out = super()._validation(validation, blank)
        names = self.target_.including(self.TARGET.as_labels(validation[1]), blank).names
        if strange := names[len(self.target_.names) :]:
            raise InputError(
                f"The validation set has classes that no training label has: {a_few(strange)}. "
                "Move some of each to the training labels."
            )
        return held_out

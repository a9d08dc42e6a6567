"""The default method: a few unlike models, blended on labels that each has not seen."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.algorithms.blending import log_softmax
from nodewave.algorithms.seeds import Seed
from nodewave.algorithms.splits import stratified_folds
from nodewave.errors import check_count
from nodewave.estimators.assessment import assess
from nodewave.estimators.explanation import Voice
from nodewave.estimators.members import (
    RECIPES,
    Folds,
    answer_of,
    member_logits,
    train_member,
    votes_of,
)
from nodewave.estimators.node_estimator import NodeEstimator
from nodewave.estimators.node_inputs import NodeInputs, prepare
from nodewave.limits import check_memory
from nodewave.tables.cells import series_of, text_of
from nodewave.tables.matrices import stored
from nodewave.training.devices import find_device
from nodewave.training.loop import Progress, part_of

LARGE_STEP = 1e9  # multiplications for one copy, beyond which no member trains on the whole graph
MOST_HELD_OUT = 5000


@dataclass(repr=False, eq=False)
class NodeClassifier(NodeEstimator):
    """Label nodes with no tuning, and say how far the answer can be trusted.

    The members are a deep dual network, a GCN, a perceptron on the neighbourhood, two models of
    the features alone, one of the degrees, and label diffusion. Each trains on the same ``folds``
    (by default fewer as labels and graph grow), whose held-out answers give the ``weights_`` of
    the blend, its calibration, its `estimate` and its `suspects`. Validation labels join those.
    """

    graph: Any
    _: KW_ONLY
    folds: int | None = None
    unlabelled: Any = None
    device: str = "auto"
    random_state: Seed = None

    def estimate(self) -> dict[str, Any]:
        """Return ``accuracy`` with its 90% ``interval``, ``recall`` by class, the ``baselines``
        with and without the graph, and ``graph_helps``: True, False, or None if it is unclear."""
        check_is_fitted(self)
        return self.assessment_.facts(list(map(text_of, self.classes_.tolist())))

    def suspects(self, most: int | None = None) -> pl.DataFrame:
        """Return the given labels, those most likely to be wrong first, each with the class that
        models which had not seen it would give, and the ``doubt`` in it from 0 to 1."""
        check_is_fitted(self)
        found, classes = self.assessment_, series_of(self.classes_)
        table = pl.DataFrame(
            {
                "id": self.graph_.contents.ids.gather(found.positions),
                "label": classes.gather(found.codes),
                "suggested": classes.gather(found.logs["both"].argmax(axis=1)),
                "doubt": found.doubts(),
            }
        )
        return table.sort("doubt", descending=True, maintain_order=True)[:most]

    def _learn(self, progress: Progress | None) -> np.ndarray:
        device, labelled = find_device(self.device), self.labelled_
        inputs = prepare(self.graph_, "auto", self.unused_columns_, self.seed_, reduce=True)
        names, self.folds_ = self._effort(inputs)
        self.preparation_, self.networks_, self.history_ = inputs.preparation, {}, {}
        is_held = self.folds_.numbers >= 0
        rows, copies = labelled.positions[is_held], self.folds_.numbers[is_held]
        more = self.validation_.positions if self.validation_ else rows[:0]
        answers, held_out = {}, {}
        stages = np.cumsum([0] + [10 if name == "deep" else 1 for name in names])
        for index, name in enumerate(names):
            if RECIPES[name].source:
                stage = part_of(progress, *stages[index : index + 2] / stages[-1])
                self.networks_[name], self.history_[name] = train_member(
                    RECIPES[name], inputs, labelled, self.folds_, self.seed_, device, stage
                )
            logits = self._logits(name, inputs)
            answers[name] = answer_of(logits, self.folds_)
            held_out[name] = np.concatenate([votes_of(logits[rows, copies]), answers[name][more]])
        self.weights_, self.assessment_ = assess(held_out, *self._held_out(is_held))
        return _blend(self.weights_[name] * answers[name] for name in names)

    def _infer(self, inputs: NodeInputs) -> np.ndarray:
        weights = self.weights_.items()
        return _blend(
            w * answer_of(self._logits(name, inputs), self.folds_) for name, w in weights if w
        )

    def _voices(self) -> list[Voice]:
        return [
            Voice(weight, RECIPES[name].source, self.networks_.get(name), self.folds_.shares())
            for name, weight in self.weights_.items()
            if weight and name != "prior"
        ]

    def _logits(self, name: str, inputs: NodeInputs) -> np.ndarray:
        return member_logits(name, self.networks_.get(name), inputs, self.labelled_, self.folds_)

    def _effort(self, inputs: NodeInputs) -> tuple[list[str], Folds]:
        """Choose the members and the folds."""
        codes, n_classes, n_nodes = self.labelled_.codes, len(self.classes_), self.graph_.n_nodes
        work = 64 * stored(inputs.full).size + 32 * max(n_classes, 8) * (
            inputs.view.nnz + 4 * n_nodes
        )
        names = [
            name
            for name, recipe in RECIPES.items()
            if (recipe.sees != "features" or inputs.features.shape[1])
            and (recipe.source != "full" or work < LARGE_STEP)
        ]
        if self.folds is not None:
            check_count("folds", self.folds, least=2)
        n_folds = min(self.folds or (5 if len(codes) < 300 else 3), len(codes))
        if self.folds is None and (
            len(codes) > MOST_HELD_OUT or (work >= LARGE_STEP and len(codes) >= 1000)
        ):
            n_parts = max(5, len(codes) // MOST_HELD_OUT)
            folds = Folds(np.where(stratified_folds(codes, n_parts, self.seed_), -1, 0), 1)
        else:
            folds = Folds(stratified_folds(codes, n_folds, self.seed_), n_folds)
        n_bytes = 4.0 * n_nodes * (n_classes * (len(names) + 3 * (folds.n_folds + 1)) + 500)
        check_memory("The default method", n_bytes, "Use --method gcn, or fewer folds.")
        return names, folds

    def _held_out(self, is_held: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the held-out nodes, their classes, whether those were learned, and their folds."""
        (positions, codes), validation = self.labelled_, self.validation_
        usable = np.bincount(codes)[codes] > 1
        parts = [(positions[is_held], codes[is_held], usable[is_held])]
        if validation:
            parts.append((*validation, np.ones(len(validation.codes), dtype=bool)))
        positions, codes, usable = map(np.concatenate, zip(*parts))
        return positions, codes, usable, stratified_folds(codes, 5, self.seed_)


def _blend(weighted_votes: Iterator[np.ndarray]) -> np.ndarray:
    return np.exp(log_softmax(sum(weighted_votes)))  # type: ignore[arg-type]

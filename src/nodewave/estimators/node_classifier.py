"""The default method: a few unlike models, blended on labels that each has not seen."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from nodewave.algorithms.blending import log_softmax
from nodewave.algorithms.evidence import has_features, labels_in_reach
from nodewave.algorithms.seeds import Seed
from nodewave.algorithms.splits import stratified_folds
from nodewave.errors import InputError, a_few, check_count
from nodewave.estimators.assessment import Assessment, assess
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
from nodewave.estimators.targets import known_codes
from nodewave.limits import check_memory
from nodewave.tables.cells import series_of, text_of
from nodewave.tables.labels import label_array, unlabelled_mask
from nodewave.tables.matrices import stored
from nodewave.training.devices import find_device
from nodewave.training.loop import Progress, part_of
from nodewave.training.node_task import Labelled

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
        if most is not None:
            check_count("most", most)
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
        inputs = prepare(self.graph_, "auto", self.unused_columns_, self.seed_, for_members=True)
        names, self.folds_ = self._effort(inputs)
        self.preparation_, self.networks_, self.history_ = inputs.preparation, {}, {}
        held_out, copies = self._held_out()
        own, more = np.split(held_out.positions, [len(copies)])
        answers, votes = {}, {}
        stages = np.cumsum([0] + [10 if name == "deep" else 1 for name in names])
        for index, name in enumerate(names):
            if RECIPES[name].source:
                stage = part_of(progress, *stages[index : index + 2] / stages[-1])
                self.networks_[name], self.history_[name] = train_member(
                    RECIPES[name], inputs, labelled, self.folds_, self.seed_, device, stage
                )
            logits = self._logits(name, inputs)
            answers[name] = answer_of(logits, self.folds_)
            votes[name] = np.concatenate([votes_of(logits[own, copies]), answers[name][more]])
        weights, self.assessment_ = assess(votes, held_out, len(self.classes_), self.seed_)
        self.weights_, self.feature_weights_ = weights["both"], weights.get("features")
        return self._blend(answers.__getitem__)

    def _infer(self, inputs: NodeInputs) -> np.ndarray:
        return self._blend(lambda name: answer_of(self._logits(name, inputs), self.folds_))

    def _blend(self, answer: Callable[[str], np.ndarray]) -> np.ndarray:
        scores = np.zeros((self.graph_.n_nodes, len(self.classes_)), dtype=np.float32)
        alone = self._features_only()
        for name, weight in self.weights_.items():
            weights = np.where(alone, (self.feature_weights_ or {}).get(name, 0), weight)
            if weights.any():
                scores += weights.astype(np.float32)[:, None] * answer(name)
        return np.exp(log_softmax(scores))

    def _features_only(self) -> np.ndarray:
        """Mark the nodes that no label can reach, if members go by places: theirs mean nothing."""
        if self.feature_weights_ is None or self.preparation_.places is None:
            return np.zeros(self.graph_.n_nodes, dtype=bool)
        return labels_in_reach(self.graph_.adjacency, self.labelled_.positions) == 0

    def _voices(self, position: int) -> list[Voice]:
        weights = self.feature_weights_ if self._features_only()[position] else self.weights_
        return [
            Voice(weight, RECIPES[name].source, self.networks_.get(name), self.folds_.shares())
            for name, weight in (weights or {}).items()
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

    def _held_out(self) -> tuple[Assessment, np.ndarray]:
        """Return the labels to assess by and, for those trained on, the copy that leaves each out.

        A node that only its own label speaks for is not among them: unlabelled, it gets no answer.
        """
        (positions, codes), graph = self.labelled_, self.graph_
        in_reach, described = labels_in_reach(graph.adjacency, positions), has_features(graph)
        keep = (self.folds_.numbers >= 0) & (described[positions] | (in_reach[positions] > 1))
        parts = [(positions[keep], codes[keep], np.bincount(codes)[codes[keep]] > 1)]
        if self.validation_:
            more, their_codes = self.validation_
            valid = described[more] | (in_reach[more] > 0)
            parts.append((more[valid], their_codes[valid], valid[valid]))
        positions, codes, usable = map(np.concatenate, zip(*parts))
        return Assessment(positions, codes, usable, graph.n_edges > 0, {}), self.folds_.numbers[
            keep
        ]

    def _validation(self, validation: Any) -> Labelled:
        held_out, labels = super()._validation(validation), label_array(validation[1])
        is_strange = known_codes(labels, self.classes_, self.unlabelled) < 0
        if (is_strange := is_strange & ~unlabelled_mask(labels, self.unlabelled)).any():
            raise InputError(
                f"The validation set has classes that no training label has: "
                f"{a_few(dict.fromkeys(labels[is_strange]))}. Move some of each to the training "
                "labels."
            )
        return held_out

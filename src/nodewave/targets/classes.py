"""One class for each node or signal. Scores are logits, and outputs probabilities."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import scipy

from nodewave.runtime.errors import InputError, a_few, check_number
from nodewave.storage.state import stored
from nodewave.tables.cells import is_absent, series_of, text_of
from nodewave.targets.labels import check_classes, label_array, labelled_rows, spelled_as
from nodewave.targets.metrics import Ranking, bootstrap, wilson
from nodewave.targets.target import Labels, Target, dealt

LABEL_NOISE = 0.1  # the share of labels that `doubts` takes to name a class at random
REST = "(the rest)"  # the class of the unlabelled nodes that stand against a lone class
DOMINANT = 0.85  # the share of one class from which accuracy says little


@stored("classes", "values")
@dataclass(eq=False)
class Classes(Target):
    """A label is encoded as the position of its class in ``classes``.

    Those are in the order in which they first appear, so that their names change nothing.
    """

    task, metric, competes = "class", "accuracy", True
    classes: np.ndarray

    @classmethod
    def as_labels(cls, labels: Any, n_rows: int | None = None, what: str = "") -> np.ndarray:
        return label_array(labels, n_rows, what)

    @classmethod
    def of(cls, labels: Any, unlabelled: Any) -> Self:
        """Find the classes of the labels that are passed to ``fit``."""
        known = labelled_rows(labels, unlabelled)[1]
        if known.dtype == object:
            if len({isinstance(label, str) for label in known}) > 1:
                raise InputError(f"The labels mix text and numbers: {a_few(set(known))}. Use one.")
            known = np.array(known.tolist())
        target = cls(known[np.sort(np.unique(known, return_index=True)[1])])
        check_classes(target.names, len(known), "The labels")
        return target

    @cached_property
    def names(self) -> list[str]:
        return list(map(text_of, self.classes.tolist()))

    @cached_property
    def order(self) -> np.ndarray:
        """The codes of the classes as users see them: sorted."""
        return np.argsort(self.classes)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's class, or -1. As with ids, 1, 1.0, "1" and "1.0" are one."""
        codes = {_as_number(name): code for code, name in enumerate(self.names)}
        codes |= {name: code for code, name in enumerate(self.names)}
        texts = {label: text_of(label) for label in set(labels.tolist())}
        found = {label: codes.get(t, codes.get(_as_number(t), -1)) for label, t in texts.items()}
        return np.array([found[label] for label in labels.tolist()], dtype=int)

    def encode(self, labels: Any, unlabelled: Any) -> Labels:
        rows, known = labelled_rows(labels, unlabelled)
        if not len(rows):
            raise InputError("There is no label to score against.")
        if ((codes := self.codes(known)) < 0).all():
            raise InputError(
                f"No held-out label ({a_few(dict.fromkeys(known))}) is among the classes "
                f"({a_few(self.names)}). Write them alike."
            )
        return Labels(self, rows, codes).take(codes >= 0)

    def including(self, labels: Any, unlabelled: Any) -> Self:
        """Add the classes that only test labels have, which a model can only get wrong."""
        self.encode(labels, unlabelled)
        known = labelled_rows(labels, unlabelled)[1]
        strange = dict.fromkeys(map(text_of, known[self.codes(known) < 0].tolist()))
        return type(self)(np.array([*self.names, *strange]))

    def alike(self, labels: np.ndarray) -> list[Any]:
        """A file's "1" is the class 1, and beside such classes its "7" is a number too."""
        spelled, kind = spelled_as(self.names), self.classes.dtype.kind

        def convert(label: Any) -> Any:
            text = spelled(text_of(label).capitalize() if kind == "b" else text_of(label))
            if (code := self.codes(np.array([text]))[0]) >= 0:
                return self.classes.tolist()[code]
            return int(text) if kind in "iu" and text.removeprefix("-").isdecimal() else text

        found = {own: convert(own) for own in set(labels.tolist()) if not is_absent(own)}
        return [found.get(own) for own in labels.tolist()]

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return values[:, None] == np.arange(self.n_outputs)

    def folds(self, values: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
        return dealt(values, n_folds, seed)

    def has_peers(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(values)[values] > 1

    def prior(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.bincount(values, minlength=self.n_outputs) + 1e-3, dtype=np.float32)

    def link(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] > 32:
            return scipy.special.softmax(scores, axis=1)
        # Sums along short rows are slow, so the classes come first.
        return scipy.special.softmax(np.ascontiguousarray(scores.T), axis=0).T

    def unlink(self, outputs: np.ndarray, floor: float) -> np.ndarray:
        return np.log(outputs + floor / self.n_outputs)

    def scores_of(self, outputs: np.ndarray) -> np.ndarray:
        padding = (0, 0), (0, self.n_outputs - outputs.shape[1])  # for classes of test labels alone
        return np.log(np.pad(outputs, padding).clip(1e-300))

    def votes(self, scores: np.ndarray, floor: float) -> np.ndarray:
        return np.log(self.link(scores) + np.float32(np.exp(floor)))

    def truth(self, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.multiply(right.T, weights[:, None], dtype=np.float32, order="C")

    def loss(self, scores: Any, truth: Any) -> Any:
        return -scores.log_softmax(1).view(-1).dot(truth.view(-1))

    def derivatives(self, scores: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(scores.clip(-40, 40))
        probabilities = odds / (odds @ np.ones((odds.shape[1], 1), odds.dtype))
        return probabilities - right, probabilities * (1 - probabilities)

    def blend_loss(self, scores: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Use the Brier score: cross-entropy would be ruled by a few wrong labels. But only that
        cares how a rare class is ranked."""
        probabilities = self.link(scores)
        errors = probabilities - self.matrix(values)
        if self.are_unequal(values):
            return self.losses(scores, values) / 2, errors / 2
        slopes = probabilities * (errors - (errors * probabilities).sum(axis=1, keepdims=True))
        return (errors**2).sum(axis=1), 2 * slopes

    def calibrate(
        self, scores: np.ndarray, values: np.ndarray, weights: Any = 1, worth: float | None = None
    ) -> float:
        hits = self.merits(scores, values) * 1.0
        if worth and hits.any():  # take off 1.2 standard errors
            hits *= max(1 - 1.2 * hits.std() / np.sqrt(worth) / hits.mean(), 0)

        def loss(factor: float) -> float:  # with a penalty, so that few labels leave it near 1
            top = self.link(factor * scores).max(axis=1).clip(1e-4, 1 - 1e-4)
            fits = weights * (hits * np.log(top) + (1 - hits) * np.log1p(-top))
            return 2 * np.log(factor) ** 2 - fits.sum()

        return float(min(np.geomspace(0.2, 3, 41), key=loss))

    def merits(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1) == values

    def losses(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        return -scipy.special.log_softmax(scores.astype(float), axis=1)[self.matrix(values)]

    def are_unequal(self, values: np.ndarray) -> bool:
        sizes = np.sort(np.bincount(values, minlength=2))
        return bool(sizes[-1] >= DOMINANT * len(values) and sizes[-2] >= 5)

    def measure(self, scores: np.ndarray, values: np.ndarray, weights: Any = None) -> float:
        return float(np.average(self.merits(scores, values), weights=weights))

    def standing(self, scores: np.ndarray, values: np.ndarray) -> float:
        if self.are_unequal(values):
            return self._ranking(scores, values, self._rare(values)).auc()
        return self.measure(scores, values)

    def facts(
        self, scores: Any, values: np.ndarray, shown: Any, worth: float, z: float
    ) -> dict[str, Any]:
        hits, codes = (
            self.merits(scores["both"], values),
            self.order[np.isin(self.order, values[shown])],
        )
        facts = {
            "accuracy": float(hits.mean()),
            "interval": wilson(hits.mean(), worth, z),
            "ranking": None,
        }
        facts["recall"] = {self.names[c]: float(hits[values == c].mean()) for c in codes}
        leads = self.are_unequal(values)
        if leads or self.n_outputs == 2 == len(codes):
            code = self._rare(values)
            baselines = {
                k: self._ranking(s, values, code).average_precision() for k, s in scores.items()
            }
            own = self.ranking(scores["both"], values, code, worth, z)
            facts["ranking"] = own | {"leads": leads, "baselines": baselines}
        return facts

    def ranking(
        self, scores: Any, values: Any, code: int, worth: float, z: float
    ) -> dict[str, Any]:
        """Return how well the scores put one class first."""
        found, size = self._ranking(scores, values, code), (len(values), worth, z)
        return {
            "label": self.names[code],
            "share": float(found.hits.mean()),
            "auc": found.auc(),
            "auc_interval": bootstrap(found.auc, *size),
            "average_precision": found.average_precision(),
            "interval": bootstrap(found.average_precision, *size),
        }

    def _ranking(self, scores: np.ndarray, values: np.ndarray, code: int) -> Ranking:
        return Ranking(self.link(scores.astype(float))[:, code], values == code)

    def _rare(self, values: np.ndarray) -> int:
        """Return the class that is second in size."""
        return int(np.argsort(-np.bincount(values, minlength=2), stable=True)[1])

    def doubts(self, scores: np.ndarray, values: np.ndarray, prior: np.ndarray) -> np.ndarray:
        right, by_chance = (np.exp(-self.losses(own, values)) for own in (scores, prior))
        wrong = LABEL_NOISE * by_chance * (1 - right)
        return wrong / (wrong + (1 - LABEL_NOISE) * right)

    def doubted(self, outputs: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        return outputs + doubt * (1 / outputs.shape[1] - outputs)

    def plain(self, values: np.ndarray) -> np.ndarray:
        return self.classes[values]

    def given(self, values: np.ndarray) -> list[pl.Series]:
        return [self.written(values), pl.Series(np.ones(len(values)))]

    def contrast(self, outputs: np.ndarray, label: Any) -> tuple[np.ndarray, Any]:
        """The class is set against its rivals, each weighted by its probability."""
        code = outputs.argmax() if label is None else self.code(label)
        rivals = np.where(is_asked := np.arange(len(outputs)) == code, 0, outputs + 1e-12)
        return (is_asked - rivals / rivals.sum()).astype(np.float32), self.classes[rivals.argmax()]

    def written(self, values: np.ndarray) -> pl.Series:
        return series_of(self.classes).gather(values)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.classes[outputs.argmax(axis=1)]

    def code(self, label: Any) -> int:
        if (code := self.codes(label_array([label]))[0]) < 0:
            names = [self.names[own] for own in self.order]
            raise InputError(f"There is no class {label!r}. There are {a_few(names, 20)}.")
        return code

    def claim(self, outputs: np.ndarray, label: Any) -> tuple[Any, float | None]:
        code = outputs.argmax() if label is None else self.code(label)
        return self.classes.tolist()[code], float(min(outputs[code], 1))

    def support(self, outputs: np.ndarray, own: np.ndarray, label: Any) -> np.ndarray:
        code = own.argmax() if label is None else self.code(label)
        return scipy.special.logit(outputs[:, code].clip(1e-9, 1 - 1e-9))

    def answers(self, outputs: np.ndarray) -> dict[str, pl.Series]:
        codes = outputs.argmax(axis=1)
        confidence = outputs[np.arange(len(codes)), codes].astype(float)
        return {"label": series_of(self.classes).gather(codes), "confidence": pl.Series(confidence)}

    def weights(self, class_weight: Any, values: np.ndarray) -> np.ndarray:
        """Return a weight for each class, from ``None``, ``"balanced"`` or a mapping."""
        weights = np.ones(self.n_outputs)
        if isinstance(class_weight, str) and class_weight == "balanced":
            return len(values) / len(weights) / np.bincount(values, minlength=len(weights)).clip(1)
        if not isinstance(class_weight, Mapping | None):
            raise InputError(f"class_weight is None, 'balanced' or a dict, not {class_weight!r}.")
        for label, weight in (class_weight or {}).items():
            if (code := self.codes(np.array([label]))) < 0:
                raise InputError(f"class_weight names {label!r}, not one of {a_few(self.names)}.")
            check_number(f"The class_weight of {label!r}", weight, zero=False)
            weights[code] = weight
        return weights


def _as_number(text: str) -> str:
    return text_of(float(text)) if re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", text) else text

"""Any number of tags for each node. A score is a tag's log-odds less those of its share."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import scipy

from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.limits import MAX_CLASSES, check_limit
from nodewave.storage.state import stored
from nodewave.tables.cells import UNLABELLED, is_absent, text_of
from nodewave.targets.labels import spelled_as
from nodewave.targets.metrics import Ranking, bootstrap
from nodewave.targets.target import Array, Labels, Target, dealt

NO_TAGS = "[]"
SEPARATORS = ";", "|", ", ", ","
FEWEST_FOR_THRESHOLD = 50  # examples of a tag; a rarer one gets the threshold that suits all


def find_separator(cells: Any) -> str | None:
    texts = [cell for cell in cells if isinstance(cell, str) and not cell.startswith("[")]
    return next((mark for mark in SEPARATORS if any(mark in text for text in texts)), None)


def split_tags(cell: Any, separator: str) -> list[str] | None:
    """Return the distinct tags of a cell or a list, or None if it is unlabelled."""
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray | pl.Series):
        items = [text_of(item) for item in cell if not is_absent(item)]
    elif is_absent(cell) or (text := text_of(cell).strip()).casefold() in UNLABELLED:
        return None
    elif re.fullmatch(r"\[.*\]|\{.*\}", text):
        items = [item.strip(" '\"") for item in text[1:-1].split(",")]
    else:
        items = text.split(separator.strip() or None)
    return list(
        dict.fromkeys(filter(None, (unicodedata.normalize("NFC", i).strip() for i in items)))
    )


@stored("tags", "values offsets separator thresholds")
@dataclass(eq=False)
class Tags(Target):
    """Labels are encoded as rows of booleans, and outputs are probabilities."""

    task, metric = "tags", "average_precision"
    classes: np.ndarray
    offsets: np.ndarray
    separator: str
    thresholds: Any = 0.5

    @classmethod
    def as_labels(cls, labels: Any, n_rows: int | None = None, what: str = "") -> Array:
        if _is_matrix(labels):
            names = np.array(getattr(labels, "columns", range(np.shape(labels)[1])))
            marks = labels
            marks = marks.toarray() if scipy.sparse.issparse(marks) else np.asarray(marks)
            if not np.isin(marks, (0, 1)).all():
                raise InputError("A matrix of tags must hold only 0 and 1. Or give a list a node.")
            labels = [names[row == 1].tolist() for row in marks]
        items = np.fromiter(labels, dtype=object)
        if n_rows not in (None, len(items)):
            raise InputError(f"There are {n_rows:,} {what} and {len(items):,} labels.")
        return items

    @classmethod
    def of(cls, labels: Array, unlabelled: Any) -> Self:
        separator = find_separator(labels) or ";"
        lists = _lists(labels, separator, unlabelled)
        names = list(dict.fromkeys(tag for own in lists for tag in own or ()))
        check_limit("Tags", len(names), MAX_CLASSES, "Is it the right column?")
        if not names:
            raise InputError("No label has a tag. Give examples of at least one.")
        target = cls(np.array(names), np.empty(0), separator)
        values = target.encode(labels, unlabelled).values
        if values.all():
            raise InputError(
                f"Every labelled node has {a_few(names)}. Give examples without, as {NO_TAGS}, or "
                "use --task class with --rank to list the nodes that are most like these."
            )
        target.offsets = scipy.special.logit((values.sum(axis=0) + 0.5) / (len(values) + 1)).astype(
            "f"
        )
        return target

    @property
    def names(self) -> list[str]:
        return self.classes.tolist()

    @property
    def order(self) -> Array:
        are_numbers = all(map(str.isdecimal, self.names))  # as the columns of a matrix are
        return np.argsort(self.classes.astype(float) if are_numbers else self.classes)

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def code(self, label: Any) -> int:
        if text_of(label) not in self.names:
            raise InputError(
                f"There is no tag {label!r}. There are {a_few(sorted(self.names), 20)}."
            )
        return self.names.index(text_of(label))

    def encode(self, labels: Array, unlabelled: Any) -> Labels:
        lists = _lists(labels, find_separator(labels) or self.separator, unlabelled)
        rows, codes = (
            np.flatnonzero([own is not None for own in lists]),
            {n: c for c, n in enumerate(self.names)},
        )
        values = np.zeros((len(rows), len(codes)), dtype=bool)
        for marks, row in zip(values, rows):
            marks[[codes[tag] for tag in lists[row] if tag in codes]] = True
        if not values.any():
            raise InputError(f"No held-out label has any of the tags ({a_few(self.names)}).")
        return Labels(self, rows, values)

    def including(self, labels: Array, unlabelled: Any) -> Self:
        """Add the tags that only test labels have, which a model can only miss."""
        self.encode(labels, unlabelled)
        lists = _lists(labels, find_separator(labels) or self.separator, unlabelled)
        names = dict.fromkeys([*self.names, *(tag for own in lists for tag in own or ())])
        more = 0, len(names) - self.n_outputs
        thresholds = np.pad(
            np.broadcast_to(self.thresholds, self.n_outputs), more, constant_values=1
        )
        return type(self)(
            np.array([*names]), np.pad(self.offsets, more), self.separator, thresholds
        )

    def scores_of(self, outputs: Array) -> Array:
        return self.unlink(np.pad(outputs, ((0, 0), (0, self.n_outputs - outputs.shape[1]))), 0)

    def matrix(self, values: Array) -> Array:
        return values

    def written(self, values: Array) -> pl.Series:
        names = self.classes[self.order]
        joined = (self.separator.join(names[row]) or NO_TAGS for row in values[:, self.order])
        return pl.Series(joined, dtype=pl.String)

    def originals(self, values: Array) -> list[Any]:
        return [self.classes[row].tolist() for row in values]

    def alike(self, labels: Array) -> list[Any]:
        lists = _lists(labels, find_separator(labels) or self.separator, None)
        spelled = spelled_as(self.names)
        return [own and list(map(spelled, own)) for own in lists]

    def folds(self, values: Array, n_folds: int, seed: int) -> Array:
        return dealt(
            (values / values.sum(axis=0).clip(1)).argmax(axis=1), n_folds, seed
        )  # by the rarest

    def link(self, scores: Array) -> Array:
        return scipy.special.expit(scores + self.offsets)

    def unlink(self, outputs: Array, floor: float) -> Array:
        shares = (1 - floor) * outputs + floor * scipy.special.expit(self.offsets)
        return scipy.special.logit(shares.clip(1e-7, 1 - 1e-7)) - self.offsets

    def truth(self, right: Array, weights: Array) -> Array:
        """A last column carries the offsets to where the loss is computed."""
        offsets = np.broadcast_to(
            np.append(self.offsets, 0)[:, None], (len(weights), right.shape[1] + 1, 1)
        )
        return np.concatenate(
            [Target.truth(self, right, weights), offsets], axis=2, dtype=np.float32
        )

    def loss(self, scores: Any, truth: Any) -> Any:
        logits, weighted, weights = (
            scores + truth[:, :-1, -1:],
            truth[:, :-1, :-1],
            truth[:, -1:, :-1],
        )
        return (logits.logaddexp(logits.new_zeros(())) * weights - logits * weighted).sum()

    def derivatives(self, scores: Array, right: Array) -> tuple[Array, Array]:
        probabilities = self.link(scores)
        return probabilities - right, probabilities * (1 - probabilities)

    def losses(self, scores: Array, values: Array) -> Array:
        logits = scores + self.offsets
        return (np.log1p(np.exp(-abs(logits))) + logits.clip(0) - logits * values).sum(axis=1)

    def votes(self, scores: Array, floor: float) -> Array:
        return scores.clip(floor, -2 * floor)

    def settle(self, scores: Array, values: Array) -> None:
        """Choose the thresholds with the best F1."""

        def best(probabilities: Array, hits: Array) -> float:
            ranking = Ranking(probabilities.ravel(), hits.ravel())
            return ranking.cut(lambda p, r, _: (p * r / (p + r + 1e-12)).argmax())[0]

        if values.any():
            outputs, sizes = self.link(scores), values.sum(axis=0)
            self.thresholds = np.full(len(sizes), best(outputs, values))
            for code in np.flatnonzero(sizes >= FEWEST_FOR_THRESHOLD):
                self.thresholds[code] = best(outputs[:, code], values[:, code])

    def measure(self, scores: Array, values: Array, weights: Any = None) -> float:
        return _mean_precision(_rankings(scores, values), weights)

    def facts(
        self, scores: Any, values: Array, shown: Array, worth: float, z: float
    ) -> dict[str, Any]:
        scores = scores["both"]
        rankings, chosen = _rankings(scores, values), self.link(scores) >= self.thresholds
        hits, sizes = 2 * (chosen & values).sum(axis=0), chosen.sum(axis=0) + values.sum(axis=0)
        by_tag = {
            self.names[c]: {
                "average_precision": rankings[c].average_precision(),
                "f1": float(hits[c] / sizes[c]),
                "labels": int(values[:, c].sum()),
            }
            for c in self.order
            if c in rankings
        }
        return {
            "average_precision": _mean_precision(rankings, None),
            "interval": bootstrap(lambda w: _mean_precision(rankings, w), len(values), worth, z),
            "f1": float(hits.sum() / (sizes.sum() or 1)),
            "by_tag": by_tag,
        }

    def decode(self, outputs: Array) -> Array:
        names, chosen = self.classes[self.order], (outputs >= self.thresholds)[:, self.order]
        return np.fromiter((names[row].tolist() for row in chosen), dtype=object)

    def answers(self, outputs: Array) -> dict[str, pl.Series]:
        return {"tags": self.written(outputs >= self.thresholds)}

    def given(self, values: Array) -> list[pl.Series]:
        return [self.written(values)]

    def claim(self, outputs: Array, label: Any) -> tuple[Any, float | None]:
        code = outputs.argmax() if label is None else self.code(label)
        return self.names[code], float(outputs[code])

    def contrast(self, outputs: Array, label: Any) -> tuple[Array, Any]:
        return (self.classes == self.claim(outputs, label)[0]).astype(np.float32), None

    def support(self, outputs: Array, own: Array, label: Any) -> Array:
        return scipy.special.logit((outputs @ self.contrast(own, label)[0]).clip(1e-9, 1 - 1e-9))


def _is_matrix(labels: Any) -> bool:
    """Say whether labels have a 0/1 column for each tag. No list of tags would repeat one."""
    if not isinstance(labels, list | tuple):
        return len(getattr(labels, "shape", ())) == 2
    rows = [own for own in labels if isinstance(own, list | tuple | np.ndarray)]
    is_even = len(rows) == len(labels) and len(set(map(len, rows))) == 1
    return (
        is_even and any(len(set(own)) < len(own) for own in rows) and set().union(*rows) <= {0, 1}
    )


def _lists(labels: Array, separator: str, unlabelled: Any) -> list[Any]:
    marks = [
        text_of(m)
        for m in (unlabelled if isinstance(unlabelled, list | tuple) else [unlabelled])
        if m is not None
    ]
    lists = (split_tags(cell, separator) for cell in labels)
    return [None if own and len(own) == 1 and own[0] in marks else own for own in lists]


def _rankings(scores: Array, values: Array) -> dict[Any, Ranking]:
    return {
        code: Ranking(scores[:, code], values[:, code])
        for code in np.flatnonzero(values.any(axis=0))
    }


def _mean_precision(rankings: dict[Any, Ranking], weights: Any) -> float:
    return float(
        np.mean([ranking.average_precision(weights) for ranking in rankings.values()] or 0)
    )

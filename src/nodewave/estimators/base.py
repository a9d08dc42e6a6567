"""What all estimators share."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nodewave.estimators.targets import check_lengths
from nodewave.files import PathLike
from nodewave.tables.cells import series_of, text_of
from nodewave.tables.labels import label_array, unlabelled_mask


class Estimator(ClassifierMixin, BaseEstimator):
    """A classifier whose fitted state is the attributes that end in ``_``."""

    classes_: np.ndarray
    unlabelled: Any
    random_state: Any

    def save(self, path: PathLike) -> None:
        """Write all that prediction needs to one file, for `nodewave.load`.

        The file of a node model holds the graph with its ids, features and given labels.
        """
        from nodewave.estimators.model_file import save  # which must know every estimator

        check_is_fitted(self)
        save(self, path)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on those of ``X`` that have a label."""
        labels, answers = label_array(y), self.predict(X)
        check_lengths(len(answers), labels, "predictions")
        known = ~unlabelled_mask(labels, "" if self.unlabelled is None else self.unlabelled)
        hits = [
            text_of(a) == text_of(b)
            for a, b in zip(answers[known].tolist(), labels[known].tolist())
        ]
        return float(
            np.average(
                hits, weights=None if sample_weight is None else np.asarray(sample_weight)[known]
            )
        )

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _answers(self, odds: np.ndarray, probabilities: bool, **columns: Any) -> pl.DataFrame:
        """Return ``label`` and ``confidence`` beside the given columns, which may replace them."""
        best = {
            "id": pl.int_range(len(odds), eager=True),
            "label": series_of(self.classes_).gather(odds.argmax(axis=1)),
            "confidence": odds.max(axis=1),
        }
        names = [f"p_{text_of(label)}" for label in self.classes_.tolist()] if probabilities else []
        return pl.DataFrame(best | columns | dict(zip(names, odds.T)))

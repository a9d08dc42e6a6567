"""What all estimators share."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nodewave.files import PathLike
from nodewave.tables.cells import series_of, text_of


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

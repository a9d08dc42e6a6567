"""What the kind of label adds to an estimator, of nodes or of signals."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from nodewave.estimators.base import Estimator, with_synonyms
from nodewave.targets.classes import Classes


class Classifier(ClassifierMixin, Estimator):
    TARGET = Classes
    target_: Classes
    score = Estimator.score  # which skips what has no label

    @property
    def classes_(self) -> np.ndarray:
        return self.target_.classes[self.target_.order]

    @with_synonyms
    def predict_proba(self, X: Any = None) -> np.ndarray:
        """Return a row for each of ``X``, and a column for each of ``classes_``."""
        return self._outputs(X)[:, self.target_.order]

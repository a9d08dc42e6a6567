"""What the kind of label adds to an estimator, of nodes or of signals."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from nodewave.estimators.base import Estimator, with_synonyms
from nodewave.targets.classes import Classes
from nodewave.targets.numbers import Numbers
from nodewave.targets.tags import Tags


class Probabilities(Estimator):
    @property
    def classes_(self) -> np.ndarray:
        return self.target_.classes[self.target_.order]

    @with_synonyms
    def predict_proba(self, X: Any = None) -> np.ndarray:
        """Return a row for each of ``X``, and a column for each of ``classes_``."""
        outputs = self._outputs(X)
        outputs = outputs / outputs.sum(axis=1, keepdims=True) if self.target_.competes else outputs
        return outputs[:, self.target_.order]


class Classifier(ClassifierMixin, Probabilities):
    TARGET, score = Classes, Estimator.score  # which skips what has no label


class Regressor(RegressorMixin, Estimator):
    TARGET, score = Numbers, Estimator.score


class Tagger(Probabilities):
    TARGET = Tags

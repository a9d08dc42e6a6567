"""What is predicted. The ensemble and its evaluation ask the target, never which kind it is."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from nodewave.storage.state import stored


class Target(Protocol):
    """Labels are encoded as ``values``. A model gives ``scores``, (n_rows, n_outputs), and the
    `link` turns those into its ``outputs``."""

    @property
    def n_outputs(self) -> int: ...

    def encode(self, labels: Any, unlabelled: Any) -> "Labels":
        """Return the rows of a sequence that have a label which can be learned from or scored."""

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """Return the outputs of a model that is right."""

    def folds(self, values: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
        """Return a fold for each label, so that the folds are alike."""

    def has_peers(self, values: np.ndarray) -> np.ndarray:
        """Mark the labels that could be learned from the others."""

    def prior(self, values: np.ndarray) -> np.ndarray:
        """Return the scores of a model that knows only the labels."""

    def link(self, scores: np.ndarray) -> np.ndarray: ...

    def unlink(self, outputs: np.ndarray, floor: float) -> np.ndarray:
        """Return scores for means of the `matrix`, with a share ``floor`` of doubt."""

    def votes(self, scores: np.ndarray, floor: float) -> np.ndarray:
        """Return a member's scores on the scale on which members are added up."""

    def loss(self, scores: Any, truth: Any) -> Any:
        """Return the loss of tensors (copies, n_outputs, n_rows); ``truth`` holds the weights."""

    def derivatives(self, scores: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first two derivatives of each row's loss, given the `matrix`."""

    def blend_loss(self, scores: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's loss for a blend's weights to minimise, and its gradient."""

    def calibrate(
        self, scores: np.ndarray, values: np.ndarray, weights: Any = 1, worth: float | None = None
    ) -> float:
        """Return the factor on held-out scores that makes their confidence honest.

        It errs low if they are ``worth`` only so many labels.
        """

    def merits(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return how good each answer is; their mean is the metric."""

    def losses(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return each row's negative log-likelihood."""

    def breakdown(self, scores: np.ndarray, values: np.ndarray, shown: Any) -> dict[str, Any]:
        """Return further metrics, for the kinds of label that the rows ``shown`` have."""

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Return the encoded answers."""

    def written(self, values: np.ndarray) -> pl.Series:
        """Return encoded labels as users write them."""

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Return what ``predict`` gives."""

    def claim(self, outputs: np.ndarray, label: Any) -> tuple[Any, float | None]:
        """Return one row's answer, or else a ``label`` that is asked about, and its probability."""

    def support(self, outputs: np.ndarray, own: np.ndarray, label: Any) -> np.ndarray:
        """Return how strongly rows speak for the `claim` of the outputs ``own``."""

    def answers(self, outputs: np.ndarray) -> dict[str, pl.Series]:
        """Return the columns of a table of predictions."""


@stored("labels", "target positions values")
class Labels(NamedTuple):
    """The positions of nodes or signals, and their encoded labels."""

    target: Target
    positions: np.ndarray
    values: np.ndarray

    def take(self, rows: Any) -> "Labels":
        return Labels(self.target, self.positions[rows], self.values[rows])

    def matrix(self) -> np.ndarray:
        return self.target.matrix(self.values)

    def followed_by(self, more: "Labels | None") -> "Labels":
        if more is None:
            return self
        return Labels(self.target, *map(np.concatenate, zip(self[1:], more[1:])))

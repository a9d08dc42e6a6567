"""What is predicted. The ensemble and its evaluation ask the target, never which kind it is."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from nodewave.storage.state import stored

Array = np.ndarray


class Target(Protocol):
    """Labels are encoded as ``values``. A model gives ``scores``, (n_rows, n_outputs), and the
    `link` turns those into its ``outputs``."""

    task: ClassVar[str]  # as --task calls it
    metric: ClassVar[str]  # the key of the headline among the `facts`
    competes: ClassVar[bool] = False  # whether one output's gain is the others' loss
    has_spread: ClassVar[bool] = False  # whether a blend's scores end in the log of their error

    # Labels

    @classmethod
    def as_labels(cls, labels: Any, n_rows: int | None = None, what: str = "") -> Array:
        """Return an array with an item for each row."""

    @classmethod
    def of(cls, labels: Array, unlabelled: Any) -> Self:
        """Learn what the labels that are passed to ``fit`` are like."""

    @property
    def n_outputs(self) -> int: ...

    def encode(self, labels: Array, unlabelled: Any) -> "Labels":
        """Return the rows of a sequence that have a label which can be learned from or scored."""

    def including(self, labels: Array, unlabelled: Any) -> Self:
        """Return a target that can also encode what only test labels have."""
        return self

    def matrix(self, values: Array) -> Array:
        """Return the outputs of a model that is right."""

    def written(self, values: Array) -> pl.Series:
        """Return encoded labels as users write them."""

    def originals(self, values: Array) -> list[Any]:
        """Return encoded labels as ``fit`` takes them."""
        return self.written(values).to_list()

    def alike(self, labels: Array) -> list[Any]:
        """Return later labels in the form of the `originals`."""
        return labels.tolist()

    def plain(self, values: Array) -> Array:
        """Return them as an array that a feature could copy."""
        return values

    def folds(self, values: Array, n_folds: int, seed: int) -> Array:
        """Return a fold for each label, so that the folds are alike."""

    def has_peers(self, values: Array) -> Array:
        """Mark the labels that could be learned from the others."""
        return np.full(len(values), len(values) > 4)

    # Learning

    def prior(self, values: Array) -> Array:
        """Return the scores of a model that knows only the labels."""
        return np.zeros(self.n_outputs, dtype=np.float32)

    def usual(self, values: Array) -> Array:
        """Return the outputs for a row about which nothing is known."""
        return self.matrix(values).mean(axis=0)

    def link(self, scores: Array) -> Array: ...

    def unlink(self, outputs: Array, floor: float) -> Array:
        """Return scores for means of the `matrix`, with a share ``floor`` of doubt."""

    def truth(self, right: Array, weights: Array) -> Array:
        """Weigh the `matrix` by (copies, n_rows), for `loss`. The last row holds the weights."""
        right = np.c_[right, np.ones(len(right))]
        return np.multiply(right.T, weights[:, None], dtype=np.float32, order="C")

    def loss(self, scores: Any, truth: Any) -> Any:
        """Return the loss of a tensor (copies, n_outputs, n_rows)."""

    def derivatives(self, scores: Array, right: Array) -> tuple[Array, Array]:
        """Return the first two derivatives of each row's loss, given the `matrix`."""

    def losses(self, scores: Array, values: Array) -> Array:
        """Return each row's negative log-likelihood."""

    # Blending

    def votes(self, scores: Array, floor: float) -> Array:
        """Return a member's scores on the scale on which members are added up."""
        return scores

    def blend_loss(self, scores: Array, values: Array) -> tuple[Array, Array]:
        """Return each row's loss for a blend's weights to minimise, and its gradient."""
        return self.losses(scores, values), self.derivatives(scores, self.matrix(values))[0]

    def calibrate(self, scores: Array, values: Array, weights: Any = 1, worth: Any = None) -> float:
        """Return the factor on held-out scores that makes their confidence honest.

        It errs low if they are ``worth`` only so many labels.
        """
        return 1.0

    def settle(self, scores: Array, values: Array) -> None:
        """Learn from a blend's held-out scores how to turn scores into answers."""

    def doubted(self, outputs: Array, doubt: Array) -> Array:
        """Return less certain outputs, for a column of doubts from 0 to 1."""
        return outputs

    # Judging

    def merits(self, scores: Array, values: Array) -> Array:
        """Return how good each answer is."""
        return -self.losses(scores, values)

    def measure(self, scores: Array, values: Array, weights: Any = None) -> float:
        """Return the `metric`."""

    def facts(
        self, scores: Any, values: Array, shown: Array, worth: float, z: float
    ) -> dict[str, Any]:
        """Return the `metric`, its ``interval`` of ``z`` standard errors on labels that are
        ``worth`` so many, and more about the kinds of label that the rows ``shown`` have.

        The ``scores`` are those of an `Evaluation`.
        """

    def standing(self, scores: Array, values: Array) -> float:
        """Return the figure by which two models are compared."""
        return self.measure(scores, values)

    def scores_of(self, outputs: Array) -> Array:
        """Return scores that `link` turns into these outputs."""
        return self.unlink(outputs, 0)

    def doubts(self, scores: Array, values: Array, prior: Array) -> Array:
        """Return the probability that each label is wrong, if a tenth are drawn from the prior."""
        odds = np.exp((self.losses(scores, values) - self.losses(prior, values)).clip(max=30)) / 9
        return odds / (1 + odds)

    # Answering

    def decode(self, outputs: Array) -> Array:
        """Return what ``predict`` gives."""

    def answers(self, outputs: Array) -> dict[str, pl.Series]:
        """Return the columns of a table of predictions. The first is the answer itself."""

    def given(self, values: Array) -> list[pl.Series]:
        """Return those columns for labels that are known."""

    def claim(self, outputs: Array, label: Any) -> tuple[Any, float | None]:
        """Return one row's answer, or else a ``label`` that is asked about, and its probability."""

    def contrast(self, outputs: Array, label: Any) -> tuple[Array, Any]:
        """Return the weights of the scores that make that claim, and its strongest rival if any."""

    def support(self, outputs: Array, own: Array, label: Any) -> Array:
        """Return how strongly rows speak for the `claim` of the outputs ``own``."""


@stored("labels", "target positions values")
class Labels(NamedTuple):
    """The positions of nodes or signals, and their encoded labels."""

    target: Target
    positions: np.ndarray
    values: np.ndarray

    def take(self, rows: Any) -> "Labels":
        return Labels(self.target, self.positions[rows], self.values[rows])

    def among(self, kept: np.ndarray) -> tuple["Labels", np.ndarray]:
        """Return the labels at some positions, numbered as in that sorted list, and their rows.

        The labels' own positions must be sorted too.
        """
        rows = np.searchsorted(self.positions, kept).clip(max=len(self.positions) - 1)
        places = np.flatnonzero(self.positions[rows] == kept)
        return Labels(self.target, places, self.values[rows[places]]), rows[places]

    def matrix(self) -> np.ndarray:
        return self.target.matrix(self.values)

    def centred(self) -> np.ndarray:
        """Return how each label pulls on each score, beside one that says nothing."""
        right = self.matrix()
        return right - (1 / right.shape[1] if self.target.competes else right.mean(axis=0))

    def followed_by(self, more: "Labels | None") -> "Labels":
        if more is None:
            return self
        return Labels(self.target, *map(np.concatenate, zip(self[1:], more[1:])))


def dealt(keys: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Deal rows out to folds in the order of their keys, and at random among equal ones."""
    order = np.lexsort((np.random.default_rng(seed).random(len(keys)), keys))
    return np.argsort(order) % n_folds

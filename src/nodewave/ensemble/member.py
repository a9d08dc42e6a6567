"""What a member of a blend must say and do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from nodewave.linalg.matrices import Matrix
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training.loop import Job


@stored("folds", "numbers shares")
class Folds(NamedTuple):
    """A member has copies: copy ``i`` leaves out fold ``i``, and the last has all labels."""

    numbers: np.ndarray  # by label; -1 is never left out
    shares: Sequence[float]  # of each copy in the member's answer

    @classmethod
    def of(cls, numbers: np.ndarray, n_folds: int) -> "Folds":
        return cls(numbers, [0.5 / n_folds] * n_folds + [0.5])

    def by_copy(self, scores: np.ndarray) -> np.ndarray:
        shape = len(scores), len(self.shares), scores.shape[1] // len(self.shares)
        return scores.astype(np.float32, copy=False).reshape(shape)

    def mean(self, scores: np.ndarray) -> np.ndarray:
        """Return the scores of all copies together."""
        return np.einsum("nkc,k->nc", self.by_copy(scores), np.array(self.shares, dtype=np.float32))

    def seen(self) -> np.ndarray:
        """Mark the labels that each copy may see, (copies, n_labels)."""
        return self.numbers != np.arange(len(self.shares))[:, None]


class Problem(NamedTuple):
    """What every member is given. The blend never looks into the ``inputs``."""

    inputs: Any
    labels: Labels
    folds: Folds
    previous: Any = None  # the scores of the member before, for one that refines them
    standing: Any = None  # of the members before, while the blend is fitted

    def known(self) -> np.ndarray:
        """Return the right outputs, (n_labels, copies, n_outputs), or 0 where they are unseen."""
        return self.folds.seen().T[:, :, None] * self.labels.matrix()[:, None]


class Influence(NamedTuple):
    """What adds to a contrast between the outputs of one row."""

    labels: Any = 0
    features: Any = 0  # (2, n_features): the row's own, and those of other rows
    relations: Sequence[tuple[str, float]] = ()


class Useless(Exception):
    """A member gives up, since its first answers add nothing to the blend."""


class Member(ABC):
    """One model of a blend. A new one is a `stored` dataclass, listed in ``MEMBERS``."""

    name: str  # its key in weights_
    title: str  # for the report
    about = ""  # what it goes by, in a few plain words
    sees: str  # "features", "graph", "both" or "nothing"
    start: float  # its weight before any evidence
    cost = 0  # of fitting, against the other members'
    refines = reads_relations = False

    def applies(self, problem: Problem) -> bool:
        return True

    def needs_path(self, problem: Problem) -> bool:
        """Say whether its answers mean nothing for a node with no path to a label."""
        return self.sees in ("graph", "both") and problem.inputs.has_positions

    def fit_predict(self, problem: Problem, job: Job) -> tuple[Self, Matrix]:
        """Return a fitted copy of the member, and what its `predict` gives."""
        return self, self.predict(problem)

    @abstractmethod
    def predict(self, problem: Problem) -> Matrix:
        """Return the scores, (n_rows, copies * n_outputs), as an array or as `LazyRows`."""

    def influence(self, problem: Problem, row: int, contrast: np.ndarray) -> Influence:
        return Influence()

    def modules(self) -> list[Any]:
        """Return its torch networks."""
        return []

"""Find the weights of members from their votes on labels that they have not seen."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import scipy

from nodewave.ensemble.member import Member, Problem
from nodewave.evaluation.evaluation import Evaluation
from nodewave.evaluation.splits import repeated_folds
from nodewave.targets.target import Labels
from nodewave.training import ranks

FLOOR = -6.0  # no member can veto a class by a log-probability below this
MOST_COMPARED = 100_000  # numbers in a member's votes, for a quick look
Weights = dict[str, float]


@dataclass
class Standing:
    """The votes so far, by which the costlier members decide whether to run.

    The first ``held_out`` labels are unseen by the given ``copies``, and the others by all.
    """

    held_out: Evaluation
    copies: np.ndarray
    members: list[Member] = field(default_factory=list)
    votes: list[np.ndarray] = field(default_factory=list)

    def beats(
        self, these: Collection[str] | None, those: Collection[str], margin: float = 0.02
    ) -> bool:
        """Say whether a blend of some members, or all, clearly saves a ``margin`` of the loss."""
        rows = self._few(self.held_out.usable)
        one, other = (
            [v[rows] for m, v in zip(self.members, self.votes) if names is None or m.name in names]
            for names in (these, those)
        )
        return bool(one and other) and self._is_better(one, other, rows, z=2, margin=margin)

    def gains_from(self, scores: Any, unseen: np.ndarray) -> bool:
        """Say whether the scores for the held-out labels ``unseen`` might add anything."""
        rows, labels = self._few(unseen), self.held_out.labels
        so_far = [votes[rows] for votes in self.votes]
        more = labels.target.votes(scores[labels.positions[rows]], FLOOR)
        return self._is_better([*so_far, more], so_far, rows, z=-1, margin=0.01)

    def _few(self, mask: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(mask)
        return rows[:: len(rows) * self.held_out.labels.target.n_outputs // MOST_COMPARED + 1]

    def is_flawless(self) -> bool:
        """Say whether the blend so far leaves next to nothing to gain."""
        rows = self._few(self.held_out.usable)
        return ranks.shared(
            len(rows) > 0 and self._losses([v[rows] for v in self.votes], rows).mean() < 0.005
        )

    def _is_better(self, one: Any, other: Any, rows: np.ndarray, z: float, margin: float) -> bool:
        if len(rows) < 20:
            return False
        gains = (before := self._losses(other, rows)) - self._losses(one, rows)
        noise = z * gains.std() / np.sqrt(len(rows))
        return ranks.shared(bool(gains.mean() > noise + margin * before.mean()))

    def _losses(self, votes: Any, rows: np.ndarray) -> np.ndarray:
        labels, start = self.held_out.labels.take(rows), np.full(len(votes), 1 / len(votes))
        scores = (votes := np.stack(votes, 2)) @ fit_weights(
            votes, labels, np.ones(len(rows)), start
        )
        return labels.target.blend_loss(scores, labels.values)[0]

    def weigh(self, problem: Problem, seed: int) -> tuple[Weights, Weights | None, Evaluation]:
        """Return the weights with and without a path to a label, and the baselines' scores."""
        members, held_out, votes = self.members, self.held_out, np.stack(self.votes, 2)

        @cache
        def blend(*chosen: bool) -> tuple[Weights, np.ndarray]:
            names, start = zip(*((m.name, m.start) for m in compress(members, chosen)))
            weights, scores = cross_fit(votes[..., list(chosen)], held_out, np.array(start), seed)
            return dict(zip(names, weights.tolist())), scores

        weights, held_out.scores["both"] = blend(*[True] * len(members))
        for sees in ("features", "graph") if any(m.sees == "features" for m in members) else ():
            held_out.scores[sees] = blend(*(m.sees in (sees, "nothing") for m in members))[1]
        anywhere = [not member.needs_path(problem) for member in members]
        differs = not all(anywhere) and any(m.start for m in compress(members, anywhere))
        return weights, blend(*anywhere)[0] if differs else None, held_out


def cross_fit(votes: np.ndarray, held_out: Evaluation, start: np.ndarray, seed: int) -> Any:
    """Return calibrated weights for votes (n_labels, n_outputs, n_members), and each label's
    scores under weights that were fitted to other labels."""
    labels, counts = held_out.labels, held_out.weights
    # A mean of log-probabilities is too unsure, and a mean of numbers is not.
    start = start * (1.3 if labels.target.competes else 1) / (start.sum() or 1)
    folds, scores = (
        repeated_folds(labels, held_out.groups, 5, 1, seed)[0],
        np.empty(votes.shape[:2]),
    )

    def fit(rows: np.ndarray) -> np.ndarray:
        return fit_weights(votes[rows], labels.take(rows), counts[rows], start)

    for fold in np.unique(folds):
        scores[folds == fold] = votes[folds == fold] @ fit(held_out.usable & (folds != fold))
    has_enough_labels = held_out.has_enough_labels()
    # The members were tuned on these few groups, and the next may differ.
    worth = (
        None
        if held_out.groups is None
        else held_out.worth(labels.target.merits(scores, labels.values) * 1.0)
    )
    factor = (
        labels.target.calibrate(scores, labels.values, counts, worth)
        if has_enough_labels or not labels.target.competes
        else 0.7
    )
    return factor * fit(held_out.usable), (factor * scores).astype(np.float32)


def fit_weights(votes: np.ndarray, labels: Labels, counts: Any, start: np.ndarray) -> np.ndarray:
    """Minimise the labels' weighted losses plus ``‖w − start‖²`` over weights of 0 or more."""
    flat, bounds = votes.reshape(-1, len(start)).astype(float), [(0, None)] * len(start)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, away = (flat @ weights).reshape(votes.shape[:2]), weights - start
        losses, slopes = labels.target.blend_loss(scores, labels.values)
        return counts @ losses + away @ away, (counts[:, None] * slopes).ravel() @ flat + 2 * away

    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x

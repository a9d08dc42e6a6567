"""Weigh members by their answers for labels that they have not seen."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import scipy
from torch import OutOfMemoryError

from nodewave.ensemble.member import Folds, Member, Problem
from nodewave.evaluation.evaluation import Evaluation
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows, held, row_blocks
from nodewave.runtime.errors import InputError
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.loop import Job, part_of

FLOOR = -6.0  # no member can veto a class by a log-probability below this
Weights = dict[str, float]


@stored("blend", "members folds weights weights_unreached floor evaluation")
class Blend(NamedTuple):
    members: list[Member]
    folds: Folds
    weights: Weights
    weights_unreached: Weights | None  # for rows with no path to a label, if members need one
    floor: float
    evaluation: Evaluation

    def answers(self, inputs: Any, labels: Labels) -> Iterator[tuple[str, Matrix]]:
        """Yield each member's votes, which must be used before the next are asked for."""
        problem, scores = Problem(inputs, labels, self.folds), None
        for member in self.members:
            scores = scores if member.refines else None  # which frees their memory
            scores = member.predict(problem._replace(previous=scores))
            yield member.name, _votes(scores, problem, self.floor)

    def scores(self, answers: Iterable[tuple[str, Matrix]], is_unreached: np.ndarray) -> np.ndarray:
        """Add up the members' votes. One that is no number counts as an abstention."""
        total = np.zeros((len(is_unreached), self.evaluation.labels.target.n_outputs), np.float32)
        for name, votes in answers:
            other = (self.weights_unreached or self.weights).get(name, 0)
            weights = np.where(is_unreached, other, self.weights[name]).astype("f")[:, None]
            for rows in row_blocks(total) if weights.any() else ():
                part = weights[rows] * votes[rows]
                np.add(total[rows], part, out=total[rows], where=np.isfinite(part))
        return total


def fit_blend(
    members: list[Member], problem: Problem, held_out: Evaluation, copies: np.ndarray, job: Job
) -> tuple[Blend, dict[str, Matrix], Notes]:
    """Return the blend of the members that apply and do not fail, their votes, and notes.

    The first ``held_out`` labels are unseen by the given ``copies``, and the others by all.
    """
    folds, target = problem.folds, problem.labels.target
    own, more = np.split(held_out.labels.positions, [len(copies)])
    members = [member for member in members if member.applies(problem)]
    stages = np.cumsum([0, *(member.cost for member in members)]) / sum(m.cost for m in members)
    fitted, answers, votes, notes, scores = [], {}, [], Notes(), None
    callers_errors: list[Exception] = []

    def progress(share: float) -> None:
        try:
            job.progress(share)
        except Exception as error:
            callers_errors.append(error)
            raise

    for member, start, stop in zip(members, stages, stages[1:]):
        stage = job._replace(progress=part_of(progress, start, stop))
        scores = scores if member.refines else None
        try:
            member, scores = member.fit_predict(problem._replace(previous=scores), stage)
            answer: Matrix = _votes(scores, problem, FLOOR)
            unseen = folds.by_copy(scores[own])[range(len(own)), copies]
            if not (np.isfinite(unseen).all() and np.isfinite(answer[more]).all()):
                raise FloatingPointError("its answers are not numbers")
        except (ArithmeticError, ValueError, RuntimeError) as error:
            # Bad input, lost ranks and full memory are no fault of the member's.
            is_numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
            is_outside = isinstance(error, InputError | OutOfMemoryError) or ranks.are_joined()
            if callers_errors or (is_outside and not is_numerical):
                raise
            notes += note("failed_members", 1, f"members left out ({member.name}: {error})")
            scores = None
            continue
        fitted.append(member)
        votes.append(np.concatenate([target.votes(unseen, FLOOR), answer[more]]))
        if isinstance(scores, np.ndarray):  # which the next member may overwrite
            answer = held(answer, np.empty(answer.shape, scores.dtype))
        answers[member.name] = answer
    found = _weigh(fitted, np.stack(votes, 2), held_out, problem, job.seed)
    weights, unreached, held_out = ranks.shared(found)
    return Blend(fitted, folds, weights, unreached, FLOOR, held_out), answers, notes


def _votes(scores: Matrix, problem: Problem, floor: float) -> LazyRows:
    """Return the votes of all copies together."""
    folds, shares = problem.folds, np.array(problem.folds.shares, dtype=np.float32)

    @np.errstate(invalid="ignore")
    def make(rows: Any) -> np.ndarray:
        mean = np.einsum("nkc,k->nc", folds.by_copy(scores[rows]), shares)
        return problem.labels.target.votes(mean, floor)

    return LazyRows(scores.shape[0], make)


def _weigh(members: list[Member], votes: Any, held_out: Any, problem: Problem, seed: int) -> Any:
    """Return the weights with and without a path to a label, and the scores of the baselines."""

    @cache
    def blend(*chosen: bool) -> tuple[Weights, np.ndarray]:
        names, start = zip(*((m.name, m.start) for m in compress(members, chosen)))
        weights, scores = cross_fit(votes[..., list(chosen)], held_out, np.array(start), seed)
        return dict(zip(names, weights.tolist())), scores

    weights, held_out.scores["both"] = blend(*[True] * len(members))
    for sees in ("features", "graph") if any(m.sees == "features" for m in members) else ():
        held_out.scores[sees] = blend(*(m.sees in (sees, "nothing") for m in members))[1]
    anywhere = [not member.needs_path(problem) for member in members]
    differs = not all(anywhere) and any(member.start for member in compress(members, anywhere))
    return weights, blend(*anywhere)[0] if differs else None, held_out


def cross_fit(votes: np.ndarray, held_out: Evaluation, start: np.ndarray, seed: int) -> Any:
    """Return calibrated weights for votes (n_labels, n_outputs, n_members), and each label's
    scores under weights that were fitted to other labels."""
    labels, counts, start = held_out.labels, held_out.weights, start * 1.3 / (start.sum() or 1)
    folds, scores = labels.target.folds(labels.values, 5, seed), np.empty(votes.shape[:2])

    def fit(rows: np.ndarray) -> np.ndarray:
        return fit_weights(votes[rows], labels.take(rows), counts[rows], start)

    for fold in np.unique(folds):
        scores[folds == fold] = votes[folds == fold] @ fit(held_out.usable & (folds != fold))
    has_enough_labels = held_out.has_enough_labels()
    factor = labels.target.calibrate(scores, labels.values, counts) if has_enough_labels else 0.7
    return factor * fit(held_out.usable), (factor * scores).astype(np.float32)


def fit_weights(votes: np.ndarray, labels: Labels, counts: Any, start: np.ndarray) -> np.ndarray:
    """Minimise the labels' weighted losses plus ``‖w − start‖²`` over weights of 0 or more."""
    flat, bounds = votes.reshape(-1, len(start)).astype(float), [(0, None)] * len(start)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, away = (flat @ weights).reshape(votes.shape[:2]), weights - start
        losses, slopes = labels.target.blend_loss(scores, labels.values)
        return counts @ losses + away @ away, (counts[:, None] * slopes).ravel() @ flat + 2 * away

    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x

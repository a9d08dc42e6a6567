"""Weigh members by their answers for labels that they have not seen."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import scipy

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


@stored("blend", "members folds weights weights_apart floor evaluation")
class Blend(NamedTuple):
    members: list[Member]
    folds: Folds
    weights: Weights
    weights_apart: Weights | None  # for rows with no path to a label, if some members need one
    floor: float
    evaluation: Evaluation

    def answers(self, inputs: Any, labels: Labels) -> Iterator[tuple[str, Matrix]]:
        """Yield each member's votes, which must be used before the next are asked for."""
        problem, scores = Problem(inputs, labels, self.folds), None
        for member in self.members:
            scores = scores if member.refines else None  # which frees their memory
            scores = member.predict(problem._replace(previous=scores))
            yield member.name, _votes(scores, problem, self.floor)

    def scores(self, answers: Iterable[tuple[str, Matrix]], is_apart: np.ndarray) -> np.ndarray:
        """Add up the members' votes. One that is no number counts as an abstention."""
        total = np.zeros((len(is_apart), self.evaluation.labels.target.n_outputs), np.float32)
        for name, votes in answers:
            apart = (self.weights_apart or self.weights).get(name, 0)
            weights = np.where(is_apart, apart, self.weights[name]).astype(np.float32)[:, None]
            for rows in row_blocks(total) if weights.any() else ():
                part = weights[rows] * votes[rows]
                np.add(total[rows], part, out=total[rows], where=np.isfinite(part))
        return total


def fit_blend(members: list[Member], problem: Problem, more: Any, answered: Any, job: Job) -> Any:
    """Return the `Blend` of the members that apply and do not fail, their votes, and notes.

    It is judged on the folds and on any ``more`` labels, as far as their rows would be ``answered``
    without them.
    """
    labels, folds, target = problem.labels, problem.folds, problem.labels.target
    own = labels.take(keep := (folds.numbers >= 0) & answered[labels.positions])
    more = more.take(answered[more.positions]) if more else labels.take([])
    members = [member for member in members if member.applies(problem)]
    stages = np.cumsum([0, *(member.cost for member in members)]) / sum(m.cost for m in members)
    fitted, answers, votes, notes, scores = [], {}, [], Notes(), None
    for member, start, stop in zip(members, stages, stages[1:]):
        stage = job._replace(progress=part_of(job.progress, start, stop))
        scores = scores if member.refines else None
        try:
            member, scores = member.fit_predict(problem._replace(previous=scores), stage)
            answer: Matrix = _votes(scores, problem, FLOOR)
            unseen = folds.by_copy(scores[own.positions])[range(keep.sum()), folds.numbers[keep]]
            if not (np.isfinite(unseen).all() and np.isfinite(answer[more.positions]).all()):
                raise FloatingPointError("its answers are not numbers")
        except (ArithmeticError, ValueError, RuntimeError) as error:
            # Bad input and lost ranks are no fault of the member's.
            is_numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
            if not is_numerical and (isinstance(error, InputError) or ranks.are_joined()):
                raise
            notes += note("failed_members", 1, f"members left out ({member.name}: {error})")
            scores = None
            job.progress(stop)  # if it was the caller who raised the error, it comes again
            continue
        fitted.append(member)
        votes.append(np.concatenate([target.votes(unseen, FLOOR), answer[more.positions]]))
        if isinstance(scores, np.ndarray):  # which the next member may overwrite
            answer = held(answer, np.empty(answer.shape, scores.dtype))
        answers[member.name] = answer
    usable = np.append(target.has_peers(labels.values)[keep], np.ones_like(more.values, bool))
    given = fitted, np.stack(votes, 2), Evaluation.of(own.followed_by(more), usable)
    weights, apart, held_out = ranks.shared(_weigh(*given, problem, job.seed))
    return Blend(fitted, folds, weights, apart, FLOOR, held_out), answers, notes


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
    labels, usable, start = held_out.labels, held_out.usable, start * 1.3 / (start.sum() or 1)
    folds, scores = labels.target.folds(labels.values, 5, seed), np.empty(votes.shape[:2])
    for fold in np.unique(folds):
        others = usable & (folds != fold)
        weights = fit_weights(votes[others], labels.take(others), start)
        scores[folds == fold] = votes[folds == fold] @ weights
    factor = labels.target.calibrate(scores, labels.values) if held_out.is_telling() else 0.7
    weights = fit_weights(votes[usable], labels.take(usable), start)
    return factor * weights, (factor * scores).astype(np.float32)


def fit_weights(votes: np.ndarray, labels: Labels, start: np.ndarray) -> np.ndarray:
    """Minimise the target's loss plus ``‖w − start‖²`` over weights that are 0 or more."""
    flat, bounds = votes.reshape(-1, len(start)).astype(float), [(0, None)] * len(start)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores, away = (flat @ weights).reshape(votes.shape[:2]), weights - start
        value, slopes = labels.target.blend_loss(scores, labels.values)
        return value + away @ away, slopes.ravel() @ flat + 2 * away

    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x

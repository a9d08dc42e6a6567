"""Weigh members by their answers for labels that they have not seen."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from torch import OutOfMemoryError

from nodewave.ensemble.member import Folds, Member, Problem, Useless
from nodewave.ensemble.spread import Spread, disagreement, fit_spread
from nodewave.ensemble.weighing import FLOOR, Standing, Weights
from nodewave.evaluation.evaluation import Evaluation
from nodewave.linalg.matrices import Matrix
from nodewave.linalg.rows import LazyRows, held, row_blocks
from nodewave.runtime.errors import InputError
from nodewave.runtime.notes import Notes, note
from nodewave.storage.state import stored
from nodewave.targets.target import Labels
from nodewave.training import ranks
from nodewave.training.loop import Job, part_of


@stored("blend", "members folds weights weights_unreached floor evaluation spread")
class Blend(NamedTuple):
    members: list[Member]
    folds: Folds
    weights: Weights
    weights_unreached: Weights | None  # for rows with no path to a label, if members need one
    floor: float
    evaluation: Evaluation
    spread: Spread | None = None

    def answers(self, inputs: Any, labels: Labels) -> Iterator[tuple[str, Matrix]]:
        """Yield each member's votes, which must be used before the next are asked for."""
        problem, scores = Problem(inputs, labels, self.folds), None
        for member in self._needed():
            scores = scores if member.refines else None  # which frees their memory
            scores = member.predict(problem._replace(previous=scores))
            yield member.name, _votes(scores, problem, self.floor)

    def _needed(self) -> list[Member]:
        """Return the members that have a weight, or are refined by one that has."""
        needed, is_refined = list[Member](), False
        for member in self.members[::-1]:
            weight = self.weights[member.name] or (self.weights_unreached or {}).get(member.name)
            needed += [member] * bool(weight or is_refined)
            is_refined = bool(weight or is_refined) and member.refines
        return needed[::-1]

    def scores(
        self, answers: Iterable[tuple[str, Matrix]], is_unreached: np.ndarray, inputs: Any
    ) -> np.ndarray:
        """Add up the members' votes, and append the log of the error if the target has one."""
        if self.spread is None:
            return self._total(answers, is_unreached)
        votes = {
            n: held(v)
            for n, v in answers
            if self.weights[n] or (self.weights_unreached or {}).get(n)
        }
        total = self._total(votes.items(), is_unreached)
        weights = np.array([self.weights[name] for name in votes])
        apart = (
            disagreement(np.nan_to_num(np.stack([*votes.values()], 2)), weights)
            if votes
            else 0 * total
        )
        blocks = (self.spread(total[r], apart[r], inputs.traits(r)) for r in row_blocks(total))
        return np.c_[total, np.concatenate(list(blocks))].astype(np.float32)

    def _total(self, answers: Iterable[tuple[str, Matrix]], is_unreached: np.ndarray) -> np.ndarray:
        """A vote that is no number counts as an abstention."""
        total = np.zeros((len(is_unreached), self.evaluation.labels.target.n_outputs), np.float32)
        for name, votes in answers:
            other = (self.weights_unreached or self.weights).get(name, 0)
            weights = np.where(is_unreached, other, self.weights[name]).astype("f")[:, None]
            for rows in row_blocks(total) if weights.any() else ():
                part = weights[rows] * votes[rows]
                np.add(total[rows], part, out=total[rows], where=np.isfinite(part))
        return total


def fit_blend(
    members: list[Member], problem: Problem, standing: Standing, job: Job
) -> tuple[Blend, dict[str, Matrix], Notes]:
    """Return the blend of the members that apply and do not fail, their votes, and notes."""
    copies, labels = standing.copies, standing.held_out.labels
    own, more = labels.take(slice(len(copies))), labels.positions[len(copies) :]
    stages = np.cumsum([0, *(member.cost for member in members)]) / sum(m.cost for m in members)
    problem, answers, notes, scores = problem._replace(standing=standing), {}, Notes(), None
    callers_errors: list[Exception] = []

    def progress(share: float) -> None:
        try:
            job.progress(share)
        except Exception as error:
            callers_errors.append(error)
            raise

    for member, start, stop in zip(members, stages, stages[1:]):
        if not member.applies(problem):
            continue
        stage = job._replace(progress=part_of(progress, start, stop))
        scores = scores if member.refines else None
        try:
            member, scores = member.fit_predict(problem._replace(previous=scores), stage)
            answer: Matrix = _votes(scores, problem, FLOOR)
            votes = np.concatenate([unseen_votes(scores, problem, own, copies), answer[more]])
            if not np.isfinite(votes).all():
                raise FloatingPointError("its answers are not numbers")
        except Useless:
            continue
        except (ArithmeticError, ValueError, RuntimeError) as error:
            # Bad input, lost ranks and full memory are no fault of the member's.
            is_numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
            is_outside = isinstance(error, InputError | OutOfMemoryError) or ranks.are_joined()
            if callers_errors or (is_outside and not is_numerical):
                raise
            notes += note("failed_members", 1, f"members left out ({member.name}: {error})")
            scores = None
            continue
        standing.members.append(member)
        standing.votes.append(votes)
        if isinstance(scores, np.ndarray):  # which the next member may overwrite
            answer = held(answer, np.empty(answer.shape, scores.dtype))
        answers[member.name] = answer
    job.progress(1.0)
    weights, unreached, held_out = ranks.shared(standing.weigh(problem, job.seed))
    spread = None
    if labels.target.has_spread:
        apart = disagreement(np.stack(standing.votes, 2), np.array([*weights.values()]))
        spread, sizes = fit_spread(held_out, apart, problem.inputs.traits(labels.positions), job)
        held_out.scores["both"] = np.c_[held_out.scores["both"], sizes]
    held_out = held_out._replace(labels=labels)  # whose target is this rank's own
    labels.target.settle(held_out.scores["both"], labels.values)
    blend = Blend(standing.members, problem.folds, weights, unreached, FLOOR, held_out, spread)
    return blend, answers, notes


@np.errstate(invalid="ignore")
def unseen_votes(scores: Matrix, problem: Problem, labels: Labels, copies: Any) -> np.ndarray:
    """Return the votes for some labels of the copies that have not seen them."""
    by_copy = problem.folds.by_copy(scores[labels.positions])
    return labels.target.votes(by_copy[range(len(copies)), copies], FLOOR)


def _votes(scores: Matrix, problem: Problem, floor: float) -> LazyRows:
    """Return the votes of all copies together."""

    @np.errstate(invalid="ignore")
    def make(rows: Any) -> np.ndarray:
        return problem.labels.target.votes(problem.folds.mean(scores[rows]), floor)

    return LazyRows(scores.shape[0], make)

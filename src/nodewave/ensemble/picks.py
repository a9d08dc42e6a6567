"""How the labelled nodes were picked: what sets them apart from the rest."""

from typing import Any, NamedTuple

import numpy as np

from nodewave.ensemble.member import Problem
from nodewave.ensemble.node_inputs import NodeInputs
from nodewave.evaluation.evaluation import Evaluation
from nodewave.evaluation.shift import Forecast, Shift, extrapolate, fit_shift, importance_weights
from nodewave.targets.target import Labels

SAMPLE = 2000  # unlabelled nodes that stand for all
FEWEST_LABELS, FEWEST_OTHERS = 3, 10  # to compare them
MOST_UNLIKE, MOST_UNREACHED = 1 / 2, 1 / 3  # of the unlabelled nodes, for an estimate
CAUSES = "degree", "degree", "distance", "empty_cells"  # the columns of `Descriptors.of`
CAUSE_Z, FEATURE_Z = 3.2, 4.0  # the features are many, so each must differ more clearly


class Descriptors:
    """Describes nodes as a model sees them that lacks the labels of one fold."""

    def __init__(self, problem: Problem, unused: np.ndarray) -> None:
        self.inputs, labels, folds, *_ = problem
        view, seen = self.inputs.view, folds.seen()[:-1].T
        mass = view.spread(labels.positions, seen, 0.9, 10) * view.scale[:, None].astype("f")
        held = np.flatnonzero(folds.numbers >= 0)
        own = mass[labels.positions[held], folds.numbers[held]]
        floor = view.states.constant(lambda: 0.02 * np.median(own) or 1e-3 * mass.mean() or 1)
        self.closeness = np.log(mass + floor)
        features = self.inputs.graph.encoded
        self.gaps = np.zeros(view.n_nodes) if features is None else ~features.described * 1.0
        if features is not None and features.gaps is not None:
            is_used = ~np.isin(np.arange(features.gaps.shape[1]), unused)
            self.gaps += features.gaps @ (is_used / max(is_used.sum(), 1))

    def of(self, rows: Any, folds: Any = None) -> np.ndarray:
        """Describe nodes under the given ``folds``, or else under all: `CAUSES`, then features."""
        near = self.closeness[rows].mean(axis=1) if folds is None else self.closeness[rows, folds]
        own = self.inputs.with_positions(self.inputs.projected, rows)
        return np.c_[self.inputs.degree_features[rows, :2], near, self.gaps[rows], own]


class Picks(NamedTuple):
    """The labels to judge by, and how they differ from a ``sample`` of the nodes to predict."""

    held_out: Evaluation
    folds: np.ndarray  # of those that are trained on
    sample: np.ndarray
    unreached: np.ndarray  # nodes without evidence, beyond the share that the labels show
    shift: Shift | None = None
    novelty: Any = None  # of the held-out labels that count, and then of the sample

    def forecast(self, found: Evaluation, scores: np.ndarray, n_unlabelled: int) -> Forecast | None:
        """Foretell the accuracy, given every node's scores; None if the labels are typical."""
        if len(self.unreached) > MOST_UNREACHED * n_unlabelled:
            examples = np.random.default_rng(0).permutation(self.unreached)[:5]
            return Forecast(None, 0, len(self.unreached) / n_unlabelled, "path", examples)
        if self.shift is None:
            return None
        target, counts = found.labels.target, found.weights > 0
        is_unlike = self.novelty[-len(self.sample) :] > self.shift.edge
        first, sign = self.shift.columns[0], "+-"[int(self.shift.slopes[0] < 0)]
        cause = CAUSES[first] + sign if first < len(CAUSES) else "features"
        if not target.competes:  # whose answers are not just right or wrong
            return Forecast(None, 0, float(is_unlike.mean()), cause, self.sample[is_unlike][:5])
        both = np.r_[found.scores["both"][counts], scores[self.sample]]
        confidence = target.link(both).max(axis=1)
        given = found.merits()[counts], self.novelty, confidence, 1 / target.n_outputs
        accuracy, count = extrapolate(*given) if is_unlike.mean() <= MOST_UNLIKE else (None, 0)
        return Forecast(accuracy, count, float(is_unlike.mean()), cause, self.sample[is_unlike][:5])


def examine(problem: Problem, validation: Any, is_first: Any, rest: Any, unused: Any) -> Picks:
    """Choose the labels to judge by, and weigh them so that they resemble the ``rest``.

    A label counts only if its node would get an answer without it, and ``is_first`` of its twins.
    """
    (_, labels, folds, *_), graph = problem, problem.inputs.graph
    others = graph.labels_in_reach(labels.positions, signed=True)
    others[labels.positions] -= 1
    is_answered = graph.described | (others > 0)
    keep = (folds.numbers >= 0) & is_answered[labels.positions]
    more = validation.take(is_answered[validation.positions]) if validation else labels.take([])
    held, extra = labels.take(keep).followed_by(more), np.ones(len(more.values), dtype=bool)
    usable = np.r_[labels.target.has_peers(labels.values)[keep], extra]
    counts, blind_share = np.r_[is_first[keep], extra], (~is_answered[labels.positions]).mean()
    unreached = rest[~is_answered[rest]][round(blind_share * len(rest)) :]
    sample = rest[is_answered[rest]][:SAMPLE]
    picks = Picks(Evaluation.of(held, usable, counts * 1.0), folds.numbers[keep], sample, unreached)
    if (n_held := counts.sum()) < FEWEST_LABELS or len(sample) < FEWEST_OTHERS:
        return picks
    # Other nodes lack the labels of a fold too, or every held-out label would seem the more remote.
    numbers = np.r_[picks.folds, np.arange(len(extra) + len(sample)) % (len(folds.shares) - 1)]
    is_used = np.r_[counts, np.ones(len(sample), dtype=bool)]
    x = Descriptors(problem, unused).of(np.r_[held.positions, sample][is_used], numbers[is_used])
    thresholds = np.where(np.arange(x.shape[1]) < len(CAUSES), CAUSE_Z, FEATURE_Z)
    if shift := fit_shift(x, n_held, thresholds):
        picks = picks._replace(shift=shift, novelty=shift.novelty(x))
        picks.held_out.weights[counts] = importance_weights(picks.novelty[:n_held])
    return picks


def other_nodes(inputs: NodeInputs, given: Labels) -> np.ndarray:
    """Return the nodes to predict, in random order."""
    is_other = inputs.graph.asked(given.positions)
    is_other[given.positions] = False
    return np.random.default_rng(0).permutation(np.flatnonzero(is_other))

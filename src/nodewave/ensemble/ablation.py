"""Test whether direction and each type of edge helped, by shuffling them."""

from typing import Any

import numpy as np

from nodewave.data.relations import NEGATIVE, Events
from nodewave.ensemble.blend import Blend, unseen_votes
from nodewave.ensemble.forests import trees_apply
from nodewave.ensemble.member import Problem
from nodewave.evaluation.evaluation import FEWEST_TO_DENY

MOST_TYPES, MOST_LABELS = 12, 2000
Z, MARGIN = 2.5, 0.003  # there are many tests, so each must be clear


def relations_help(blend: Blend, problem: Problem, copies: np.ndarray) -> dict[str, Any]:
    """Return ``direction_helps`` and ``types_help``; None where there is none, or no telling.

    Something helps if the held-out labels become less likely once it is shuffled for the
    weightiest member that reads it.
    """
    inputs, found, rng = problem.inputs, blend.evaluation, np.random.default_rng(0)
    if (events := inputs.graph.events) is None:
        return {"direction_helps": None, "types_help": {}}
    readers = [m for m in blend.members if m.reads_relations and blend.weights[m.name] > 0]
    member = max(readers, key=lambda m: blend.weights[m.name], default=None)
    rows = np.flatnonzero(found.usable[: len(copies)])
    labels = found.labels.take(rows := rows[:: len(rows) // MOST_LABELS + 1])

    def votes(events: Events) -> np.ndarray:
        assert member is not None
        scores = member.predict(problem._replace(inputs=inputs.with_events(events)))
        return blend.weights[member.name] * unseen_votes(scores, problem, labels, copies[rows])

    without = found.scores["both"][rows] - (0 if member is None else votes(events))

    def helps(shuffled: Events) -> bool | None:
        if member is None or len(rows) < FEWEST_TO_DENY:
            is_tried = trees_apply(problem)  # they may have been dropped as useless
            return False if is_tried and len(rows) >= FEWEST_TO_DENY else None
        both = found.scores["both"][rows], without + votes(shuffled)
        before, after = (labels.target.losses(scores, labels.values) for scores in both)
        harm = after - before
        return bool(harm.mean() > Z * harm.std() / np.sqrt(len(harm)) + MARGIN * before.mean())

    # The adjacency itself sets the positive edges apart from the negative ones.
    n_positive = sum(not name.endswith(NEGATIVE) for name in events.types)
    types = dict.fromkeys(n for n in events.types if n_positive > 1 or n.endswith(NEGATIVE))
    for name in list(types)[: MOST_TYPES // (3 if inputs.is_large else 1)]:
        types[name] = helps(events.with_type_shuffled(name, rng))
    direction = helps(events.with_direction_shuffled(rng)) if any(events.is_directed) else None
    return {"direction_helps": direction, "types_help": types}

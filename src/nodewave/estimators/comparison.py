"""Score a signal model on signals that it has not seen, beside a linear model."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from nodewave.estimators.chebnet import ChebNet
from nodewave.evaluation.evaluation import Evaluation
from nodewave.evaluation.splits import hold_out
from nodewave.linalg.matrices import compact
from nodewave.linalg.rows import LazyRows, held, row_blocks
from nodewave.readers.signals import SignalFile
from nodewave.runtime.errors import InputError, a_few
from nodewave.runtime.seeds import as_seed
from nodewave.tables.cells import as_text
from nodewave.targets.classes import Classes
from nodewave.training.loop import Progress, part_of

MOST_LINEAR = 100_000_000  # numbers that the linear model, which must hold them, is trained on


def fit_and_test(
    model: ChebNet, data: SignalFile, test: Any, progress: Progress, paths: Any, resume: bool
) -> Evaluation:
    """Fit ``model`` on all the signals. Without a ``test``, score a copy that trains on 80%.

    The checkpoints at the two ``paths`` are the model's and the copy's.
    """
    _, rows, codes = Classes.of(data.labels, "").encode(data.labels, "")
    scored, start, whole = (
        model,
        0.0,
        data.signals._replace(groups=None),
    )  # or it would hold some out
    if test is None:
        groups = None if data.signals.groups is None else data.signals.groups[rows]
        is_held = hold_out(codes, groups, 0.2, as_seed(model.random_state))
        rest = rows[is_held]
        test = data._replace(signals=data.signals.take(rest), labels=data.labels[rest])
        rows, codes, start = rows[~is_held], codes[~is_held], 0.45
        kept, early = (whole.take(rows), data.labels[rows]), part_of(progress, 0, start)
        scored = clone(model).fit(*kept, progress=early, checkpoint=paths[1], resume=resume)
    late = part_of(progress, start, 1)
    model.fit(whole, data.labels, progress=late, checkpoint=paths[0], resume=resume)
    found = scored._evaluate(test.signals, test.labels)
    parts = data.signals.take(rows), test.signals.take(found.labels.positions)
    codes = scored.target_.codes(data.labels[rows])
    answers = _linear_answers(scored, codes, *(scored._aligned(part).values for part in parts))
    found.scores["features"] = found.labels.target.matrix(answers)
    return found


def check_test(model: Any, train: SignalFile, test: SignalFile) -> None:
    """Refuse a test file that cannot be scored, or that shares a group, before any training."""
    test.signals.like(train.signals.columns, train.signals[1:3])
    model.TARGET.of(train.labels, "").encode(test.labels, "")
    ours, theirs = train.signals.groups, test.signals.groups
    if train.is_group_named and ours is not None and theirs is not None:
        groups = as_text(theirs).unique(maintain_order=True)
        if len(shared := groups.filter(groups.is_in(as_text(ours).implode()))):
            raise InputError(
                f"The groups {a_few(shared)} are in both {train.origin} and {test.origin}, which "
                "would flatter the score. Move each to one side, or leave out --test."
            )


def _linear_answers(model: ChebNet, codes: np.ndarray, seen: Any, unseen: Any) -> np.ndarray:
    rows = np.arange(len(codes))
    if not sparse.issparse(seen) and (step := np.prod(seen.shape) // MOST_LINEAR + 1) > 1:
        rows = np.union1d(rows[::step], np.unique(codes, return_index=True)[1])
    scaled = LazyRows(len(rows), lambda part: model.scaler_.apply(seen[rows[part]]))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        x = scaled[:] if sparse.issparse(seen) else held(scaled)
        linear = LogisticRegression(max_iter=200).fit(compact(x), codes[rows])
    return np.concatenate([linear.predict(model.scaler_(unseen[b])) for b in row_blocks(unseen)])

"""Find features that give the labels away: copies of the target, and notes from the labelling."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from nodewave.features.encoding import Features
from nodewave.features.items import Category
from nodewave.linalg.matrices import Matrix, centred, dense, medians, scale_rows
from nodewave.linalg.rows import row_blocks
from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import text_of

P_VALUE = 1e-3  # a pattern counts as a leak if chance would give it less often than this


def leaky_columns(
    features: Features | None, positions: Any, labels: Any, asked: Any
) -> tuple[Any, Notes]:
    """Return the matrix columns that must not be used for the nodes ``asked``, and notes."""
    if features is None or not len(positions):
        return np.empty(0, dtype=int), ()
    copies, sources, names = _copies(features, positions, labels), features.sources(), []
    one_sided = _one_sided(features, positions, asked) & ~copies
    is_whole = np.bincount(sources, ~(copies | one_sided)) == 0
    # A column that is off as a whole is named once, under one reason.
    is_split = (is_whole & (np.bincount(sources, one_sided) > 0))[sources]
    for found in copies & ~is_split, one_sided:
        own = features.names() if found.any() else []
        whole = (is_whole[s] and features.encoders[s].name for s in sources[found])
        names.append(dict.fromkeys(name or own[c] for name, c in zip(whole, found.nonzero()[0])))
    return np.flatnonzero(copies | one_sided), leak_notes(*names)


def leak_notes(copies: Collection[str], one_sided: Collection[str]) -> Notes:
    text = f"columns that copy the target, not used ({a_few(copies)})"
    notes = note("target_copies", len(copies), text)
    text = f"columns whose values the unlabelled rows lack, not used ({a_few(one_sided)})"
    return notes + note("one_sided_columns", len(one_sided), text)


def _copies(features: Features, positions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    sources, described = features.sources(), features.described[positions]
    found = matching_columns(features.matrix[positions[described]], labels[described])
    if labels.ndim > 1 or labels.dtype.kind == "f":  # tags or numbers, which no category spells
        return found
    classes, codes = np.unique(labels, return_inverse=True)
    words = np.array([text_of(label).casefold() for label in classes])
    for index, encoder in enumerate(features.encoders):
        if type(encoder) is Category:
            own, vocabulary = sources == index, np.array([v.casefold() for v in encoder.vocabulary])
            # One that spells out the classes is a copy however few labels there are.
            if np.isin(words, vocabulary).all():
                cells = sparse.coo_array(features.matrix[positions][:, own])
                spelled = vocabulary[cells.col] == words[codes[cells.row]]
                found[own] |= cells.nnz > 0 and spelled.all()
            found[own] = found[own].any()  # its other values name the classes with no label yet
    return found


def matching_columns(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """Mark columns with one value for each class, alone or as a one-hot set, beyond chance."""
    if labels.ndim > 1 or (labels.dtype.kind == "f" and len(np.unique(labels)) > 10):
        return _following(rows, labels)
    found = np.zeros(rows.shape[1], dtype=bool)
    _, first, codes, sizes = np.unique_all(labels)
    shares = sizes / max(sizes.sum(), 1)
    # Each label after the first of its class is a test that a copy must pass.
    evidence = -np.log(shares) @ shares * (sizes.sum() - sizes.size)
    if evidence < np.log(rows.shape[1] / P_VALUE):
        return found
    examples = rows[first]
    steady = np.flatnonzero((rows != examples[codes]).sum(axis=0) == 0)
    values = sparse.csc_array(examples[:, steady])
    markers = np.flatnonzero(np.diff(values.indptr) == 1)
    if np.unique(values[:, markers].indices).size >= sizes.size - 1:
        found[steady[markers]] = True
    for column in np.flatnonzero(np.diff(values.indptr) >= sizes.size - 1):
        found[steady[column]] |= np.unique(values[:, [column]].toarray()).size == sizes.size
    return found


def _following(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """Mark columns that rise or fall with a number, or that are one of the tags."""
    step = len(labels) // 2000 + 1
    x, y = rows[::step], labels[::step].reshape(len(labels[::step]), -1).astype(float)
    if labels.ndim > 1:
        both, sizes, own = (
            (x != 0).T.astype(float) @ y,
            y.sum(axis=0),
            np.asarray((x != 0).sum(axis=0)),
        )
        is_telling = np.minimum(sizes, len(y) - sizes) >= 8
        return ((both == sizes) & (own[:, None] == sizes) & is_telling).any(axis=1)
    full = np.flatnonzero(np.asarray((x != 0).sum(axis=0)) >= min((y != 0).sum(), len(y) / 2))
    ranks = scipy.stats.rankdata(np.c_[dense(x[:, full]), y], axis=0)
    ranks -= ranks.mean(axis=0)
    lengths = np.linalg.norm(ranks, axis=0).clip(1e-9)
    return np.isin(
        np.arange(x.shape[1]), full[abs(ranks[:, -1] @ ranks / lengths / lengths[-1])[:-1] > 0.9995]
    )


def _one_sided(features: Features, positions: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Mark columns that labelled nodes fill, while the rest are empty or share one value."""
    matrix, described, sources = features.matrix, features.described, features.sources()
    sides = np.stack([is_labelled := np.isin(np.arange(len(described)), positions), ~is_labelled])
    sides &= asked
    # Nodes of a kind that has no features at all do not count against the features of another.
    if (sides[1] & described).sum() >= min(30, len(positions) / 10):
        sides &= described
    if not sides.any(axis=1).all():
        return np.zeros(len(sources), dtype=bool)
    others = np.flatnonzero(sides[1])
    usual, blocks = medians(matrix[others[:: len(others) // 2000 + 1]]), row_blocks(matrix)
    by_source = sparse.csr_array((np.ones(len(sources), "f"), (range(len(sources)), sources)))

    def unusual(rows: slice) -> Matrix:
        return centred(matrix[rows], usual) != 0

    found = filled_on_one_side(unusual, blocks, sides)
    if (is_category := np.array([isinstance(e, Category) for e in features.encoders])).any():
        # A category goes as a whole, also if the rest have placeholders that the labels lack.
        found &= np.array([type(e) is not Category for e in features.encoders])[sources]
        is_shared = (matrix[positions] != 0).sum(axis=0) > 1
        is_shared &= (np.bincount(sources, is_shared) > 1)[sources]
        shared = scale_rows(by_source, is_shared.astype("f"))
        whole = filled_on_one_side(lambda rows: unusual(rows) @ by_source > 0, blocks, sides)
        whole |= filled_on_one_side(lambda rows: (matrix[rows] != 0) @ shared > 0, blocks, sides)
        found |= (whole & is_category)[sources]
    if (gaps := features.gaps) is not None:
        n_empty = (sides.astype(np.float32) @ gaps).astype(int)
        counts = (sides & described).sum(axis=1, keepdims=True) - n_empty
        found |= _is_lopsided(counts, sides.sum(axis=1, keepdims=True))
    return found


def filled_on_one_side(filled: Callable[[slice], Matrix], blocks: Any, sides: Any) -> np.ndarray:
    """Mark the columns of a mask that the first of two sets of rows fills, and the second not."""
    counts = sum((sides[:, rows].astype(np.float32) @ filled(rows)).astype(int) for rows in blocks)
    return _is_lopsided(counts, sides.sum(axis=1, keepdims=True))


def _is_lopsided(counts: Any, sizes: np.ndarray) -> np.ndarray:
    (ours, theirs), (our_share, their_share) = counts, counts / sizes.clip(1)
    # The mark of a rare class is common among labels picked by class, so that alone is no leak.
    is_ours = ((our_share >= 0.6) & (theirs <= ours)) | (theirs <= ours / 20)
    if (found := is_ours & (their_share < our_share / 10)).any():
        chance = scipy.special.bdtr(theirs, ours + theirs, sizes[1] / sizes.sum())
        found &= chance < P_VALUE / len(found)
    return found

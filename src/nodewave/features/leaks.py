"""Find features that are a copy of the target."""

from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.features.encoding import Features
from nodewave.features.items import Category
from nodewave.linalg.matrices import Matrix
from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import Notes, note
from nodewave.tables.cells import text_of

ODDS = 1e-3  # a match counts as a copy if chance would give it less often than this


def copied_columns(features: Features | None, positions: Any, labels: Any) -> tuple[Any, Notes]:
    """Return the matrix columns that restate the labels, and a note that names them."""
    if features is None or not len(positions):
        return np.empty(0, dtype=int), ()
    sources, described = features.sources(), features.described[positions]
    found = matching_columns(features.matrix[positions[described]], labels[described])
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
    names = [features.encoders[sources[c]].name or str(c) for c in np.flatnonzero(found)]
    return np.flatnonzero(found), copies_note(dict.fromkeys(names))


def copies_note(names: Collection[str]) -> Notes:
    text = f"columns that copy the target, not used ({a_few(names)})"
    return note("target_copies", len(names), text)


def matching_columns(rows: Matrix, labels: np.ndarray) -> np.ndarray:
    """Mark columns with one value for each class, alone or as a one-hot set, beyond chance."""
    found = np.zeros(rows.shape[1], dtype=bool)
    _, first, codes, sizes = np.unique_all(labels)
    shares = sizes / max(sizes.sum(), 1)
    # Each label after the first of its class is a test that a copy must pass.
    evidence = -np.log(shares) @ shares * (sizes.sum() - sizes.size)
    if evidence < np.log(rows.shape[1] / ODDS):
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

"""Merge edges into a symmetric matrix without loops."""

import numpy as np
from scipy import sparse

from nodewave.notes import Note, note


def merge_edges(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, n_nodes: int, repeats: str
) -> tuple[sparse.csr_array, tuple[Note, ...]]:
    """Make one undirected edge of all that join two nodes, with their largest or total weight."""
    keep = sources != targets
    notes = note("self_loops", keep.size - np.count_nonzero(keep), "self loops, dropped")
    if weights is not None:
        notes += note(
            "zero_weights", np.count_nonzero(keep & (weights == 0)), "edges of weight 0, dropped"
        )
        keep &= weights != 0
        weights = None if (weights == 1).all() else weights[keep].astype(np.float64)
    keys = (np.minimum(sources, targets).astype(np.int64) << 32 | np.maximum(sources, targets))[
        keep
    ]
    if weights is None:
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, weights = keys[order], weights[order]
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    how = "adding their weights" if repeats == "sum" else "keeping the largest weight"
    notes += note(
        "repeated_edges", keys.size - first.size, f"repeated or reversed edges, merged {how}"
    )
    if weights is not None:
        merged = (np.add if repeats == "sum" else np.maximum).reduceat(weights, first)
    else:
        merged = np.diff(first, append=keys.size) if repeats == "sum" else np.ones(first.size)
    keys = keys[first]
    index = np.int32 if keys.size < 2**30 else np.int64
    indptr = np.searchsorted(keys, np.arange(n_nodes + 1) << 32).astype(index)
    columns = keys.astype(np.int32).astype(index, copy=False)
    del keys, first
    upper = sparse.csr_array((merged, columns, indptr), (n_nodes, n_nodes), dtype=np.float64)
    return upper + upper.T, notes

"""Merge edges into a symmetric matrix without loops."""

from typing import Any

import numpy as np
from scipy import sparse

from nodewave.runtime.errors import a_few
from nodewave.runtime.notes import note


def merge_edges(
    sources: Any, targets: Any, weights: Any, n_nodes: int, how: str = "max", ids: Any = None
) -> Any:
    """Make one undirected edge of all that join two nodes, with their largest or total weight."""
    keep = sources != targets
    examples = (
        "" if ids is None or keep.all() else f" (at {a_few(ids.gather(sources[~keep][:4]), 3)})"
    )
    notes = note("self_loops", keep.size - np.count_nonzero(keep), f"self loops{examples}, dropped")
    if weights is not None:
        notes += note("zero_weights", (keep & (weights == 0)).sum(), "edges of weight 0, dropped")
        keep &= weights > 0
    is_plain, n_kept = weights is None or (weights == 1).all(), np.count_nonzero(keep)
    values = np.ones(n_kept, dtype=bool) if is_plain else np.asarray(weights, float)[keep]
    ends = [end(sources, targets)[keep].astype(np.int32, copy=False) for end in (np.fmin, np.fmax)]
    # SciPy adds repeats up, which for booleans is their largest.
    values = values.astype(float, copy=False) if how == "sum" else values
    upper = sparse.csr_array((values, ends), (n_nodes, n_nodes))
    if how == "max" and not is_plain and upper.nnz < n_kept:
        order = np.argsort(keys := ends[0].astype(np.int64) << 32 | ends[1])
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        upper.data = np.maximum.reduceat(values[order], firsts)
    way = "adding their weights" if how == "sum" else "keeping the largest weight"
    notes += note("repeated_edges", n_kept - upper.nnz, f"repeated or reversed edges, merged {way}")
    del ends, values
    adjacency = upper + upper.T
    # Ones are exact in single precision, which saves a large graph a third of its memory.
    is_lean = upper.dtype == bool and n_kept > 2_500_000
    adjacency.data = adjacency.data.astype(np.float32 if is_lean else float, copy=False)
    return adjacency, notes

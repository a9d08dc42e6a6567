"""Positive pointwise mutual information between nodes that meet on random walks."""

from functools import partial

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.graph_ops.walks import Counts, Walks, expected_counts, most_entries, sampled_counts
from nodewave.linalg.sparse_kernel import CSR, parts_of
from nodewave.runtime.errors import check_count, check_number
from nodewave.runtime.kernels import in_threads, kernel
from nodewave.runtime.limits import check_memory
from nodewave.runtime.seeds import Seed, as_seed


def ppmi(
    graph: BaseGraph,
    walk_length: int = 3,
    window: int = 2,
    walks_per_node: int = 100,
    *,
    shift: float = 1.0,
    self_loops: bool = False,
    exact: bool = False,
    max_per_row: int | None = 256,
    random_state: Seed = None,
) -> sparse.csr_array:
    """Return ``P_ij = max(ln(p_ij / (p_i p_j)) - ln(shift), 0)``, symmetric and sparse.

    ``p_ij`` is the share of pairs (i, j) among the positions at most ``window`` steps apart on
    walks of ``walk_length`` nodes, whose steps follow the edge weights. ``self_loops`` walks on
    ``W + I``, and ``exact`` takes the expected counts in place of a sample. An entry is kept if
    it is among the ``max_per_row`` largest of both its row and its column.

    >>> nw.ppmi(nw.grid_graph(8, 8), random_state=0).shape
    (64, 64)
    """
    check_count("walk_length", walk_length, least=2)
    check_count("window", window)
    check_count("walks_per_node", walks_per_node)
    check_number("shift", shift, zero=False)
    if max_per_row is not None:
        check_count("max_per_row", max_per_row)
    adjacency = graph.adjacency
    if self_loops:
        adjacency = adjacency + sparse.eye_array(graph.n_nodes, dtype=adjacency.dtype, format="csr")
    walks = Walks(int(walk_length), int(window), int(walks_per_node))
    if exact:
        counts = expected_counts(adjacency, walks)
    else:
        n_pairs = 2 * walks.per_node * walks.length * walks.window * adjacency.shape[0]
        n_entries = min(most_entries(adjacency, walks, max_per_row or np.inf), n_pairs)
        check_memory("The PPMI matrix", 40 * n_entries, "Lower max_per_row, or use --method gcn.")
        counts = sampled_counts(adjacency, walks, as_seed(random_state))
    return _information(counts, shift, max_per_row or adjacency.shape[0])


def _information(counts: Counts, shift: float, most: int) -> sparse.csr_array:
    scale, rows = counts.totals.sum() / shift, list[sparse.csr_array]()

    def strongest(blocks: list[sparse.csr_array], part: int) -> sparse.csr_array:
        block, first = blocks[part], sum(earlier.shape[0] for earlier in rows + blocks[:part])
        kept = _strongest(parts_of(block), counts.totals, first, scale, most)
        return sparse.csr_array(kept, block.shape)

    for blocks in counts.blocks:
        rows += in_threads(partial(strongest, blocks), len(blocks))
    capped, rows, blocks = sparse.vstack(rows, format="csr"), [], []
    matrix = capped.T.tocsr()  # transposing also sorts each row
    _keep_mutual(parts_of(capped), most, parts_of(matrix))
    matrix.prune()
    return matrix


@kernel
def _keep_mutual(own: CSR, most: int, transpose: CSR) -> None:
    """Drop, in place, the entries of a transpose that their own row had no room for."""
    (own_ends, own_columns, _), (ends, columns, values) = own, transpose
    chosen_by, size, start = np.full(ends.size, -1, dtype=np.int32), 0, 0
    for row in range(ends.size - 1):
        is_full = own_ends[row + 1] - own_ends[row] >= most
        for entry in range(own_ends[row], own_ends[row + 1] if is_full else 0):
            chosen_by[own_columns[entry]] = row
        for entry in range(start, ends[row + 1]):
            columns[size], values[size] = columns[entry], values[entry]
            size += not is_full or chosen_by[columns[entry]] == row
        start, ends[row + 1] = ends[row + 1], size


@kernel
def _strongest(block: CSR, totals: np.ndarray, first: int, scale: float, most: int) -> CSR:
    """Keep each row's ``most`` largest positive values of ``ln(scale F_ij / (F_i F_j))``."""
    indptr, indices, counts = block
    values, columns = np.empty(counts.size), np.empty_like(indices)
    ends, size = np.zeros_like(indptr), 0
    for row in range(indptr.size - 1):
        start = size
        for entry in range(indptr[row], indptr[row + 1]):
            ratio = counts[entry] * scale / (totals[first + row] * totals[indices[entry]])
            values[size], columns[size] = ratio, indices[entry]
            size += ratio > 1 + 1e-12
        if size - start > most:
            cut, n_ties = _cut(values[start:size].copy(), most)
            stop, size = size, start
            for entry in range(start, stop):
                is_tie = values[entry] == cut and n_ties > 0
                values[size], columns[size] = values[entry], columns[entry]
                size, n_ties = size + (values[entry] > cut or is_tie), n_ties - is_tie
        for entry in range(start, size):
            values[entry] = np.log(values[entry])
        ends[row + 1] = size
    return values[:size], columns[:size], ends


@kernel
def _cut(x: np.ndarray, rank: int) -> tuple[float, int]:
    """Return the value at a ``rank`` from the top, and how many of its equals are within that.

    This is quickselect, which reorders ``x``. NumPy's takes Numba seven seconds to compile.
    """
    while True:
        pivot, n_above, n_below = x[len(x) // 2], 0, 0
        for value in x:
            n_above, n_below = n_above + (value > pivot), n_below + (value < pivot)
        if n_above < rank <= len(x) - n_below:
            return pivot, rank - n_above
        goes_up, size = rank <= n_above, 0
        for value in x:
            x[size] = value
            size += value > pivot if goes_up else value < pivot
        x, rank = x[:size], rank if goes_up else rank - (len(x) - n_below)

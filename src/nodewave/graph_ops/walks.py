"""Count how often two nodes meet on random walks, by sampling or in expectation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nodewave.graph_ops.normalize import transitions
from nodewave.linalg.matrices import scale_rows
from nodewave.linalg.sparse_kernel import CSR
from nodewave.runtime.kernels import in_threads, kernel, n_threads, spans
from nodewave.runtime.limits import check_memory

# Pairs held at once. Beyond that, the same walks are taken again for each block of rows.
PAIRS_AT_ONCE = 2**26


class Walks(NamedTuple):
    """From every node, ``per_node`` walks of ``length`` nodes, paired within ``window`` steps."""

    length: int
    window: int
    per_node: int


class Counts(NamedTuple):
    """The row sums of ``F``, and its rows in consecutive blocks, a few at a time: one a thread."""

    totals: np.ndarray
    blocks: Iterator[list[sparse.csr_array]]


def expected_counts(adjacency: sparse.csr_array, walks: Walks) -> Counts:
    """Return ``E[F] = γ Σ_d Σ_s diag(1ᵀ Tˢ) Tᵈ`` plus its transpose, for transitions ``T``."""
    step = transitions(adjacency)
    n_nodes, reach = step.shape[0], min(walks.window, walks.length - 1)
    check_memory("The exact PPMI", 60 * most_entries(step, walks), "Sample it with exact=False.")
    visits = [np.full(n_nodes, float(walks.per_node))]
    for _ in range(walks.length - 2):
        visits.append(visits[-1] @ step)
    counts, power = sparse.csr_array(step.shape), None
    for distance in range(1, reach + 1):
        power = step if power is None else power @ step
        counts = counts + scale_rows(power, np.sum(visits[: walks.length - distance], axis=0))
    counts = sparse.csr_array(counts + counts.T)
    return Counts(counts.sum(axis=1), iter([[counts]]))


def sampled_counts(adjacency: sparse.csr_array, walks: Walks, seed: int) -> Counts:
    """Return ``F`` for one sample of walks. The thread count changes nothing."""
    n_nodes = adjacency.shape[0]
    n_parts = n_threads() if n_nodes * walks.per_node * walks.length > 200_000 else 1
    starts, indptr, odds = spans(n_nodes, n_parts), adjacency.indptr.astype(np.int64), np.empty(0)
    if (adjacency.data != adjacency.data[:1]).any():  # each row's running sum of the odds of a step
        odds = np.append(0, transitions(adjacency).data.cumsum())
        odds = odds[1:] - odds[indptr[:-1]].repeat(np.diff(indptr))
    graph = indptr, adjacency.indices.astype(np.int32, copy=False), odds

    def walk(cursors: np.ndarray, partners: np.ndarray, first: int) -> None:
        given = graph, tuple(walks), np.uint64(seed)
        in_threads(lambda i: _walk(*given, starts[i], int(first), (cursors[i], partners)), n_parts)

    # A first pass only counts each node's pairs, which places every row in one flat array.
    sizes = np.zeros((n_parts, n_nodes), dtype=np.int64)
    walk(sizes, np.empty(0, dtype=np.int32), 0)
    totals = sizes.sum(axis=0)

    def blocks() -> Iterator[list[sparse.csr_array]]:
        cuts = np.flatnonzero(np.diff(totals.cumsum() // PAIRS_AT_ONCE)) + 1
        for first, last in pairwise([0, *cuts, n_nodes]):
            offsets = np.concatenate([[0], totals[first:last].cumsum()])
            own = sizes[:, first:last]
            partners = np.empty(offsets[-1], dtype=np.int32)
            walk(offsets[:-1] + own.cumsum(axis=0) - own, partners, first)
            yield _count_rows(offsets, partners, n_nodes, n_parts)

    return Counts(totals.astype(np.float64), blocks())


def _count_rows(offsets: np.ndarray, partners: np.ndarray, n_nodes: int, n_parts: int) -> list[Any]:
    def work(part: int) -> sparse.csr_array:
        start, stop = spans(offsets.size - 1, n_parts)[part]
        tally = _tally(offsets[start : stop + 1], partners, n_nodes)
        return sparse.csr_array(tally, shape=(stop - start, n_nodes))

    return in_threads(work, n_parts)


def most_entries(adjacency: sparse.csr_array, walks: Walks, a_row: float = np.inf) -> float:
    """Bound the entries of ``F``, with at most ``a_row`` in each row, by counting paths."""
    pattern, paths = adjacency.astype(bool), np.ones(adjacency.shape[0])
    for _ in range(min(walks.window, walks.length - 1)):
        paths = np.minimum(1 + pattern @ paths, min(adjacency.shape[0], a_row))
    return float(paths.sum())


@kernel
def _scramble(bits: np.uint64) -> np.uint64:
    """Mix 64 bits as SplitMix64 does."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _walk(graph: CSR, walks: Any, seed: np.uint64, origins: Any, first: int, out: Any) -> None:
    """Walk from a span of ``origins``, and file each pair under those of its nodes that have a
    cursor (``first`` and up). Without ``partners``, the cursors only count."""
    (indptr, indices, odds), (length, window, per_node), (cursors, partners) = graph, walks, out
    # A node's walks advance side by side, so that their memory reads overlap.
    paths, places = np.empty((length, per_node), np.int32), np.empty(per_node, np.int64)
    for origin in range(origins[0], origins[1]):
        if indptr[origin] == indptr[origin + 1]:
            continue
        state = _scramble(seed + _scramble(np.uint64(origin)))
        for repeat in range(per_node):
            paths[0, repeat] = origin
        for position in range(1, length):
            for repeat in range(per_node):
                state += np.uint64(0x9E3779B97F4A7C15)
                draw = np.int64(_scramble(state) >> np.uint64(11)) * 2.0**-53
                here = np.uint32(paths[position - 1, repeat])
                edge, choices = indptr[here], indptr[here + 1] - indptr[here]
                if odds.size == 0:
                    edge += int(draw * choices)
                else:
                    while choices > 1:  # bisect for the first running odds above the draw
                        half = choices >> 1
                        edge += half * (odds[edge + half - 1] <= draw)
                        choices -= half
                paths[position, repeat] = indices[np.uint64(edge)]
        for position in range(length):
            low, high = max(position - window, 0), min(position + window + 1, length)
            for repeat in range(per_node):
                row, places[repeat] = np.uint64(paths[position, repeat] - first), -1
                if row < np.uint64(cursors.size):
                    places[repeat] = cursors[row]
                    cursors[row] += high - low - 1
            for rank in range(high - low - 1 if partners.size else 0):
                others = paths[low + rank + (low + rank >= position)]
                for repeat in range(per_node):
                    if places[repeat] >= 0:
                        partners[np.uint64(places[repeat] + rank)] = others[repeat]


@kernel
def _tally(offsets: np.ndarray, partners: np.ndarray, n_nodes: int) -> tuple[np.ndarray, ...]:
    """Turn each row's list of partners into CSR counts."""
    seen = np.zeros(n_nodes, dtype=np.int64)
    indices = np.empty(offsets[-1] - offsets[0] + 1, dtype=np.int32)
    counts = np.empty(indices.size, dtype=np.float32)
    indptr = np.zeros(offsets.size, dtype=np.int32)
    size = 0
    for row in range(offsets.size - 1):
        for partner in partners[offsets[row] : offsets[row + 1]]:
            indices[np.uint64(size)] = partner  # unsigned indices need no wrapping
            size += seen[np.uint32(partner)] == 0
            seen[np.uint32(partner)] += 1
        for entry in range(indptr[row], size):
            counts[entry] = seen[indices[entry]]
            seen[indices[entry]] = 0
        indptr[row + 1] = size
    return counts[:size], indices[:size], indptr

"""Graclus coarsening, and the balanced tree that pooling follows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nodewave.data.graph import BaseGraph
from nodewave.linalg.sparse_kernel import CSR, kernel_arrays
from nodewave.runtime.errors import check_choice, check_count
from nodewave.runtime.kernels import kernel
from nodewave.runtime.limits import check_memory
from nodewave.runtime.seeds import Seed, as_seed
from nodewave.tables.ids import given_ids

FAKE = -1


class Coarsening(NamedTuple):
    """``graphs[0]`` is the given graph; node ``i`` of ``graphs[l]`` joins ``parents[l][i]``."""

    graphs: tuple[BaseGraph, ...]
    parents: tuple[np.ndarray, ...]

    @property
    def order(self) -> np.ndarray:
        """The nodes as leaves of a balanced binary tree, with -1 for a fake node."""
        return self.clusters(0, len(self.parents)).ravel()

    def clusters(self, fine: int, coarse: int) -> np.ndarray:
        """Return the tree order of level ``fine``, with a row for each node of level ``coarse``."""
        check_choice("The coarse level", coarse, range(len(self.graphs)))
        check_choice("The fine level", fine, range(coarse + 1))
        n_clusters = self.graphs[coarse].n_nodes
        check_memory("The tree order", 24.0 * (n_clusters << coarse - fine), "Use fewer levels.")
        order = np.arange(n_clusters)
        for parents in reversed(self.parents[fine:coarse]):
            children = np.full((parents.max() + 2, 2), FAKE)  # the last row is for fake parents
            nodes = np.argsort(parents, kind="stable")
            is_second = np.diff(parents[nodes], prepend=-1) == 0
            children[parents[nodes], is_second.astype(int)] = nodes
            order = children[order].ravel()
        return order.reshape(n_clusters, -1)


def coarsen(graph: BaseGraph, levels: int = 1, random_state: Seed = None) -> Coarsening:
    """Merge pairs of neighbours ``levels`` times; each level has about half the nodes.

    An unmatched node takes the unmatched neighbour with the largest ``w_ij (1/d_i + 1/d_j)``.
    Nodes choose in random order on the first level, and by rising degree after that.

    >>> [level.n_nodes for level in nw.coarsen(nw.grid_graph(2, 2), levels=2).graphs]
    [4, 2, 1]
    """
    check_count("levels", levels, least=0)
    graphs, all_parents, adjacency = [graph], [], graph.adjacency
    degrees = adjacency.sum(axis=1)
    turns = np.random.default_rng(as_seed(random_state)).permutation(len(degrees))
    for _ in range(levels):
        arrays = kernel_arrays(adjacency, float)
        parents, pairs = _match(arrays, degrees, turns)
        merged = sparse.csr_array(_merge(arrays, parents, pairs), shape=(len(pairs), len(pairs)))
        adjacency = merged.T.tocsr()  # the same matrix, with its rows sorted
        # The weight inside a pair still counts in its degree.
        degrees = np.bincount(parents, degrees)
        turns = np.argsort(degrees, kind="stable")
        all_parents.append(parents)
        graphs.append(graph.of(BaseGraph(given_ids(None, len(pairs)), adjacency)))
    return Coarsening(tuple(graphs), tuple(all_parents))


@kernel
def _match(csr: CSR, degrees: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent, and each parent's two children (the same one twice if single)."""
    indptr, indices, weights = csr
    partners = np.full(degrees.size, -1, dtype=np.int32)
    for node in turns:
        if partners[node] >= 0:
            continue
        best, partner = -1.0, node
        for edge in range(indptr[node], indptr[node + 1]):
            if partners[indices[edge]] < 0:
                gain = weights[edge] * (1 / degrees[node] + 1 / degrees[indices[edge]])
                if gain > best:
                    best, partner = gain, indices[edge]
        partners[node], partners[partner] = partner, node
    # Parents are numbered in their children's order, which keeps neighbours close in memory.
    parents, pairs, count = np.empty_like(partners), np.empty((degrees.size, 2), dtype=np.int32), 0
    for node in range(degrees.size):
        if partners[node] >= node:
            parents[node] = parents[partners[node]] = count
            pairs[count, 0], pairs[count, 1] = node, partners[node]
            count += 1
    return parents, pairs[:count]


@kernel
def _merge(csr: CSR, parents: np.ndarray, pairs: np.ndarray) -> CSR:
    """Sum the weights between different parents, as CSR arrays."""
    indptr, indices, weights = csr
    sums, columns = np.zeros(weights.size), np.empty(indices.size, dtype=np.int32)
    ends, places = np.zeros(len(pairs) + 1, dtype=np.int64), np.full(len(pairs), -1)
    size = 0
    for row in range(len(pairs)):
        for child in pairs[row, : 1 + (pairs[row, 0] != pairs[row, 1])]:
            for edge in range(indptr[child], indptr[child + 1]):
                column = parents[indices[edge]]
                if column != row:
                    if places[column] < ends[row]:
                        places[column], columns[size] = size, column
                        size += 1
                    sums[places[column]] += weights[edge]
        ends[row + 1] = size
    return sums[:size], columns[:size], ends

"""What a graph can say about its labels before any training."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nodewave.graph import Graph


def parts_without_labels(
    adjacency: sparse.csr_array, labelled: np.ndarray
) -> tuple[int, np.ndarray]:
    """Return how many connected parts have no labelled node, and a mask of their nodes."""
    # On a symmetric matrix the strong components are the same, and need no transpose.
    n_parts, part = connected_components(adjacency, connection="strong")
    reached = np.zeros(n_parts, dtype=bool)
    reached[part[labelled]] = True
    return n_parts - int(reached.sum()), ~reached[part]


def without_evidence(graph: Graph, labelled: np.ndarray) -> np.ndarray:
    """Mark the nodes with no features and no path to a label."""
    features = graph.contents.features
    bare = ~features.described if features else np.ones(graph.n_nodes, dtype=bool)
    return bare & parts_without_labels(graph.adjacency, labelled)[1] if bare.any() else bare


def agreement(
    adjacency: sparse.csr_array, labelled: np.ndarray, codes: np.ndarray
) -> tuple[int, int]:
    """Count the edges between labelled nodes, and those whose ends have one class."""
    links = sparse.coo_array(adjacency[labelled][:, labelled])
    return links.nnz // 2, int((codes[links.row] == codes[links.col]).sum()) // 2

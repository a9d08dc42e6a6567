"""Cora, Citeseer and Pubmed (Sen et al. 2008), split by Yang, Cohen & Salakhutdinov (2016)."""

import io
import pickle
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from nodewave.datasets.fetch import NodeData, fetch
from nodewave.readers.api import Graph

URL = "https://raw.githubusercontent.com/kimiyoung/planetoid/master/data/"
N_VALIDATION = 500


def load_cora() -> NodeData:
    """2,708 papers on machine learning, in 7 classes.

    >>> nw.datasets.load_cora().graph.n_nodes
    2708
    """
    return _load("cora")


def load_citeseer() -> NodeData:
    """3,327 papers on computer science, in 6 classes; 15 have no features and no label.

    >>> nw.datasets.load_citeseer().graph.n_nodes
    3327
    """
    return _load("citeseer")


def load_pubmed() -> NodeData:
    """19,717 papers on diabetes, in 3 classes.

    >>> nw.datasets.load_pubmed().graph.n_nodes
    19717
    """
    return _load("pubmed")


class _Unpickler(pickle.Unpickler):
    """Build only the few types that these files hold."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "dtype"): np.dtype,
            ("numpy", "ndarray"): np.ndarray,
            ("numpy.core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("scipy.sparse.csr", "csr_matrix"): sparse.csr_matrix,
            ("collections", "defaultdict"): defaultdict,
            ("__builtin__", "list"): list,
        }
        if (module, name) not in allowed:
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a Planetoid file.")
        return allowed[module, name]


def _load(name: str) -> NodeData:
    def content(part: str) -> bytes:
        return fetch(f"planetoid/ind.{name}.{part}", f"{URL}ind.{name}.{part}")

    y, allx, ally, tx, ty, neighbors = (
        _Unpickler(io.BytesIO(content(part)), encoding="latin1").load()
        for part in ("y", "allx", "ally", "tx", "ty", "graph")
    )
    test = np.array(content("test.index").split(), dtype=int)
    n_nodes, rows = len(neighbors), np.concatenate([np.arange(len(ally)), test])
    place = sparse.csr_array((np.ones(len(rows)), (rows, range(len(rows)))), (n_nodes, len(rows)))
    labels = np.full(n_nodes, -1)
    labels[rows] = np.vstack([ally, ty]).argmax(axis=1)
    ends = np.array([(node, other) for node, others in neighbors.items() for other in others]).T
    adjacency = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n_nodes, n_nodes))
    graph = Graph(adjacency, (place @ sparse.vstack([allx, tx])).astype(np.float32))
    splits = np.arange(len(y)), np.arange(len(y), len(y) + N_VALIDATION), np.sort(test)
    return NodeData(graph, labels, *((nodes, labels[nodes]) for nodes in splits))

"""Short dense descriptions of nodes: their features' main directions, their place, their role."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from nodewave.algorithms.normalize import reciprocal, transitions

Product = Callable[[np.ndarray], np.ndarray]


def top_directions(
    product: Product, size: int, rank: int, rounds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading eigenvectors and values of a positive map, by subspace iteration."""
    basis = np.random.default_rng(0).standard_normal((size, min(rank + 8, size)), dtype=np.float32)
    for _ in range(rounds):
        basis = _orthonormal(product(basis))
    values, turn = np.linalg.eigh(basis.T @ product(basis))
    return basis @ turn[:, : -rank - 1 : -1], values[: -rank - 1 : -1].clip(0)


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    """Whiten the columns, which takes a fraction of the time of QR on a tall matrix."""
    values, turn = np.linalg.eigh((basis.T @ basis).astype(np.float64))
    scale = reciprocal(np.sqrt(np.where(values > 1e-7 * values[-1], values, 0)))
    return basis @ (turn * scale).astype(np.float32)


def roles(adjacency: sparse.csr_array) -> np.ndarray:
    """Return (n_nodes, 4): log degree, its mean one and two steps away, and the share of walks."""
    step, degrees = transitions(adjacency), np.diff(adjacency.indptr).astype(float)
    own = np.log1p(degrees)
    near = step @ own
    return np.column_stack([own, near, step @ near, np.log(0.01 + step.sum(axis=0))])

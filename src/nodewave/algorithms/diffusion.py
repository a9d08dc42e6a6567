"""Spread labels along the edges, as personalised PageRank does."""

import numpy as np

from nodewave.algorithms.normalize import reciprocal
from nodewave.algorithms.products import Product

DAMPING, STEPS = 0.9, 10


def spread(step: Product, seeds: np.ndarray) -> np.ndarray:
    """Return ``Σ_k (DAMPING · S)ᵏ seeds``, for ``step`` the product with ``S``."""
    total = seeds
    for _ in range(STEPS):
        total = step(total)
        total *= DAMPING
        total += seeds
    return total


def class_scores(mass: np.ndarray) -> np.ndarray:
    """Turn spread labels (n_nodes, copies, n_classes) into logits.

    Dividing by the root of a class's total keeps large classes from flooding small ones.
    """
    n_classes = mass.shape[2]
    mass *= reciprocal(np.sqrt(mass.mean(axis=0)))
    mass *= reciprocal(mass.sum(axis=2, keepdims=True))
    mass += 0.02 / n_classes
    return np.log(mass, out=mass)

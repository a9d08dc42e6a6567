"""Kernel ridge regression, whose cross-validation takes no second fit."""

from typing import Any

import numpy as np
import scipy

from nodewave.linalg.matrices import Matrix, dense
from nodewave.linalg.sparse_kernel import multiplier


def gram(one: Matrix, other: Matrix, width: float | None, scale: float) -> np.ndarray:
    """Return ``1 + x·y / scale`` or, given a ``width``, ``1 + exp(−‖x − y‖² / (width · scale))``.

    The 1 stands for an intercept.
    """
    if (
        scipy.sparse.issparse(other) and 4 * one.shape[0] < other.shape[0]
    ):  # the fewer are filled in
        return gram(other, one, width, scale).T
    products = np.empty((one.shape[0], other.shape[0]), np.float32)
    times = multiplier(one)
    for start in range(0, other.shape[0], 512):
        products[:, start : start + 512] = times(dense(other[start : start + 512]).T)
    if width is None:
        products /= scale
    else:
        products *= 2
        products -= squares(one)[:, None]
        products -= squares(other)
        products /= width * scale
        np.exp(products.clip(-30, 0, out=products), out=products)
    products += 1
    return products


def squares(x: Matrix) -> np.ndarray:
    return (x * x).sum(axis=1) if scipy.sparse.issparse(x) else np.einsum("ij,ij->i", x, x)


def coefficients(kernel: np.ndarray, y: np.ndarray, penalty: float, sizes: list[int]) -> Any:
    """Solve for the first so many rows, for each of the ``sizes``. One factorisation serves all."""
    system: Any = kernel.astype(np.float64 if len(y) < 4000 else np.float32)
    system[np.diag_indices(len(y))] += max(penalty, 30 * len(y) * np.finfo(system.dtype).eps)
    upper = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)[0]
    parts = ((upper[:size, :size], y[:size].astype(system.dtype)) for size in sizes)
    return [scipy.linalg.cho_solve((own, False), right, check_finite=False) for own, right in parts]


def cross_validated(
    kernel: np.ndarray, y: np.ndarray, splits: np.ndarray, penalty: float, discount: float = 0
) -> np.ndarray:
    """Return every row's prediction without its fold, as a mean over the ``splits``.

    With ``G = (K + λI)⁻¹``, the residuals of a fold ``F`` are ``(G_FF)⁻¹ (G y)_F``. A share
    ``discount`` of the mean of the other folds' ``y`` is taken off.
    """
    inverse = scipy.linalg.inv(
        kernel + penalty * np.eye(len(y)), overwrite_a=True, check_finite=False
    )
    fitted, residuals = inverse @ y, np.zeros(y.shape)
    for folds in splits:
        for rows in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
            residuals[rows] += np.linalg.solve(inverse[np.ix_(rows, rows)], fitted[rows])
            residuals[rows] += discount * (y.sum(0) - y[rows].sum(0)) / max(len(y) - len(rows), 1)
    return y - residuals / len(splits)

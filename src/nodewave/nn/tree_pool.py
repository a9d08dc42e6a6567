"""Pooling over the clusters of a coarsened graph."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nodewave.nn.backend import array, empty, has_kernels, on_device, over_rows
from nodewave.nn.operator import Operator
from nodewave.runtime.errors import InputError, check_choice
from nodewave.runtime.kernels import lean_kernel


class TreePool(nn.Module):
    """Take the max or the mean over each cluster, from (n_nodes, ...) to (n_clusters, ...).

    ``clusters`` is a tree order cut into rows, as `Coarsening.clusters` gives it. Its fake nodes,
    -1, never win a max or dilute a mean.

    >>> nw.nn.TreePool([[0, 2], [1, -1]], "mean")(torch.tensor([1.0, 5.0, 3.0]))
    tensor([2., 5.])
    """

    def __init__(self, clusters: Any, mode: str = "max") -> None:
        super().__init__()
        check_choice("The pooling mode", mode, ("max", "mean"))
        table = np.asarray(clusters)
        real = table >= 0
        nodes = table[real].astype(np.int32)
        is_partition = np.array_equal(np.sort(nodes), np.arange(len(nodes)))
        if table.ndim != 2 or not is_partition or not real.any(axis=1).all():
            raise InputError("TreePool takes a row of nodes for each cluster, with each node once.")
        sizes = real.sum(axis=1)
        self.mode, self.nodes, self.starts = mode, nodes, np.concatenate([[0], sizes.cumsum()])
        self.means = Operator(sparse.csr_array((np.repeat(1 / sizes, sizes), nodes, self.starts)))
        self.is_narrow_max = mode == "max" and table.shape[1] <= 256  # a winner takes one byte
        # Repeating a real node in place of a fake one leaves the max as it is.
        self.padded = np.where(real, table, table.max(axis=1, keepdims=True))

    def forward(self, x: Tensor) -> Tensor:
        if len(x) != len(self.nodes):
            raise InputError(f"TreePool takes {len(self.nodes)} nodes first, not {tuple(x.shape)}.")
        if self.mode == "mean":
            return self.means @ x
        if has_kernels(x) and self.is_narrow_max:
            return _MaxPool.apply(x, self.starts, self.nodes)
        table = self.means.cached("table", x, lambda: on_device(self.padded.ravel(), x.device))
        return x.index_select(0, table).unflatten(0, self.padded.shape).max(dim=1).values


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, starts: np.ndarray, nodes: np.ndarray) -> Tensor:
        out = empty(x, (len(starts) - 1, *x.shape[1:]))
        ctx.clusters = starts, nodes, np.empty(_rows(out).shape, dtype=np.uint8)
        over_rows(_take_largest, len(out), 8 * x.numel(), ctx.clusters, _rows(x), _rows(out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out = empty(grad, (len(ctx.clusters[1]), *grad.shape[1:]))
        over_rows(_pass_back, len(grad), 8 * out.numel(), ctx.clusters, _rows(grad), _rows(out))
        return out, None, None


def _rows(x: Tensor) -> np.ndarray:
    return array(x).reshape(len(x), x.shape[1:].numel())


@lean_kernel
def _take_largest(clusters: Any, x: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    starts, nodes, winners = clusters
    for cluster in range(start, stop):
        for rank in range(starts[cluster + 1] - starts[cluster]):
            keep_larger(x[nodes[starts[cluster] + rank]], rank, out[cluster], winners[cluster])


@lean_kernel
def _pass_back(clusters: Any, grad: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    starts, nodes, winners = clusters
    for cluster in range(start, stop):
        for rank in range(starts[cluster + 1] - starts[cluster]):
            node = nodes[starts[cluster] + rank]
            pass_if_winner(grad[cluster], rank, winners[cluster], out[node])


@lean_kernel
def keep_larger(values: np.ndarray, rank: int, best: np.ndarray, winners: np.ndarray) -> None:
    """Let a cluster's node of this ``rank`` take each column in which it is the largest so far."""
    for column in range(best.size):
        value, held, holder = values[column], best[column], winners[column]
        wins = (rank == 0) | (value > held) | (value != value)
        best[column] = value if wins else held
        winners[column] = np.uint8(rank) if wins else holder


@lean_kernel
def pass_if_winner(grad: np.ndarray, rank: int, winners: np.ndarray, out: np.ndarray) -> None:
    for column in range(out.size):
        out[column] = grad[column] * (winners[column] == np.uint8(rank))

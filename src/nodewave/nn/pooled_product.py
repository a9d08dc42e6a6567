"""A product and the max pooling after it, one cluster at a time.

For a first filter, the product's result is the largest tensor of the network. Here it never exists.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nodewave.linalg.dense_kernel import COLUMNS, add_tile, new_panel
from nodewave.nn.backend import array, empty, over_rows
from nodewave.nn.tree_pool import TreePool, keep_larger, pass_if_winner
from nodewave.runtime.kernels import kernel


class PooledProduct(torch.autograd.Function):
    """``pool(x @ weight)`` for a fixed float32 ``x`` of shape (n_nodes, n_signals, n_in)."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, x: np.ndarray, pool: TreePool) -> Tensor:
        out = empty(weight, (len(pool.starts) - 1, x.shape[1], weight.shape[1]))
        ctx.given = pool.starts, pool.nodes, np.empty(out.shape, dtype=np.uint8), x
        ctx.work = x.size * weight.shape[1] // 4
        over_rows(_forward, len(out), ctx.work, ctx.given, array(weight[None]), array(out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        partial = grad.new_zeros((len(grad), ctx.given[3].shape[2], grad.shape[2]))
        over_rows(_backward, len(grad), ctx.work, ctx.given, array(grad), array(partial))
        return partial.sum(0), None, None


@kernel
def _forward(given: Any, weight: Any, out: Any, start: int, stop: int) -> None:
    starts, nodes, winners, x = given
    panel, product = new_panel(), np.empty_like(out[0])
    for cluster in range(start, stop):
        for rank in range(starts[cluster + 1] - starts[cluster]):
            node = nodes[starts[cluster] + rank]
            for first in range(0, weight.shape[2], COLUMNS):
                columns = slice(first, first + COLUMNS)
                add_tile(
                    x[node : node + 1], weight[:, :, columns], product[:, columns], panel, True
                )
            keep_larger(product.ravel(), rank, out[cluster].ravel(), winners[cluster].ravel())


@kernel
def _backward(given: Any, grad: Any, out: Any, start: int, stop: int) -> None:
    starts, nodes, winners, x = given
    panel, own = new_panel(), np.empty_like(grad[:1])
    for cluster in range(start, stop):
        for rank in range(starts[cluster + 1] - starts[cluster]):
            pass_if_winner(grad[cluster].ravel(), rank, winners[cluster].ravel(), own.ravel())
            node = nodes[starts[cluster] + rank]
            inputs = x[node : node + 1].transpose(0, 2, 1)
            for first in range(0, own.shape[2], COLUMNS):
                columns = slice(first, first + COLUMNS)
                add_tile(inputs, own[:, :, columns], out[cluster, :, columns], panel, False)

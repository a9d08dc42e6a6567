"""Dense products. Torch's BLAS reaches a third of a Zen 5 core's speed, so a kernel stands in."""

from functools import cache
from typing import Any

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor

from nodewave.nn.backend import empty, has_kernels, over_rows

SMALL_PRODUCT = 3_000_000  # multiplications below which the detour costs more than it saves


def apply_weight(x: Tensor, weight: Tensor) -> Tensor:
    """Return ``x @ weight`` for (..., n_in) and (n_in, n_out)."""
    if x.ndim == 2:
        return matmul(x, weight)
    return matmul(x.reshape(-1, x.shape[-1]), weight).view(*x.shape[:-1], weight.shape[1])


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Return ``a @ b`` for two matrices, or two equally long stacks of them."""
    fits = a.shape[:-2] == b.shape[:-2] and a.shape[-1] == b.shape[-2]
    is_large = a.numel() * max(b.shape[-1], 16) > SMALL_PRODUCT
    if is_large and fits and a.dtype == b.dtype and has_dense_kernel(a):
        return _Product.apply(a, b)
    return a @ b


def sum_of_products(a: Tensor, b: Tensor) -> Tensor:
    """Return ``Σ_k a[k] @ b[k]``, outside autograd and without joining the ``a[k]``."""
    if a.shape[2] == 1:
        return matmul(a[..., 0].T, b[:, 0])
    if a.numel() * max(b.shape[2], 16) <= SMALL_PRODUCT or not has_dense_kernel(a):
        return torch.addbmm(b.new_zeros(()), a, b)
    out = empty(a, (1, a.shape[1], b.shape[2]))
    _fill(*(x.detach().numpy() for x in (a, b, out)))
    return out[0]


def has_dense_kernel(x: Tensor) -> bool:
    return x.dtype == torch.float32 and has_kernels(x) and _is_zen()


@cache
def _is_zen() -> bool:
    features = binding.get_host_cpu_features()
    return bool(features.get("sse4a") and features.get("avx512f"))  # only AMD has SSE4a


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        out = empty(a, (*a.shape[:-1], b.shape[-1]))
        _fill(*(x.detach().numpy().reshape(-1, *x.shape[-2:]) for x in (a, b, out)))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), needs = ctx.saved_tensors, ctx.needs_input_grad
        grad_a = None
        if needs[0] and b.numel() > max(4 * grad.numel(), a.numel()):
            # The right factor is repacked, slowly if it is transposed: make it the small one.
            grad_a = matmul(b, grad.mT.contiguous()).mT
        elif needs[0]:
            grad_a = matmul(grad, b.mT)
        return grad_a, matmul(a.mT, grad) if needs[1] else None


def _fill(a: Any, b: Any, out: Any) -> None:
    from nodewave.linalg.dense_kernel import COLUMNS, ROWS, multiply_tiles  # compiles on import

    n_batches, n_rows, n_columns = out.shape
    n_tiles = n_batches * -(-n_rows // ROWS) * -(-n_columns // COLUMNS)
    if len(a) == 1 and n_tiles % 2 and a.shape[2] >= 4096:
        # A long sum with a small result is cut in halves, so that two threads can share it.
        half, halves = a.shape[2] // 2, np.empty((2, n_rows, n_columns), dtype=np.float32)
        left = a[0, :, : 2 * half].reshape(n_rows, 2, half).swapaxes(0, 1)
        _fill(left, b[0, : 2 * half].reshape(2, half, n_columns), halves)
        out[:] = halves.sum(axis=0) + a[..., 2 * half :] @ b[:, 2 * half :]
        return
    over_rows(multiply_tiles, n_tiles, a.size * max(n_columns, 16) // 4, a, b, out)

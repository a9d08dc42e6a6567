"""The one sparse product."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from nodewave.linalg.matrices import checked_csr
from nodewave.linalg.sparse_kernel import kernel_arrays, multiply_rows
from nodewave.nn.backend import array, empty, has_kernels, on_device, over_rows
from nodewave.nn.dropout import Seed, drop_entries, dropout
from nodewave.runtime.errors import InputError


class Operator:
    """A fixed sparse matrix ``S`` for which ``S @ x`` is differentiable in ``x``.

    ``x`` is (n_columns, ...) and the result (n_rows, ...). The operator follows the device and the
    precision of ``x``, and keeps a copy for each that it meets.

    >>> nw.nn.Operator([[0, 2], [1, 0]]) @ torch.tensor([1.0, 10.0])
    tensor([20.,  1.])
    """

    def __init__(self, matrix: Any, *, symmetric: bool = False) -> None:
        """``symmetric`` promises that ``S = Sᵀ``, which saves keeping the transpose."""
        self.matrix = checked_csr(matrix, "The operator's matrix")
        if not self.matrix.has_canonical_format:  # which torch requires
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()
        self.shape: tuple[int, int] = self.matrix.shape
        self._symmetric = symmetric
        self._positions: Any = None  # of a transpose's entries in its original
        self._copies: dict[Any, Any] = {}

    def __matmul__(self, x: Tensor) -> Tensor:
        return _LinearMap.apply(x, self.multiply, lambda grad: self.T.multiply(grad))

    def to(self, device: torch.device | str) -> Self:
        """Copy the matrix to ``device`` now rather than at its first use there."""
        if not has_kernels(probe := torch.empty(0, device=device)):
            self._tensors(probe)
        return self

    @cached_property
    def T(self) -> "Operator":
        return self if self._symmetric else self._transposed

    @cached_property
    def is_symmetric(self) -> bool:
        if self._symmetric or self.shape[0] != self.shape[1]:
            return self._symmetric
        largest = abs(self.matrix.data).max(initial=0)
        return bool(abs(self.matrix - self.matrix.T).max() <= 1e-7 * largest)

    def multiply(
        self,
        x: Tensor,
        scale: float = 1.0,
        extra: Tensor | None = None,
        extra_scale: float = 1.0,
        out: Any = None,
        values: Any = None,
    ) -> Tensor:
        """Return ``scale * S @ x + extra_scale * extra`` in one pass, outside autograd."""
        n_rows, n_columns = self.shape
        if x.shape[0] != n_columns or not x.is_floating_point():
            raise InputError(
                f"The operator takes floats with {n_columns} nodes on the first axis, "
                f"not {x.dtype} of shape {tuple(x.shape)}."
            )
        out = empty(x, (n_rows, *x.shape[1:])) if out is None else out
        if extra is None:
            extra, extra_scale = out, 0.0
        width = x.shape[1:].numel()
        if has_kernels(x):
            indptr, indices, own = self._arrays(x)
            csr, work = (indptr, indices, own if values is None else values), indices.size + n_rows
            flat_x, added, flat = (array(t).reshape(t.shape[0], width) for t in (x, extra, out))
            factors = float(scale), flat_x, float(extra_scale), added
            over_rows(multiply_rows, n_rows, work * max(width, 16), csr, factors, flat)
            return out
        indptr, indices, own = self._tensors(x)
        _silence_beta_warning()
        entries = indptr, indices, own if values is None else values
        matrix = torch.sparse_csr_tensor(*entries, self.shape, check_invariants=False)
        if not extra_scale:
            out.zero_()  # not every back end ignores what it multiplies by 0
        x, extra = x.detach().reshape(n_columns, width), extra.detach().reshape(n_rows, width)
        torch.addmm(extra, matrix, x, beta=extra_scale, alpha=scale, out=out.view(n_rows, width))
        return out

    def dropped_product(self, x: Tensor, rate: float, seed: Seed) -> Tensor:
        """Return ``dropout(S) @ x``. Only stored values are dropped, as zeros stay zeros."""
        if seed is None or rate == 0:
            return self @ x
        mirror = self._transposed
        if has_kernels(x) and isinstance(seed, int):
            values: Any = drop_entries(self._arrays(x)[2], rate, seed)
            mirrored: Any = drop_entries(mirror._arrays(x)[2], rate, seed, mirror._positions)
        else:
            values = dropout(self._tensors(x)[2], rate, seed)
            order = self.cached("order", x, lambda: on_device(mirror._positions, x.device))
            mirrored = values.index_select(0, order)
        forward = partial(self.multiply, values=values)
        return _LinearMap.apply(x, forward, partial(mirror.multiply, values=mirrored))

    def hop_mean(self, x: Tensor, hops: int) -> Tensor:
        """Return the mean of ``Sᵏ x`` over ``k = 0..hops``."""

        def horner(operator: Operator, x: Tensor) -> Tensor:
            total = x = x.contiguous()
            for hop in range(hops):
                share = 1 / (hops + 1) if hop == hops - 1 else 1.0
                total = operator.multiply(total, share, x, share)
            return total

        return _LinearMap.apply(x, partial(horner, self), lambda grad: horner(self.T, grad))

    def cached(self, name: Any, like: Tensor, make: Callable[[], Any]) -> Any:
        """Return ``make()``, computed once for each device and precision."""
        key = name, like.device, like.dtype
        if key not in self._copies:
            self._copies[key] = make()
        return self._copies[key]

    @cached_property
    def _transposed(self) -> "Operator":
        matrix = self.matrix
        numbers = np.arange(matrix.nnz, dtype=matrix.indptr.dtype)
        mirror = sparse.csr_array((numbers, matrix.indices, matrix.indptr), self.shape).T.tocsr()
        positions, mirror.data = mirror.data, matrix.data[mirror.data]
        transposed = Operator(mirror)
        transposed._positions = positions
        return transposed

    def _arrays(self, like: Tensor) -> tuple[Any, ...]:
        precision = np.float64 if like.dtype == torch.float64 else np.float32
        return self.cached("arrays", like, lambda: kernel_arrays(self.matrix, precision))

    def _tensors(self, like: Tensor) -> tuple[Tensor, ...]:
        def make() -> tuple[Tensor, ...]:
            matrix = self.matrix
            parts = matrix.indptr, matrix.indices.astype(matrix.indptr.dtype), matrix.data
            indptr, indices, values = (on_device(part, like.device) for part in parts)
            return indptr, indices, values.to(like.dtype)

        return self.cached("tensors", like, make)


@cache
def _silence_beta_warning() -> None:
    """Torch warns only once that CSR tensors are beta, so set that off here, unseen."""
    with warnings.catch_warnings(action="ignore"):
        torch.sparse_csr_tensor([0, 1], [0], [1.0], (1, 1), check_invariants=False)  # type: ignore[arg-type]


def check_operator(operator: Any) -> None:
    if not isinstance(operator, Operator):
        raise InputError(
            f"A layer takes an Operator, not {type(operator).__name__}: for instance "
            "nw.nn.Operator(nw.local_view(graph)), or with nw.scaled_laplacian."
        )


def as_input(features: Any, device: torch.device) -> Tensor | Operator:
    return Operator(features) if sparse.issparse(features) else on_device(features, device)


class _LinearMap(torch.autograd.Function):
    """Apply a linear function under autograd, given the function and its transpose."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, forward: Any, adjoint: Any) -> Tensor:
        ctx.maps = adjoint, forward
        return forward(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():  # for second derivatives
            return _LinearMap.apply(grad, *ctx.maps), None, None
        return ctx.maps[0](grad), None, None

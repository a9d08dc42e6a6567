"""The Chebyshev filter of Defferrard et al. (https://arxiv.org/abs/1606.09375)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nodewave.nn.backend import empty
from nodewave.nn.dense import has_dense_kernel, matmul, sum_of_products
from nodewave.nn.operator import Operator, check_operator
from nodewave.nn.tree_pool import TreePool
from nodewave.runtime.errors import InputError, check_choice, check_count

PLANS = ("auto", "eigenbasis", "recurrence")
MOST_DIAGONALIZED = 2000  # diagonalising takes seconds from here on
SPARSE_COST = 12  # of a multiplication in a sparse product, against one in a dense product
CHUNK = 3_000_000  # numbers of the basis held at once, so that it stays in the cache


class ChebConv(nn.Module):
    """Compute ``Σ_k T_k(S) X A_k + b``, from (n_nodes, ..., n_in) to (n_nodes, ..., n_out).

    ``S`` is the `scaled_laplacian`, and ``weight`` holds ``A`` as (n_terms, n_in, n_out). Both
    plans are exact: ``eigenbasis`` is all dense products, and ``recurrence`` suits large graphs
    and few input channels.

    >>> operator = nw.nn.Operator(nw.scaled_laplacian(nw.grid_graph(3, 3)))
    >>> nw.nn.ChebConv(1, 4, n_terms=3)(torch.rand(9, 20, 1), operator).shape
    torch.Size([9, 20, 4])
    """

    def __init__(
        self,
        n_in: int,
        n_out: int,
        n_terms: int,
        bias: bool = True,
        *,
        plan: str = "auto",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        check_count("n_terms", n_terms)
        check_choice("plan", plan, PLANS)
        bound = (n_in * n_terms) ** -0.5
        weight = torch.empty(n_terms, n_in, n_out).uniform_(-bound, bound, generator=generator)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(n_out)) if bias else None
        self.plan = plan

    def forward(self, x: Tensor, operator: Operator) -> Tensor:
        check_operator(operator)
        _, n_in, n_out = self.weight.shape
        if x.ndim < 2 or (x.shape[0], x.shape[0], x.shape[-1]) != (*operator.shape, n_in):
            raise InputError(
                f"ChebConv takes (n_nodes, ..., n_in), here ({operator.shape[0]}, ..., {n_in}), "
                f"not {tuple(x.shape)}. Nodes come first, before the batch."
            )
        signals = x.reshape(len(x), x.shape[1:-1].numel(), n_in)
        if self.plan_for(operator, signals.shape[1]) == "eigenbasis":
            out = _in_eigenbasis(signals, self.weight, operator)
        else:
            out = _Recurrence.apply(signals, self.weight, operator)
        out = out.view(*x.shape[:-1], n_out)
        return out if self.bias is None else out + self.bias

    def pooled(self, x: Tensor, operator: Operator, pool: TreePool) -> Tensor:
        """Return ``pool(self(x, operator))``, in one pass where that is possible."""
        n_terms, n_in, _ = self.weight.shape
        is_first = x.ndim == 3 and not x.requires_grad and x.shape[2] == n_in == 1
        fits = is_first and len(x) == len(pool.nodes) and 0 < n_terms * x.numel() <= 4 * CHUNK
        is_fast = fits and x.shape[1] >= 4 and pool.is_narrow_max and has_dense_kernel(x)
        if not is_fast or self.plan_for(operator, x.shape[1]) != "recurrence":
            return pool(self(x, operator))
        from nodewave.nn.pooled_product import PooledProduct  # compiles on import

        # Rows of whole cache lines make the recurrence twice as fast.
        padded = nn.functional.pad(x, (0, 0, 0, -x.shape[1] % 16 if x.shape[1] > 16 else 0))
        basis = chebyshev_basis(operator, padded, n_terms)[:, :, : x.shape[1], 0].permute(1, 2, 0)
        out = PooledProduct.apply(self.weight.flatten(0, 1), basis.numpy(), pool)
        return out if self.bias is None else out + self.bias

    def plan_for(self, operator: Operator, n_signals: int) -> str:
        costs = self.costs(operator, n_signals) if self.plan == "auto" else {self.plan: 0}
        return min(costs, key=costs.__getitem__)

    def costs(self, operator: Operator, n_signals: int) -> dict[str, float]:
        """Return the multiplications for a node of a signal, under each plan that can serve."""
        n_nodes, (n_terms, n_in, n_out) = operator.shape[0], self.weight.shape
        steps = n_terms * n_in * (n_out + SPARSE_COST * (1 + operator.matrix.nnz / n_nodes))
        if n_nodes > MOST_DIAGONALIZED or not operator.is_symmetric:
            return {"recurrence": steps}
        dense = n_nodes * (n_in + n_out) + n_in * n_out * (1 + n_terms / max(n_signals, 1))
        return {"recurrence": steps, "eigenbasis": dense}


def chebyshev_basis(operator: Operator, x: Tensor, n_terms: int) -> Tensor:
    """Return ``T_k(S) x`` for each ``k < n_terms``, stacked on a new first axis. No autograd."""
    terms = empty(x, (n_terms, *x.shape))
    terms[0] = x.detach()
    if n_terms > 1:
        operator.multiply(terms[0], out=terms[1])
    for k in range(2, n_terms):
        operator.multiply(terms[k - 1], 2.0, terms[k - 2], -1.0, out=terms[k])
    return terms


def _in_eigenbasis(x: Tensor, weight: Tensor, operator: Operator) -> Tensor:
    """Return ``U · bmm(Uᵀ X, Σ_k T_k(Λ) A_k)`` for ``S = U Λ Uᵀ``."""
    n_nodes, (n_terms, n_in, n_out) = len(x), weight.shape

    def diagonalize() -> tuple[Tensor, ...]:
        if not operator.is_symmetric:
            raise InputError("The eigenbasis plan needs a symmetric operator.")
        with torch.inference_mode(False):  # what is cached must serve training too
            spectrum, vectors = torch.linalg.eigh(torch.tensor(operator.matrix.toarray()).double())
            responses = np.polynomial.chebyshev.chebvander(spectrum.numpy(), n_terms - 1)
            vectors[vectors.abs() < 1e-20] = 0  # denormal numbers are slow
            return vectors.to(x).contiguous(), torch.tensor(responses).to(x).contiguous()

    vectors, responses = operator.cached(("eigenbasis", n_terms), x, diagonalize)
    filters = matmul(responses, weight.flatten(1)).view(n_nodes, n_in, n_out)
    spectral = matmul(matmul(vectors.T, x.flatten(1)).view(x.shape), filters)
    return matmul(vectors, spectral.flatten(1))


class _Recurrence(torch.autograd.Function):
    """Filter a few signals at a time, so that a large basis is never held whole."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, operator: Operator) -> Tensor:
        n_terms, n_in, n_out = weight.shape
        # A basis that is small, or no larger than the output, is kept for the weights' gradient.
        is_kept = n_terms * n_in <= n_out or n_terms * x.numel() <= 4 * CHUNK
        ctx.operator, ctx.basis = operator, None
        ctx.save_for_backward(x, weight)
        if is_kept:
            basis = _flat_basis(operator, x, n_terms)
            ctx.basis = None if ctx.needs_input_grad[0] else basis
            return sum_of_products(basis, weight).view(*x.shape[:2], n_out)
        out = empty(x, (*x.shape[:2], n_out))
        for chunk in _chunks(x, n_terms * n_in):
            basis = _flat_basis(operator, x[:, chunk], n_terms)
            out[:, chunk] = sum_of_products(basis, weight).view(len(x), -1, n_out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), operator = ctx.saved_tensors, ctx.operator
        if ctx.basis is not None:
            return None, _against(ctx.basis, grad), None
        (n_terms, n_in, n_out), grad_weight = weight.shape, torch.zeros_like(weight)
        if not ctx.needs_input_grad[0]:
            for chunk in _chunks(x, n_terms * n_in):
                grad_weight += _against(_flat_basis(operator, x[:, chunk], n_terms), grad[:, chunk])
            return None, grad_weight, None
        # One basis, that of the gradient, gives both results.
        grad_x, mirrored = empty(x, x.shape), weight.mT.contiguous()
        for chunk in _chunks(x, n_terms * n_out):
            basis = _flat_basis(operator.T, grad[:, chunk], n_terms)
            grad_x[:, chunk] = sum_of_products(basis, mirrored).view(len(x), -1, n_in)
            grad_weight += _against(basis, x[:, chunk]).mT
        return grad_x, grad_weight, None


def _against(basis: Tensor, x: Tensor) -> Tensor:
    """Return ``basis[k]ᵀ @ x`` for each ``k``, summed over the nodes and signals."""
    rows = x.flatten(0, 1)
    if basis.shape[2] == 1 or not rows.is_cpu:  # a GPU is slow at stacks of long, thin products
        return matmul(basis.mT.flatten(0, 1), rows).unflatten(0, (len(basis), basis.shape[2]))
    return matmul(basis.mT, rows.expand(len(basis), *rows.shape))


def _chunks(x: Tensor, width: int) -> list[slice]:
    """Cut the signals so that a basis of ``width`` numbers a node and signal fits `CHUNK`."""
    budget = CHUNK if x.is_cpu else 50 * CHUNK
    size = max(budget // (len(x) * width), -(-16 // x.shape[2]))
    return [slice(start, start + size) for start in range(0, max(x.shape[1], 1), size)]


def _flat_basis(operator: Operator, x: Tensor, n_terms: int) -> Tensor:
    """Return the basis as (n_terms, n_nodes * n_signals, n_channels)."""
    return chebyshev_basis(operator, x, n_terms).flatten(1, 2)

"""The graph convolution of Kipf & Welling (https://arxiv.org/abs/1609.02907)."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from nodewave.linalg.rows import LazyRows
from nodewave.nn.dense import apply_weight, matmul
from nodewave.nn.dropout import Seed, dropout
from nodewave.nn.operator import Operator, as_input, check_operator
from nodewave.runtime.errors import InputError

NARROW = 80  # outputs of all copies together


class GCNConv(nn.Module):
    """Compute ``S X W + b``, from (n_nodes, ..., n_in) to (n_nodes, ..., n_out).

    ``X`` may be an `Operator`, which keeps sparse features sparse. With ``copies``, that many
    independent layers run side by side: the output has ``copies * n_out`` channels, and the input
    either ``n_in`` that all copies share or ``copies * n_in``.

    >>> operator = nw.nn.Operator(nw.local_view(nw.grid_graph(3, 3)))
    >>> nw.nn.GCNConv(5, 2)(torch.rand(9, 5), operator).shape
    torch.Size([9, 2])
    """

    def __init__(
        self,
        n_in: int,
        n_out: int,
        bias: bool = True,
        *,
        copies: int = 1,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        bound = (6 / (n_in + n_out)) ** 0.5
        weight = torch.empty(n_in, copies * n_out).uniform_(-bound, bound, generator=generator)
        self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(torch.zeros(copies * n_out)) if bias else None
        self.copies = copies

    def forward(self, x: Tensor | Operator, operator: Operator) -> Tensor:
        check_operator(operator)
        if x.shape[-1] not in (n_in := len(self.weight), n_in * self.copies):
            raise InputError(f"GCNConv takes (n_nodes, ..., {n_in}), not {tuple(x.shape)}.")
        return self.convolve(x, [operator])[0]

    def convolve(self, x: Any, operators: Sequence[Any], rate: float = 0, seed: Seed = None) -> Any:
        """Drop out once, and return the output for each operator; ``None`` stands for ``I``."""
        if isinstance(x, Tensor) and x.shape[-1] < self.weight.shape[1] and operators[0]:
            x = dropout(x, rate, seed)  # the sparse product is cheaper on the narrower side
            return [self._add_bias(self._project(operator @ x)) for operator in operators]
        x = self.by_rows(self._project, x, rate, seed)
        return [self.by_rows(self._add_bias, s @ x if s else x) for s in operators]

    def by_rows(self, function: Callable[..., Tensor], x: Any, *more: Any) -> Any:
        """Apply a function of each node alone: now or, to `LazyRows`, as the rows are read."""
        if not isinstance(x, LazyRows):
            return function(x, *more)

        @torch.no_grad()
        def make(rows: Any) -> Any:
            return function(as_input(x[rows], self.weight.device), *more).cpu().numpy()

        return LazyRows(x.shape[0], make)

    def _project(self, x: Tensor | Operator, rate: float = 0.0, seed: Seed = None) -> Tensor:
        """Return ``dropout(X) W``."""
        if isinstance(x, Operator):
            return x.dropped_product(self.weight, rate, seed)
        x, n_in = dropout(x, rate, seed), self.weight.shape[0]
        if self.copies == 1 or x.shape[-1] == n_in:
            return apply_weight(x, self.weight)
        if self.weight.shape[1] <= NARROW:  # one wide product beats a stack of thin ones
            own = torch.eye(self.copies, device=x.device)[:, None, :, None]
            return apply_weight(
                x, (self.weight.view(n_in, self.copies, -1) * own).view(x.shape[-1], -1)
            )
        inputs = x.reshape(-1, self.copies, n_in).transpose(0, 1)
        outputs = matmul(inputs, self.weight.view(n_in, self.copies, -1).transpose(0, 1))
        return outputs.transpose(0, 1).reshape(*x.shape[:-1], self.weight.shape[1])

    def _add_bias(self, x: Tensor) -> Tensor:
        return x if self.bias is None else x + self.bias

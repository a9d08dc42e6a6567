"""Batch normalisation and ReLU in one step, since on a large graph each pass costs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nodewave.nn.backend import array, empty, has_kernels, over_rows
from nodewave.runtime.kernels import lean_kernel

EPSILON, MOMENTUM = 1e-5, 0.1
BLOCK = 16  # nodes that share a partial sum, whatever the thread count


class NormRelu(nn.Module):
    """Compute ``relu(norm(x) * weight + bias)`` by channel, or just ``relu(x + bias)``.

    ``x`` is (n_nodes, n_signals, n_channels). With ``signals_first``, the result has the same
    shape but lies in memory signal by signal, as a dense layer wants it.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, n_channels: int, normalize: bool, signals_first: bool = False) -> None:
        super().__init__()
        self.normalize, self.signals_first = normalize, signals_first
        self.bias = nn.Parameter(torch.zeros(n_channels))
        self.weight = nn.Parameter(torch.ones(n_channels)) if normalize else None
        self.register_buffer("mean", torch.zeros(n_channels))
        self.register_buffer("variance", torch.ones(n_channels))

    def forward(self, x: Tensor, is_training: bool) -> Tensor:
        n_values = x.shape[0] * x.shape[1]
        measures = self.normalize and is_training and n_values > 1
        if not has_kernels(x):
            if self.weight is None:
                return (x + self.bias).relu()
            state = self.mean, self.variance, self.weight, self.bias
            return nn.functional.batch_norm(x.flatten(0, 1), *state, measures).relu().view(x.shape)
        # What is by channel is left to NumPy, whose calls cost less than torch's.
        mean, variance = array(self.mean), array(self.variance)
        if measures:
            means, squares = _sums(_sum_powers, array(x)) / n_values
            variances = np.maximum(squares - means**2, 0)
            mean += MOMENTUM * (means - mean)
            variance += MOMENTUM * (variances * n_values / (n_values - 1) - variance)
            mean, variance = means, variances
        scale = (variance + EPSILON) ** -0.5 if self.normalize else variance
        statistics = mean.astype(float), scale, measures
        return _NormRelu.apply(x, self.weight, self.bias, statistics, self.signals_first)


class _NormRelu(torch.autograd.Function):
    """``statistics`` are the mean, 1 / deviation, and whether those were measured on ``x``."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Any, bias: Tensor, statistics: Any, flip: bool) -> Any:
        (mean, scale, _), values = statistics, array(x)
        gain = scale if weight is None else scale * array(weight)
        gain, shift = np.array([gain, array(bias) - mean * gain], values.dtype)
        ctx.save_for_backward(x)
        ctx.statistics, ctx.given = statistics, (gain, shift, flip)
        out = empty(x, (x.shape[1], len(x), x.shape[2]) if flip else x.shape)
        _run(_activate, values, ctx.given, out.numpy())
        return out.transpose(0, 1) if flip else out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x,), (gain, _, flip) = ctx.saved_tensors, ctx.given
        mean, scale, is_measured = ctx.statistics
        given = array(x), ctx.given, array(grad.transpose(0, 1) if flip else grad)
        grad_bias, weighted = _sums(_pass_back, *given, None)
        grad_weight = scale * (weighted - mean * grad_bias)
        share = gain * is_measured / (x.shape[0] * x.shape[1])
        slope = -share * scale * grad_weight
        parts = np.array([slope, -share * grad_bias - slope * mean], gain.dtype)
        out = empty(x, x.shape)
        _run(_pass_back, *given, parts, out.numpy())
        grads = [torch.from_numpy(part.astype(gain.dtype)) for part in (grad_weight, grad_bias)]
        return out, grads[0] if ctx.needs_input_grad[1] else None, grads[1], None, None


def _run(kernel: Any, x: np.ndarray, *arguments: Any) -> None:
    over_rows(kernel, -(-len(x) // BLOCK), 8 * x.size, x, *arguments)


def _sums(kernel: Any, x: np.ndarray, *arguments: Any) -> np.ndarray:
    partial = np.zeros((-(-len(x) // BLOCK), 2, x.shape[2]))
    _run(kernel, x, *arguments, partial)
    return partial.sum(axis=0)


@lean_kernel
def _sum_powers(x: Any, sums: Any, start: int, stop: int) -> None:
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        first, second = sums[node // BLOCK, 0], sums[node // BLOCK, 1]
        for signal in range(x.shape[1]):
            for channel in range(x.shape[2]):
                value = np.float64(x[node, signal, channel])
                first[channel] += value
                second[channel] += value * value


@lean_kernel
def _activate(x: Any, given: Any, out: Any, start: int, stop: int) -> None:
    gain, shift, flip = given
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        for signal in range(x.shape[1]):
            target = out[signal, node] if flip else out[node, signal]
            for channel in range(x.shape[2]):
                value = x[node, signal, channel] * gain[channel] + shift[channel]
                target[channel] = value * (value > 0)


@lean_kernel
def _pass_back(x: Any, given: Any, grad: Any, line: Any, out: Any, start: int, stop: int) -> None:
    """Sum what passes the ReLU or, given the ``line`` that those sums add, write the gradient."""
    gain, shift, flip = given
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        for signal in range(x.shape[1]):
            source = grad[signal, node] if flip else grad[node, signal]
            for c in range(x.shape[2]):
                value = x[node, signal, c]
                passed = source[c] * (value * gain[c] + shift[c] > 0)
                if line is None:
                    out[node // BLOCK, 0, c] += passed
                    out[node // BLOCK, 1, c] += passed * value
                else:
                    out[node, signal, c] = passed * gain[c] + value * line[0, c] + line[1, c]

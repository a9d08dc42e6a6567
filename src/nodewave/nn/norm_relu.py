"""Batch normalisation and ReLU in one step, since on a large graph each pass costs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from nodewave.kernels import lean_kernel
from nodewave.nn.backend import array, empty, has_kernels, over_rows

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
        mean, variance = self.mean, self.variance
        if measures:
            mean, variance = _moments(x)
            self.mean.lerp_(mean, MOMENTUM)
            self.variance.lerp_(variance * n_values / (n_values - 1), MOMENTUM)
        scale = (variance + EPSILON).rsqrt() if self.normalize else variance
        gain = scale if self.weight is None else scale * self.weight
        statistics = (mean, scale) if measures else None
        return _Affine.apply(x, gain, self.bias - mean * gain, statistics, self.signals_first)


class _Affine(torch.autograd.Function):
    """``relu(x * gain + shift)``; given ``statistics``, the gradient knows they came from ``x``."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gain: Tensor, shift: Tensor, statistics: Any, flip: bool
    ) -> Tensor:
        ctx.save_for_backward(x, gain, shift)
        ctx.statistics, ctx.flip = statistics, flip
        out = empty(x, (x.transpose(0, 1) if flip else x).shape)
        _run(_activate, x, array(gain), array(shift), flip, array(out))
        return out.transpose(0, 1) if flip else out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, shift = ctx.saved_tensors
        given = (
            array(gain),
            array(shift),
            ctx.flip,
            array(grad.transpose(0, 1) if ctx.flip else grad),
        )
        grad_shift, grad_gain = _sums(_sum_gradients, x, *given)
        slope = offset = torch.zeros_like(grad_gain)
        if ctx.statistics:
            (mean, scale), share = ctx.statistics, gain / (x.shape[0] * x.shape[1])
            slope = -share * scale**2 * (grad_gain - mean * grad_shift)
            offset = -share * grad_shift - slope * mean
        out = empty(x, x.shape)
        _run(_pass_back, x, *given, array(slope.to(x)), array(offset.to(x)), array(out))
        return out, grad_gain.to(x), grad_shift.to(x), None, None


def _run(kernel: Any, x: Tensor, *arguments: Any) -> None:
    over_rows(kernel, -(-len(x) // BLOCK), 8 * x.numel(), array(x), *arguments)


def _sums(kernel: Any, x: Tensor, *arguments: Any) -> Tensor:
    partial = np.zeros((-(-len(x) // BLOCK), 2, x.shape[2]))
    _run(kernel, x, *arguments, partial)
    return torch.from_numpy(partial.sum(axis=0))


def _moments(x: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = _sums(_sum_powers, x) / (x.shape[0] * x.shape[1])
    return mean.to(x), (square - mean**2).clamp(min=0).to(x)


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
def _activate(x: Any, gain: Any, shift: Any, flip: bool, out: Any, start: int, stop: int) -> None:
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        for signal in range(x.shape[1]):
            target = out[signal, node] if flip else out[node, signal]
            for channel in range(x.shape[2]):
                value = x[node, signal, channel] * gain[channel] + shift[channel]
                target[channel] = value * (value > 0)


@lean_kernel
def _sum_gradients(
    x: Any, gain: Any, shift: Any, flip: bool, grad: Any, sums: Any, start: int, stop: int
) -> None:
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        plain, weighted = sums[node // BLOCK, 0], sums[node // BLOCK, 1]
        for signal in range(x.shape[1]):
            source = grad[signal, node] if flip else grad[node, signal]
            for channel in range(x.shape[2]):
                value = x[node, signal, channel]
                passed = source[channel] * (value * gain[channel] + shift[channel] > 0)
                plain[channel] += passed
                weighted[channel] += passed * value


@lean_kernel
def _pass_back(
    x: Any, gain: Any, shift: Any, flip: bool, grad: Any, slope: Any, offset: Any, out: Any,
    start: int, stop: int,
) -> None:  # fmt: skip
    for node in range(start * BLOCK, min(stop * BLOCK, len(x))):
        for signal in range(x.shape[1]):
            source = grad[signal, node] if flip else grad[node, signal]
            for channel in range(x.shape[2]):
                value = x[node, signal, channel]
                passed = source[channel] * (value * gain[channel] + shift[channel] > 0)
                out[node, signal, channel] = (
                    passed * gain[channel] + value * slope[channel] + offset[channel]
                )

"""Dropout from an explicit seed. On the CPU a hash of (seed, position) stands in for the mask."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nodewave.nn.backend import array, has_kernels, over_rows
from nodewave.runtime.kernels import lean_kernel

# The kernels take their seeds from NumPy, and plain torch its masks from a generator of its own.
# None means evaluation: nothing is dropped.
Rng = np.random.Generator | torch.Generator | None


class Mask:
    """Stands for a seed outside the kernels: it is drawn at its first use, and then stays."""

    def __init__(self, generator: torch.Generator) -> None:
        self.generator = generator
        self.factors: Tensor | None = None

    def apply(self, x: Tensor, rate: float) -> Tensor:
        if self.factors is None:
            kept = x.new_empty(x.shape).bernoulli_(1 - rate, generator=self.generator)
            self.factors = kept.div_(1 - rate)
        return x * self.factors


Seed = int | Mask | None


def draw_seed(rng: Rng) -> Seed:
    if isinstance(rng, torch.Generator):
        return Mask(rng)
    return None if rng is None else rng.bit_generator.random_raw() >> 1


def dropout(x: Tensor, rate: float, seed: Seed, *, relu: bool = False) -> Tensor:
    """Zero each entry with probability ``rate`` and scale up the rest, after a ReLU if asked."""
    if seed is None or rate == 0:
        return x.relu() if relu else x
    if not isinstance(seed, Mask):
        if has_kernels(x):
            return _Dropout.apply(x, rate, seed, relu)
        seed = Mask(torch.Generator(x.device).manual_seed(seed))
    return seed.apply(x.relu() if relu else x, rate)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float, seed: int, relu: bool) -> Tensor:
        flat = array(x).ravel()
        kept = drop_entries(flat, rate, seed, gate=flat if relu else None)
        out = torch.from_numpy(kept.reshape(x.shape))
        ctx.rate, ctx.seed = rate, seed
        ctx.save_for_backward(out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (out,) = ctx.saved_tensors
        gate = None if out is None else array(out).ravel()
        masked = drop_entries(array(grad).ravel(), ctx.rate, ctx.seed, gate=gate)
        return torch.from_numpy(masked.reshape(grad.shape)), None, None, None


def drop_entries(x: Any, rate: float, seed: int, positions: Any = None, gate: Any = None) -> Any:
    """Drop out a flat array whose entries stand at ``positions`` of the mask for ``seed``."""
    out, mask = np.empty_like(x), (int(rate * 2**32), x.dtype.type(1 / (1 - rate)), seed)
    over_rows(_apply, x.size, 4 * x.size, x, positions, gate, mask, out)
    return out


@lean_kernel
def _apply(x: Any, positions: Any, gate: Any, mask: Any, out: Any, start: int, stop: int) -> None:
    """Keep the entries whose hash reaches ``threshold`` and whose gate is positive."""
    threshold, scale, seed = mask
    u32 = np.uint32  # Numba widens every result, and 32-bit lanes are twice as many
    for entry in range(np.uint64(start), np.uint64(stop)):
        bits = u32(entry) if positions is None else u32(positions[entry])
        bits = u32(u32(bits + u32(seed)) * u32(0x9E3779B1))
        bits = u32(u32(bits ^ (bits >> u32(16)) ^ u32(seed >> 32)) * u32(0x85EBCA6B))
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        keep = bits >= u32(threshold)
        if gate is not None:
            keep &= gate[entry] > 0
        value = x[entry] * scale
        out[entry] = value if keep else 0

"""Torch's fused update rules, without ``torch.optim``'s classes, which take 1.5 s to load."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from nodewave.runtime.errors import check_choice, check_number


class Optimizer:
    """Update parameters, each with a weight decay of its own."""

    def __init__(self, name: str, decays: Iterable[tuple[Tensor, float]], momentum: float = 0):
        check_choice("optimizer", name, ("adam", "adamw", "sgd"))
        self.name, self.momentum = name, momentum
        # For each decay: the parameters, their two moments, and their counts of steps.
        self.groups: dict[float, list[list[Tensor]]] = {}
        for parameter, decay in decays:
            check_number("weight_decay", decay)
            zeros = torch.zeros_like(parameter), torch.zeros_like(parameter)
            state = parameter, *zeros, torch.zeros((), device=parameter.device)
            for parts, part in zip(self.groups.setdefault(decay, [[], [], [], []]), state):
                parts.append(part)
        self.parameters = [parameter for group in self.groups.values() for parameter in group[0]]

    def step(self, loss: Tensor, rate: float) -> None:
        """Move every parameter down the gradient of ``loss``."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        with torch.no_grad():
            for decay, group in self.groups.items():
                self._update(*group, decay, rate)

    def tensors(self) -> list[Tensor]:
        """Return all that the optimizer remembers."""
        return [part for group in self.groups.values() for parts in group[1:] for part in parts]

    def _update(self, group: Any, means: Any, squares: Any, steps: Any, *settings: Any) -> None:
        grads, (decay, rate) = [parameter.grad for parameter in group], settings
        if self.name == "sgd":
            sgd(
                group, grads, list(means), lr=rate, weight_decay=decay, momentum=self.momentum,
                dampening=0.0, nesterov=False, maximize=False, fused=True,
            )  # fmt: skip
        else:
            adam(
                group, grads, means, squares, [], steps, lr=rate, weight_decay=decay,
                decoupled_weight_decay=self.name == "adamw", beta1=0.9, beta2=0.999, eps=1e-8,
                amsgrad=False, maximize=False, fused=True,
            )  # fmt: skip

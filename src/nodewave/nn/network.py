"""What the networks for nodes and for signals share."""

from typing import Any, Self

import torch
from torch import nn


class Network(nn.Module):
    """A network that its ``architecture`` and its weights, in order, describe in full."""

    def __init__(self, architecture: Any, generator: Any = None) -> None:
        super().__init__()
        self.architecture = architecture

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def to_state(self) -> dict[str, Any]:
        weights = [part.cpu().numpy() for part in self.state_dict().values()]
        return {"architecture": self.architecture, "weights": weights}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        network, weights = cls(state["architecture"], torch.Generator()), state["weights"]
        network.load_state_dict(dict(zip(network.state_dict(), map(torch.from_numpy, weights))))
        return network

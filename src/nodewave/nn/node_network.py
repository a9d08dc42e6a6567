"""The one network for nodes: shared weights over any number of views of a graph."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, pairwise
from typing import Any, NamedTuple, cast

import torch
from torch import nn

from nodewave.nn.dropout import Rng, draw_seed, dropout
from nodewave.nn.gcn_conv import GCNConv
from nodewave.nn.network import Network
from nodewave.storage.state import stored


@stored("node_architecture", "sizes dropout input_dropout bias copies hops node_dropout")
class Architecture(NamedTuple):
    """``sizes`` runs from the features to the classes; ``copies`` networks train side by side."""

    sizes: Sequence[int]
    dropout: float
    input_dropout: float
    bias: bool = True
    copies: int = 1
    hops: int | None = None
    node_dropout: float = 0.0


@stored("node_network")
class NodeNetwork(Network):
    """Stack ``H' = relu(S H A + b)``, with no ReLU on the last layer, once for each view ``S``.

    With ``hops``, the layers leave out ``S``, and the logits are averaged over ``S⁰ … S^hops``.
    """

    def __init__(self, architecture: Architecture, generator: torch.Generator) -> None:
        super().__init__(architecture)
        self.convolutions = nn.ModuleList(
            GCNConv(*sizes, architecture.bias, copies=architecture.copies, generator=generator)
            for sizes in pairwise(architecture.sizes)
        )
        self.layers = cast(list[GCNConv], list(self.convolutions))  # a plain list indexes faster

    def forward(self, x: Any, views: Sequence[Any], rng: Rng = None, depth: Any = None) -> Any:
        """Return each view's logits or, given a ``depth``, that layer's output before its ReLU.

        A view is an operator for each layer. `LazyRows` go through a block at a time.
        """
        shape, (first, *later) = self.architecture, self.layers[:depth]
        has_hops, activate = shape.hops is not None, partial(dropout, relu=True)
        # The views share their dropout masks, so that the loss between them sees only how the
        # graphs differ. With hops, each has its own, so that there is something to disagree on.
        entries = [None] if has_hops else [view[0] for view in views]
        starts = first.convolve(x, entries, shape.input_dropout, draw_seed(rng))
        seeds, outputs = [draw_seed(rng) for _ in later if not has_hops], []
        for x, view in zip(cycle(starts), views):
            for index, layer in enumerate(later):
                seed = draw_seed(rng) if has_hops else seeds[index]
                x = layer.by_rows(activate, x, shape.dropout, seed)
                x = x if has_hops else self._drop_nodes(x, rng)
                (x,) = layer.convolve(x, [None if has_hops else view[index + 1]])
            if has_hops and depth is None:
                x = self._drop_nodes(x, rng)
                x = view[0].hop_mean(x, shape.hops) if shape.hops else x
            outputs.append(x)
        return outputs

    def _drop_nodes(self, x: Any, rng: Rng) -> Any:
        """Drop whole nodes, with a mask for each copy."""
        rate, copies = self.architecture.node_dropout, self.architecture.copies
        if (seed := draw_seed(rng)) is None or rate == 0:
            return x
        spread = torch.eye(copies, device=x.device).repeat_interleave(x.shape[1] // copies, dim=1)
        # A product is faster than broadcasting over a short axis.
        return x * (dropout(x.new_ones((len(x), copies)), rate, seed) @ spread)

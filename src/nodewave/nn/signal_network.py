"""The network for signals: filters with pooling, then dense layers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from nodewave.nn.cheb_conv import ChebConv
from nodewave.nn.dense import matmul
from nodewave.nn.dropout import Rng, draw_seed, dropout
from nodewave.nn.network import Network
from nodewave.nn.norm_relu import NormRelu
from nodewave.nn.operator import Operator
from nodewave.nn.tree_pool import TreePool
from nodewave.storage.state import stored


@stored("stage", "laplacian n_filters n_terms clusters")
class Stage(NamedTuple):
    """One filter on its level's scaled Laplacian, and the clusters that it pools, if any."""

    laplacian: sparse.csr_array
    n_filters: int
    n_terms: int
    clusters: np.ndarray | None


@stored(
    "signal_architecture",
    "n_nodes n_channels stages sizes pooling batch_norm dropout filter_dropout",
)
class SignalArchitecture(NamedTuple):
    """``sizes`` are the widths of the dense layers, ending with the classes."""

    n_nodes: int
    n_channels: int
    stages: Sequence[Stage]
    sizes: Sequence[int]
    pooling: str
    batch_norm: bool
    dropout: float
    filter_dropout: float


class FilterBlock(nn.Module):
    """Filter, pool, then normalise or add a bias, then ReLU: the last two on the fewer nodes."""

    def __init__(self, n_in: int, stage: Stage, shape: SignalArchitecture, generator: Any) -> None:
        super().__init__()
        laplacian, n_out, n_terms, clusters = stage
        self.operator = Operator(laplacian, symmetric=True)
        self.filter = ChebConv(n_in, n_out, n_terms, bias=False, generator=generator)
        self.pool = None if clusters is None else TreePool(clusters, shape.pooling)
        ends_here = stage is shape.stages[-1] and (clusters is None or shape.pooling == "max")
        self.activation = NormRelu(n_out, shape.batch_norm, signals_first=ends_here)

    def forward(self, x: Tensor, is_training: bool) -> Tensor:
        # The ReLU of a max is the max of the ReLUs, but not so for a mean.
        if self.pool is not None and self.pool.mode == "max":
            return self.activation(self.filter.pooled(x, self.operator, self.pool), is_training)
        x = self.activation(self.filter(x, self.operator), is_training)
        return x if self.pool is None else self.pool(x)


@stored("signal_network")
class SignalNetwork(Network):
    """Map signals (n_signals, n_nodes, n_channels) to logits (n_signals, n_classes)."""

    def __init__(self, architecture: SignalArchitecture, generator: torch.Generator) -> None:
        super().__init__(architecture)
        n_nodes, n_channels, blocks = architecture.n_nodes, architecture.n_channels, []
        for stage in architecture.stages:
            blocks.append(FilterBlock(n_channels, stage, architecture, generator))
            n_nodes = n_nodes if stage.clusters is None else len(stage.clusters)
            n_channels = stage.n_filters
        self.blocks = nn.ModuleList(blocks)
        self.weights = nn.ParameterList(
            torch.empty(n_in, n_out).uniform_(-(n_in**-0.5), n_in**-0.5, generator=generator)
            for n_in, n_out in pairwise([n_nodes * n_channels, *architecture.sizes])
        )
        self.biases = nn.ParameterList(torch.zeros(n_out) for n_out in architecture.sizes)

    def forward(self, signals: Tensor, rng: Rng = None) -> Tensor:
        x = signals.transpose(0, 1)
        for block in self.blocks:
            x = block(x, rng is not None)
        x = dropout(x.transpose(0, 1).flatten(1), self.architecture.filter_dropout, draw_seed(rng))
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases)):
            if depth:
                x = dropout(x, self.architecture.dropout, draw_seed(rng), relu=True)
            x = matmul(x, weight) + bias
        return x

    def start_as_published(self, generator: torch.Generator) -> None:
        """Draw weights from a truncated normal of deviation 0.1, and set biases to 0.1."""
        for name, parameter in self.named_parameters():
            if parameter.ndim > 1:
                nn.init.trunc_normal_(parameter, std=0.1, a=-0.2, b=0.2, generator=generator)
            elif "bias" in name:
                nn.init.constant_(parameter, 0.1)

"""Torch building blocks. Tensors are node-first: (n_nodes, ..., n_channels)."""

from nodewave.nn.gcn_conv import GCNConv
from nodewave.nn.operator import Operator

__all__ = ["GCNConv", "Operator"]

"""Torch building blocks. Tensors are node-first: (n_nodes, ..., n_channels)."""

from nodewave.nn.cheb_conv import ChebConv
from nodewave.nn.gcn_conv import GCNConv
from nodewave.nn.operator import Operator
from nodewave.nn.tree_pool import TreePool

__all__ = ["ChebConv", "GCNConv", "Operator", "TreePool"]

"""Public data sets, from the folder ``NODEWAVE_DATA`` or by a checksummed download."""

from nodewave.datasets.fetch import NodeData, SignalData
from nodewave.datasets.mnist import load_mnist
from nodewave.datasets.newsgroups import load_20news
from nodewave.datasets.planetoid import load_citeseer, load_cora, load_pubmed

__all__ = [
    "NodeData",
    "SignalData",
    "load_20news",
    "load_citeseer",
    "load_cora",
    "load_mnist",
    "load_pubmed",
]

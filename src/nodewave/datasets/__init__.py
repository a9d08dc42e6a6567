"""Public data sets, from the folder ``NODEWAVE_DATA`` or by a checksummed download."""

from nodewave.datasets.planetoid import NodeData, load_citeseer, load_cora, load_pubmed

__all__ = ["NodeData", "load_citeseer", "load_cora", "load_pubmed"]

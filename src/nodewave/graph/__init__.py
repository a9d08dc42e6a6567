"""The checked, immutable graph."""

from nodewave.graph.graph import Graph, as_graph

__all__ = ["Graph", "as_graph"]

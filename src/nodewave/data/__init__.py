"""The immutable graph, and signals."""

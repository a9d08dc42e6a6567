"""Graphs, labels and signals in; predictions out."""

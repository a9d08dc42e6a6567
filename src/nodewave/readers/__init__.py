"""From files, frames and arrays to graphs and signals."""

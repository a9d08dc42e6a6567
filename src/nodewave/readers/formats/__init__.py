"""A file for each format of graphs. A new one is a function, listed in `networks.FORMATS`."""

"""From a file or any data frame to one checked table, and back."""

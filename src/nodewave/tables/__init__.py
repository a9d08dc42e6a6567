"""From a file or any data frame to checked tables, ids, labels and numbers."""

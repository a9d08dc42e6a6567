"""Results as data in, one HTML page out."""

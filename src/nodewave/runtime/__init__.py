"""Errors, notes, limits, files, threads and compiling: what every other package uses."""

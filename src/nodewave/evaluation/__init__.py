"""Scores on labels that a model has not seen."""

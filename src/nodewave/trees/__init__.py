"""Boosted trees on plain arrays. They know nothing about graphs."""

"""Summaries as data and in words, and the HTML page."""

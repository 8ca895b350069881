"""Scores, their intervals, and comparisons of runs."""

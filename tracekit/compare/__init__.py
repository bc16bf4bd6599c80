"""Comparisons of runs. These take summaries only."""

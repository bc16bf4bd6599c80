"""Figures over many runs, and where they changed."""

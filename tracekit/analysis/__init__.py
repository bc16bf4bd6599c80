"""Figures computed from an aligned capture."""

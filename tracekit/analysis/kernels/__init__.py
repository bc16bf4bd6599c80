"""Kernel time by name and by class."""

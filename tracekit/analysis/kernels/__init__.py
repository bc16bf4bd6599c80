"""Kernel time by name."""

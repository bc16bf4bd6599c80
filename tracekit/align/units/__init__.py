"""Finds the units of work, and the operations that each one owns."""

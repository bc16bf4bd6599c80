"""Kernels against their roofs."""

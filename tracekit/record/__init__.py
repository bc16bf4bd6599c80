"""Runs a program under nsys, with power loggers beside it."""

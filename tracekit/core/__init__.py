"""Schemas, intervals, units, errors and options: what every other layer shares."""

"""Readers of power logs. The format is told from the content."""

"""Writes files safely, and the exports for other tools."""

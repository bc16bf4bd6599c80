"""Assembles the analyses into the summaries of `report`, `power` and `inspect`."""

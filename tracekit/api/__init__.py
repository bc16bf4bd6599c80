"""The Python API. `tracekit/__init__.py` says which names are public."""

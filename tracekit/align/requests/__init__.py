"""Requests, and the batches that served them."""

"""Ties device operations to launches, requests, batches and ranks."""

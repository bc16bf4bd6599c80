"""Simulated captures with their true answers."""

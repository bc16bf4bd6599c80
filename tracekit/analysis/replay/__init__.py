"""Replays a capture's dependency graph with changes. Unlike the other analyses, this loops in Python, so it samples."""

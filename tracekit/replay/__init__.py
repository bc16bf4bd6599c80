"""Replays a capture with changes, to predict what a fix would gain."""

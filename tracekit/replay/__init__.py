"""Predicts what a fix would gain: `builder` makes a graph of a capture, `transforms` change it, `schedule` runs it."""

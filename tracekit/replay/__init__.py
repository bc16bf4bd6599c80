"""Predicts what a fix would gain: `build` makes a graph of a capture, `transforms` change it, `schedule` runs it."""

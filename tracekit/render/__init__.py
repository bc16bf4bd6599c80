"""Describes each command's result as a `Document`, which each format lays out."""

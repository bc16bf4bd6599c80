"""Reads whole columns of an SQLite file, fast and without writing to it."""

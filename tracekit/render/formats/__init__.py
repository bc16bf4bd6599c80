"""Lays a document out for the terminal, Markdown and JUnit."""

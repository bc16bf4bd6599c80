"""Turns a summary into text, pages and files."""

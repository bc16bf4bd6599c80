"""What became of a server's requests."""

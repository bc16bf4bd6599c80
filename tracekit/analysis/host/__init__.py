"""What the host threads did."""

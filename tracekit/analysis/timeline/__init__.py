"""What the report's timeline draws."""

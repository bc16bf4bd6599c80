"""The readers of request logs."""

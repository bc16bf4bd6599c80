"""What each GPU did, and why it idled."""

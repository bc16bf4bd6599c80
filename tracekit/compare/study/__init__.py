"""Several measured runs against an objective."""

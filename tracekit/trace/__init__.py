"""What every reader must produce: the schemas, and `build_trace`, which enforces them."""

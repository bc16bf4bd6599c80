"""Speed and memory, beside the real nsys. Run with `make bench`."""

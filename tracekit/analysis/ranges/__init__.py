"""The range tree: kernel time, host time and GPU idle time by range, layer and operator."""

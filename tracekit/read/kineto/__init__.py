"""Reads the Chrome trace JSON that `torch.profiler` writes through its Kineto library, on NVIDIA and AMD."""

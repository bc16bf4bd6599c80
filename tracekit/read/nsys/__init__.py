"""The reader of Nsight Systems captures."""

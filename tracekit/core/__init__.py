"""Arrays, intervals, units, errors and text: nothing that knows what a GPU is."""

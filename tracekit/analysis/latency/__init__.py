"""Where the time of each request goes."""

"""The typed, versioned result, which is also the JSON."""

"""Whether a capture can be trusted: stamps that cannot be true, and records that are missing."""

"""Power and request logs on the capture's clock."""

"""`compact` and `prune`."""

"""Trailblaze's own `.json.gz` snapshots."""

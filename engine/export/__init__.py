"""Gives sessions back from a store, as a zip of their files or as Trailblaze's snapshots."""

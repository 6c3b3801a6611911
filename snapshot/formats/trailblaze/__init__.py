"""Trailblaze's session directories, with one reader for each kind of capture."""

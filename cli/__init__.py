"""The `trailsift` command."""

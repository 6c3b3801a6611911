"""`trailsift.toml`: what a team has decided, from its default store to its known issues and owners."""

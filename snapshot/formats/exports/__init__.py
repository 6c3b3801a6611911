"""Sessions that `trailsift export` took out of a store: their rows as NDJSON, beside their files."""

"""`pack`: sessions and other stores into a store."""

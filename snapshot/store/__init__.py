"""A store: its commits, what follows from them, and its files."""

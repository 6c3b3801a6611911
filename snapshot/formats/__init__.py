"""What the bytes mean: each format that sessions come in."""

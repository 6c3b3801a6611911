"""What a secret is, and how it is hidden."""

"""What survey authors import."""

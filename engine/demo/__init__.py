"""An invented CI history of a coffee-shop app, and the tour that uses it."""

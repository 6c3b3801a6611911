"""Calls an author's code for one session. A run over a batch and a live check both do it this way."""

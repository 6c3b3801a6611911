"""Runs surveys over a batch, and reports and stores what they find."""

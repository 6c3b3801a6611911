"""Runs surveys over a batch: shares it out, gathers what is found, and applies label phases and gates."""

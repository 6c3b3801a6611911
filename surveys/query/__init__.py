"""Queries: which fields each collection has, and what it means for a record to match."""

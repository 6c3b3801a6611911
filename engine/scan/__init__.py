"""Serves the records of shards to surveys, with each query narrowed by DuckDB first."""

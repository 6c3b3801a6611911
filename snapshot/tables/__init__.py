"""Rows as Arrow and Parquet: shards, and the payloads they keep."""

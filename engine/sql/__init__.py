"""SQL over sessions: DuckDB views that apply a store's commits and refuse to read what it dropped."""

from trailsift.engine.sql.database import Database
from trailsift.engine.sql.opening import open_database, resolve_where

__all__ = ["Database", "open_database", "resolve_where"]

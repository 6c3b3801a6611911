"""SQL over sessions: DuckDB views that apply a store's commits and refuse to read what it dropped."""

from typing import TYPE_CHECKING

from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.engine.sql.database import Database
    from trailsift.engine.sql.opening import open_database, resolve_where
else:
    __getattr__ = exports(__name__, {".database": ["Database"], ".opening": ["open_database", "resolve_where"]})

__all__ = ["Database", "open_database", "resolve_where"]

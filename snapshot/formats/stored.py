"""A session as a store holds it, which is what the formats that trailsift writes are made from."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from trailsift.snapshot import stamps
from trailsift.snapshot.rows import Row


class StoredSession(NamedTuple):
    """Rows have the stored columns, and no `session_id` but in `summary`."""

    summary: Row
    tables: dict[str, list[Row]]
    # Gives the heavy value of a part that a `_ref` points to.
    payload: Callable[[str, int], Any]
    # How many files it had, or 0 if the store did not count them.
    file_count: int
    # See `SessionFiles.opening`.
    opening: str
    # The id and size of the bundle that it is in, if any.
    bundle: tuple[str, int] | None

    @property
    def id(self) -> str:
        return str(self.summary["session_id"])

    def device_lines(self) -> list[str]:
        """The text of each row of `device_log`."""
        import pyarrow as pa

        rows, kinds = self.tables["device_log"], {"layout": pa.string(), "stamp": pa.int64(), "rest": pa.string()}
        lines = stamps.join(*(pa.array([row[name] for row in rows], kinds[name]) for name in kinds))
        return cast(list[str], lines.to_pylist())

"""What a record needs from wherever it is kept. A query needs more: see `SessionSource`."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from trailsift.surveys.records.summary import Summary

# `Rows` answers this, followed by a query's SQL condition, with each row's verdict: True, False, or the name of the
# dropped column that the condition would have to read.
SQL_VERDICT = "sql:"


class Rows(Protocol):
    """Some rows of a table, by stored column (see `snapshot.schema`). A device log has `text`."""

    def __getitem__(self, column: str, /) -> Sequence[Any]: ...


class RecordSource(Protocol):
    id: str
    # False while the session is still being written.
    final: bool
    redacted: bool

    @property
    def summary(self) -> Summary: ...

    def payload(self, part: str, ref: Any) -> str:
        """The heavy value that a `_ref` cell points to."""

    def every_row(self, collection: str, backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        """Runs of positions, each in order. `backwards` asks for the last run first."""

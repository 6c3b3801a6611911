"""What a session needs from wherever its records are. The engine supplies it."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from trailsift.snapshot.problems import Gap
from trailsift.surveys.records.summary import Summary

if TYPE_CHECKING:
    from trailsift.surveys.query.queries import Query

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
    def gaps(self) -> Sequence[Gap]:
        """Every gap. Finding them all may take reading every capture."""

    def gaps_in(self, collection: str) -> Sequence[Gap]:
        """At least the gaps that reading this collection brings to light."""

    @property
    def summary(self) -> Summary: ...

    @property
    def directory(self) -> str | None: ...

    @property
    def captured_streams(self) -> Sequence[str]: ...

    @property
    def captured(self) -> Collection[str]:
        """The kinds of capture that ran. See `snapshot.captures`. Of a collection, ask `gaps_in` first."""

    @property
    def capture_advice(self) -> str | None: ...

    def candidates(self, query: "Query", backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        """Positions of at least every record that matches the query or would refuse it, each run in order.

        `backwards` asks for the last run first.
        """

    def payload(self, part: str, ref: Any) -> str:
        """The heavy value that a `_ref` cell points to."""

    def file_names(self) -> Sequence[str]: ...

    def read_file(self, name: str) -> bytes | None: ...

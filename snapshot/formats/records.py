"""What a format hands over: one session with its records, or a bundle of many small ones as columns."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, compress, repeat
from typing import Any

import msgspec

from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.captures import CAPTURES, FLAGS
from trailsift.snapshot.ci import build_of, skip_as_session, tag_columns
from trailsift.snapshot.columns import MEMBER, Columns, Records, Same
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.members import member_ids
from trailsift.snapshot.outcomes import FAILED_OUTCOMES
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.rows import Row, RowView
from trailsift.snapshot.schema import SESSIONS

# The most sessions in one bundle, since a bundle is never split between shards. A larger file gives several.
BUNDLE_SESSIONS = 8192
_UNSAID: Row = {
    **dict.fromkeys(column.name for column in SESSIONS.stored),
    **{name: [] for name in ("device_classifiers", "event_streams", "captured_streams", "captured")},
    "self_healed": False,
    "metadata": "{}",
    "gaps": "[]",
}
_START_COLUMNS = (("sessions", "started_at_ms"), ("skipped", "recorded_at_ms"))
_BUNDLE_UNSAID = {name: Same(value) for name, value in _UNSAID.items() if value is not None}


class SessionRecords:
    """One attempt of one test.

    Attributes:
        summary: Its row of `sessions`. Columns that follow from others, or from the pack, are filled in.
        tables: Its rows of the other tables, without `session_id`.
        tags: What the session says of itself, such as its `commit`. The user's tags take precedence.
        detail: Of two copies of a run, one with more detail replaces one with less, and never the reverse.
        is_secondhand: Whether it came out of a store, and so may lack parts that another copy of the same content has.
        unread: The tables that `Source.skim` left for `read_table` or `device_log`, each to be asked for at most once.
    """

    detail = 1
    is_secondhand = False
    tags: Mapping[str, str] = {}
    unread: Collection[str] = ()

    def __init__(
        self,
        files: SessionFiles,
        summary: RowView,
        captured: Collection[str],
        tables: dict[str, Records],
        problems: Problems,
    ) -> None:
        self.id: str = summary["session_id"]
        self.files = files
        self.tables = tables
        self.problems = problems
        self.summary = {
            **_UNSAID,
            **summary,
            **{flag: name in captured for name, flag in FLAGS.items()},
            "captured": [name for name in CAPTURES if name in captured],
            "failed": summary["outcome"] in FAILED_OUTCOMES,
        }

    @property
    def unread_bytes(self) -> int:
        """About how much memory the `unread` tables would take."""
        return 0

    @property
    def file_count(self) -> int:
        """How many files the run left, by which a damaged copy is told from a whole one."""
        return len(self.files.captured)

    def keepable(self, wanted: Collection[str]) -> Collection[str]:
        """Of the parts that are to be kept, those that it can give."""
        return wanted

    def read_table(self, table: str) -> Records:
        """The rows of one of the `unread` tables. Reading it may add to `problems`, and call `mark_captured`."""
        raise KeyError(table)

    def mark_captured(self, kind: str) -> None:
        self.summary["captured"] = [name for name in CAPTURES if name == kind or name in self.summary["captured"]]
        self.summary |= {FLAGS[kind]: True} if kind in FLAGS else {}

    def device_log(self) -> Iterator[tuple[str, Array, Array]]:
        """For a log too long to be among `tables`: each block's file, and Arrow arrays of line numbers and lines."""
        return iter(())

    def secrets(self) -> Iterable[str]:
        """Values that only the format can tell are secret, such as text typed into a password field.

        They are hidden wherever they appear in the session, short and common ones excepted. Asked only when redacting.
        """
        return ()

    def can_redact(self, name: str, text: str) -> bool:
        """False for a file with secrets that `secrets` could not find. It is not kept."""
        return True

    def fingerprint(self) -> str:
        """Asked last, when every read has left its checksum."""
        return self.files.fingerprint()


class Bundle(msgspec.Struct):
    """Small sessions and skipped tests from one file. They are its members, numbered from 0, and are stored together.

    Attributes:
        tables: `sessions`, `skipped` and any others, by column: a list, or `Same`. In place of `session_id` each has
            MEMBER, in ascending order. A member has one row in either `sessions` or `skipped`.
        tags: As for `SessionRecords`, as are `detail` and `is_secondhand`.
    """

    id: str
    fingerprint: str
    path: str
    input_bytes: int
    size: int
    tables: dict[str, Columns]
    tags: dict[str, str] = {}
    detail: int = 1
    # The id that the same file has when packed with no build. This copy takes that one's place.
    untagged_id: str | None = None
    # Its build if no tag names one, where that is not the day of its first member here.
    build: str | None = None
    is_secondhand: bool = False

    def ids(self, table: str) -> list[str]:
        """The session id of each of a table's rows."""
        return member_ids(self.id, self.size, self.members(table))

    def members(self, table: str) -> list[int]:
        return self.tables[table][MEMBER] if table in self.tables else []

    def sessions(self) -> Columns:
        """The columns of `sessions`, with those that follow from others."""
        columns = {**_BUNDLE_UNSAID, "outcome": [], **self.tables.get("sessions", {MEMBER: []})}
        outcomes, captured = columns["outcome"], columns["captured"]
        columns["failed"] = _derived(outcomes, frozenset(FAILED_OUTCOMES).__contains__)
        for name, flag in FLAGS.items():
            columns[flag] = _derived(captured, lambda kinds: name in kinds)  # noqa: B023
        return columns

    def times(self) -> tuple[int | None, int | None]:
        """When its first member started, and its last."""
        columns = [self.tables.get(table, {}).get(name, ()) for table, name in _START_COLUMNS if self.members(table)]
        cells = [[each.value] if isinstance(each, Same) else each for each in columns]
        times = [time for each in cells for time in each if time is not None]
        return min(times, default=None), max(times, default=None)

    def tag_columns(self, tags: Mapping[str, str]) -> Row:
        """All its members are of one build, even if they ran across midnight."""
        return tag_columns(tags, self.build, None if build_of(tags, self.build, None) else self.times()[0])

    def passing(self, filter: SessionFilter, tags: Mapping[str, str]) -> "Bundle":
        rows = chain(self._rows("sessions"), map(skip_as_session, self._rows("skipped")))
        shared = self.tag_columns(tags)
        return self.only({row[MEMBER] for row in rows if filter.matches(row | shared)})

    def _rows(self, table: str) -> Iterator[Row]:
        columns = self.sessions() if table == "sessions" else self.tables.get(table, {})
        columns = {**columns, "session_id": self.ids(table)}
        cells = [repeat(values.value) if isinstance(values, Same) else values for values in columns.values()]
        return (_UNSAID | dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=False))

    def only(self, members: Collection[int]) -> "Bundle":
        tables = {}
        for table, columns in self.tables.items():
            wanted = [member in members for member in columns[MEMBER]]
            tables[table] = {
                name: values if isinstance(values, Same) else list(compress(values, wanted))
                for name, values in columns.items()
            }
        return msgspec.structs.replace(self, tables=tables)


def _derived(values: Any, rule: Any) -> Any:
    return Same(rule(values.value)) if isinstance(values, Same) else list(map(rule, values))

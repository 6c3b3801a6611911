"""What `grep` searches: the text of each kind of record, as SQL, and what it has to say that it could not search."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from trailsift.engine.insights.answer import Part
from trailsift.engine.sql import Database
from trailsift.engine.sql.contents import Contents
from trailsift.engine.sql.views import select_sql, stored_rows
from trailsift.snapshot import schema, stamps
from trailsift.snapshot.captures import CAPTURES, FLAGS, captured_in
from trailsift.snapshot.problems import Gap, decode_gaps
from trailsift.snapshot.schema import Column, Table
from trailsift.snapshot.sqltext import identifier, literal
from trailsift.surveys.query.queries import COLLECTIONS, query_for
from trailsift.surveys.session.blind_spots import touches

FAILURES, FILES = "failures", "files"
# One place can be a row of several tables, and counts as the first of them here. These hold the others' raw form.
_RAW = (schema.EVENTS.name, schema.TRAILBLAZE_LOGS.name)
KINDS: dict[str, Table] = {
    FAILURES: schema.SESSIONS,
    **{name: CAPTURES[name].table for name in sorted(CAPTURES, key=_RAW.__contains__)},
    schema.PROBLEMS.name: schema.PROBLEMS,
    FILES: schema.SESSION_FILES,
}
_FAILURE_COLUMNS = ("failure_reason", "stack_trace")
# Where a record is, and what only repeats another of its columns.
_NOT_CONTENT = {
    *("session_id", "file", "clock", "response_file", "start_log", "capture_id", "screenshot", "source", "trace_id"),
    *("host", "path", "query", "method", "operation", "log", "level", "tag", "message", "derived_from", "id"),
}
_REQUEST_LINE = "concat_ws(' ', method, url, status)"


def columns_of(kind: str) -> list[Column]:
    table = KINDS[kind]
    if kind == FAILURES:
        return [column for column in table.columns if column.name in _FAILURE_COLUMNS]
    skipped = _NOT_CONTENT - {"message"} if table is schema.PROBLEMS else _NOT_CONTENT
    skipped = skipped | {"name", "properties"} if table is schema.ANALYTICS else skipped
    texts = (column for column in table.columns if column.shown and column.type in ("VARCHAR", "JSON"))
    return [column for column in texts if column.name not in skipped]


def parts_of(kinds: Collection[str]) -> set[str]:
    """The heavy parts that hold text of these kinds."""
    return {column.part for kind in kinds for column in columns_of(kind) if column.part}


class Needle(NamedTuple):
    """What is searched for."""

    text: str
    regex: bool
    ignore_case: bool

    @property
    def flags(self) -> str:
        return "(?mi)" if self.ignore_case else "(?m)"

    @property
    def _forms(self) -> list[str]:
        """In JSON, the text may be written with escapes."""
        escaped = (json.dumps(self.text, ensure_ascii=ascii)[1:-1] for ascii in (False, True))
        return list(dict.fromkeys([self.text, *escaped]))

    @property
    def pattern(self) -> str:
        plain = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", form) for form in self._forms)
        return self.flags + (self.text if self.regex else plain)

    def found_in(self, text: str) -> str:
        if self.regex or self.ignore_case:
            return f"regexp_matches({text}, {literal(self.pattern)})"
        return f"({' OR '.join(f'contains({text}, {literal(form)})' for form in self._forms)})"


def matches_sql(kinds: Sequence[str], contents: Contents, needle: Needle) -> str:
    """The matching records: their place, their kind's `rank` in `kinds`, the first matching `field` and its text."""
    analytics, events = schema.ANALYTICS.name, schema.EVENTS.name
    ranks = {kind: str(rank) for rank, kind in enumerate(kinds)}
    tables = {kind: KINDS[kind] for kind in kinds}
    if analytics in kinds and events in kinds:
        # These share their rows, which are then read once.
        ranks[analytics] = f"if({schema.ANALYTICS.condition}, {ranks[analytics]}, {ranks.pop(events)})"
        tables[analytics] = schema.ANALYTICS._replace(condition=None)
    return " UNION ALL ".join(
        f"SELECT *, {rank} AS rank FROM ({_file_matches_sql(contents, needle)})"
        if kind == FILES
        else _record_matches_sql(kind, tables[kind], rank, contents, needle)
        for kind, rank in ranks.items()
    )


def _record_matches_sql(kind: str, table: Table, rank: str, contents: Contents, needle: Needle) -> str:
    columns = columns_of(kind)
    stored = f"FROM ({stored_rows(schema.TABLES[table.stored_in], contents)}) WHERE {_may_match(table, needle)}"
    rows = select_sql(table, contents, {column.name for column in columns}, guard=False, rows=stored)
    texts = {each.name: f"{identifier(each.name)}::VARCHAR" for each in columns}
    texts |= {"url": _REQUEST_LINE} if "url" in texts else {}
    place = "result_file AS file, result_line AS line" if kind == FAILURES else "file, line"
    field = " ".join(f"WHEN {needle.found_in(text)} THEN {literal(name)}" for name, text in texts.items())
    text = " ".join(f"WHEN {literal(name)} THEN {text}" for name, text in texts.items())
    return (
        f"SELECT session_id, {place}, CASE {field} END AS field, CASE field {text} END AS found, {rank} AS rank "
        f"FROM ({rows}) WHERE {' OR '.join(map(needle.found_in, texts.values()))}"
    )


def _may_match(table: Table, needle: Needle) -> str:
    """A test of the pieces that a text is stored in, since putting them together costs more than searching them."""
    if table is schema.DEVICE_LOG and not needle.regex:
        return needle._replace(text=needle.text.lstrip(stamps.ALPHABET)).found_in("rest")
    # An event's properties are cut out of its payload at a pair of braces.
    if table.stored_in == schema.EVENTS.name and not needle.regex and not {"{", "}"} & {*needle.text}:
        return " OR ".join(["envelope IS NULL", *map(needle.found_in, ("stream", "envelope", "properties"))])
    return "true"


def _file_matches_sql(contents: Contents, needle: Needle) -> str:
    """A JSON document is one record, as a log is. Any other file has one on each line."""
    # The view would refuse for the sessions whose files were not kept.
    table = schema.SESSION_FILES._replace(name="kept_files", view_of=schema.SESSION_FILES.name)
    files = f"SELECT *, file ILIKE '%.json' AS is_whole FROM ({select_sql(table, contents, ['text'], guard=False)})"
    lines = "CASE WHEN is_whole THEN [text] ELSE string_split(replace(text, chr(13) || chr(10), chr(10)), chr(10)) END"
    numbered = (
        "SELECT session_id, file, is_whole, unnest(lines) AS found, generate_subscripts(lines, 1) AS at_line "
        f"FROM (SELECT *, {lines} AS lines FROM ({files}))"
    )
    return (
        "SELECT session_id, file, CASE WHEN NOT is_whole THEN at_line END AS line, 'text' AS field, found "
        f"FROM ({numbered}) WHERE {needle.found_in('found')}"
    )


class Unsearched(Part):
    """Something that might have matched.

    Attributes:
        what: The part that was dropped, or the kind that was not captured or lost records. Else `secrets`.
        example: For a loss, one session that has it, with the place and the reason.
    """

    reason: Literal["dropped", "notCaptured", "lost", "redacted"]
    what: str
    sessions: int
    example: str | None = None


class _Alike(NamedTuple):
    """Sessions that have the same captures, kept parts and gaps."""

    sessions: int
    example: str
    captured: Collection[str]
    streams: list[str]
    kept: list[str]
    gaps: list[Gap]
    redacted: bool


def _alike(database: Database) -> Iterator[_Alike]:
    contents = database.contents
    # Store format 1 did not record whether there was a trace.
    has_old = any(shard.entry.has_old_rows for shard in contents.shards)
    traced = f"session_id IN (SELECT session_id FROM ({stored_rows(schema.TRACE, contents)}))" if has_old else "false"
    for row in database.plain_rows(
        f"SELECT captured, captured_streams, {', '.join(FLAGS.values())}, kept, gaps, redacted, {traced} AS traced, "
        f"count(*) AS sessions, min(session_id) AS example FROM ({stored_rows(schema.SESSIONS, contents)}) "
        "GROUP BY ALL ORDER BY example"
    ):
        row["captured_streams"] = row["captured_streams"] or []
        captured = [*captured_in(row), *[schema.TRACE.name] * row["traced"]]
        gaps = decode_gaps(row["gaps"] or "[]")
        yield _Alike(
            row["sessions"], row["example"], captured, row["captured_streams"], row["kept"] or [], gaps, row["redacted"]
        )


def _is_touched(kind: str, gap: Gap, streams: list[str]) -> bool:
    if gap.capture == "bodies":
        return kind == schema.NETWORK.name
    if kind in COLLECTIONS:
        return touches(gap, query_for(kind, {}), streams)
    return gap.capture == "logs" and kind in (FAILURES, schema.LLM_CALLS.name)


def read_unsearched(database: Database, kinds: Collection[str]) -> list[Unsearched]:
    dropped = {
        column.part
        for kind in kinds
        for column in columns_of(kind)
        if column.part and (kind == FILES or database.contents.has_dropped(KINDS[kind].stored_in, column))
    }
    found: dict[tuple[str, str], Unsearched] = {}
    for group in _alike(database):
        own = [Unsearched("dropped", part, 0) for part in sorted(dropped) if part not in group.kept]
        own += [Unsearched("notCaptured", kind, 0) for kind in kinds if kind in CAPTURES and kind not in group.captured]
        for kind in kinds:
            gap = next((gap for gap in group.gaps if _is_touched(kind, gap, group.streams)), None)
            own += [Unsearched("lost", kind, 0, f"{group.example} {gap.reason}")] if gap else []
        own += [Unsearched("redacted", "secrets", 0)] if group.redacted else []
        for each in own:
            found.setdefault((each.reason, each.what), each).sessions += group.sessions
    return [found[key] for key in sorted(found)]

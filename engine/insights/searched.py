"""What `grep` searches: the text of each kind of record, as SQL, and what it has to say that it could not search."""

from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple

import msgspec

from trailsift.engine.insights.answer import Part
from trailsift.engine.sql import Database
from trailsift.engine.sql.contents import Contents
from trailsift.engine.sql.views import select_sql, stored_rows
from trailsift.snapshot import schema
from trailsift.snapshot.captures import CAPTURES, FLAGS, captured_in
from trailsift.snapshot.problems import Gap
from trailsift.snapshot.schema import Column, Table
from trailsift.snapshot.sqltext import identifier, literal
from trailsift.surveys.doubts import touches
from trailsift.surveys.queries import COLLECTIONS, query_for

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
    *("host", "path", "query", "method", "operation", "log", "level", "tag", "message", "raw", "derived_from", "id"),
}
_REQUEST_LINE = "concat_ws(' ', method, url, status)"


def columns_of(kind: str) -> list[Column]:
    table = KINDS[kind]
    if kind == FAILURES:
        return [column for column in table.columns if column.name in _FAILURE_COLUMNS]
    skipped = _NOT_CONTENT - {"message"} if table is schema.PROBLEMS else _NOT_CONTENT
    texts = (column for column in table.columns if column.shown and column.type in ("VARCHAR", "JSON"))
    return [column for column in texts if column.name not in skipped]


def parts_of(kinds: Collection[str]) -> set[str]:
    """The heavy parts that hold text of these kinds."""
    return {column.part for kind in kinds for column in columns_of(kind) if column.part}


def matches_sql(kind: str, contents: Contents, matches: Callable[[str], str]) -> str:
    """The kind's matching records: `session_id`, `file`, `line`, the first matching `field`, and its text, `found`."""
    if kind == FILES:
        return _file_matches_sql(contents, matches)
    columns = columns_of(kind)
    rows = select_sql(KINDS[kind], contents, {column.name for column in columns}, guard=False)
    texts = {each.name: f"{identifier(each.name)}::VARCHAR" for each in columns}
    texts |= {"url": _REQUEST_LINE} if "url" in texts else {}
    place = "result_file AS file, result_line AS line" if kind == FAILURES else "file, line"
    field = " ".join(f"WHEN {matches(text)} THEN {literal(name)}" for name, text in texts.items())
    text = " ".join(f"WHEN {literal(name)} THEN {text}" for name, text in texts.items())
    return (
        f"SELECT session_id, {place}, CASE {field} END AS field, CASE field {text} END AS found "
        f"FROM ({rows}) WHERE {' OR '.join(map(matches, texts.values()))}"
    )


def _file_matches_sql(contents: Contents, matches: Callable[[str], str]) -> str:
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
        f"FROM ({numbered}) WHERE {matches('found')}"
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
        gaps = msgspec.json.decode(row["gaps"] or "[]", type=list[Gap])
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

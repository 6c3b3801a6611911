"""One run from start to end."""

from typing import NamedTuple

from trailsift.engine.history.tables import Verdict
from trailsift.engine.inputs.session_ids import find_session
from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, opened
from trailsift.engine.insights.steps import read_failures
from trailsift.engine.sql import Database
from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import CAPTURES, FLAGS, captured_in, lacking
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.naming import spellings
from trailsift.snapshot.text import plural

# An analytics event is a row of `events` too.
NOT_ANALYTICS = "(file, line) NOT IN (SELECT (file, line) FROM analytics)"
_EVENT = "file, line, time_ms, host_time_ms, stream"
_TEXT_LENGTH = 300


class _Reading(NamedTuple):
    """How a table's rows read in a line, in SQL."""

    kind: str
    text: str
    failed: str = "false"
    time_ms: str = "coalesce(host_time_ms, time_ms)"
    source: str | None = None

    def select(self, table: str, condition: str = "true") -> str:
        return (
            f"SELECT '{self.kind}' AS kind, ({self.time_ms})::BIGINT AS at_ms, file, line, "
            f"left({self.text}, {_TEXT_LENGTH}) AS summary, coalesce({self.failed}, false) AS is_failure "
            f"FROM {self.source or table} WHERE {condition}"
        )


SUMMARIES = {
    "objectives": _Reading(
        "step",
        "concat(step_number, '. ', prompt, CASE WHEN status = 'unknown' THEN ' (no result)' END)",
        "status <> 'complete'",
        "start_ms + coalesce(host_time_ms - time_ms, 0)",
    ),
    "tools": _Reading(
        "tool",
        "concat(name, ' ', left(args, 120), CASE WHEN NOT successful THEN concat(' failed', ': ' || error) END)",
        "NOT successful",
    ),
    "llm_calls": _Reading("llm", "concat_ws(', ', model, input_tokens || ' tokens in', output_tokens || ' out')"),
    "network": _Reading(
        "request",
        "concat(method, ' ', coalesce(nullif(path, ''), url), ' → ', coalesce(status::VARCHAR, 'no response'), "
        "' in ' || duration_ms || ' ms')",
        "failed OR NOT ok",
    ),
    "events": _Reading(
        "event",
        "concat(stream, ': ', payload)",
        "stream = 'crash'",
        source=f"""(
            SELECT {_EVENT}, data::VARCHAR AS payload FROM events WHERE NOT data_dropped AND {NOT_ANALYTICS}
            UNION ALL SELECT {_EVENT}, '(payload dropped)' FROM events WHERE data_dropped AND {NOT_ANALYTICS}
        )""",
    ),
    "analytics": _Reading("analytics", "concat(name, ' ', properties)"),
    "trailblaze_logs": _Reading("log", "concat_ws(' ', type, fields ->> 'toolName')"),
    "screen_text": _Reading("screen", "text"),
    "device_log": _Reading("device log", "text", "level IN ('error', 'fatal')", "time_ms"),
    "trace": _Reading("span", "concat(category, ': ', name, ', ', duration_us // 1000, ' ms')"),
    "problems": _Reading("problem", "concat(problems.kind, ': ', message)", "true", "NULL"),
}
_SESSION = """
SELECT session_id AS session, test AS trail, device, build, app_version, outcome, failure_reason, started_at_ms,
    duration_ms, stack_trace
FROM sessions
"""
_CAPTURED = f"""
SELECT {", ".join(FLAGS.values())}, captured, captured_streams, capture_advice
FROM sessions JOIN _captures USING (session_id)
"""
# Every run has a great many of these, and they are read by their place.
_NOT_IN_TIMELINE = ("trailblaze_logs", "screen_text", "trace")
# At one moment, a step comes before the model call that chose a tool, and that before the tool.
_FIRST = ("objectives", "llm_calls")
_LOG_LINES = 20
_IDS_READ = 10_000


class Entry(Part):
    """A record in a line. `time_ms` is on the host's clock wherever that is known."""

    kind: str
    time_ms: int | None
    file: str
    line: int | None
    text: str
    failed: bool


class Timeline(Answer, kw_only=True):
    """A run and its `entries` in time order. Those with no time come last.

    Attributes:
        verdict: That of its test and device in its build.
        failing_step: Its `step_number` in `objectives`. This and the three after it are as in the view `failures`.
    """

    session: str
    trail: str | None
    device: str | None
    build: str | None
    app_version: str | None
    outcome: str
    failure_reason: str | None
    started_at_ms: int | None
    duration_ms: int | None
    entries: list[Entry]
    attempt: int = 1
    verdict: Verdict | None = None
    failing_step: int | None = None
    cause: str | None = None
    evidence: Citation | None = None
    failure_group: str | None = None
    stack_trace: str | None = None


def sessions_named(database: Database, wanted: str) -> list[str]:
    """Ids that `wanted` is part of. DuckDB searches, as there may be millions."""
    sql = f"""SELECT session_id FROM sessions WHERE contains(session_id, $wanted)
        ORDER BY NOT starts_with(session_id, $wanted), session_id LIMIT {_IDS_READ}"""
    return [row["session_id"] for row in database.rows(sql, {"wanted": jsonio.whole_characters(wanted)})]


def tests_named(database: Database, wanted: str) -> list[str]:
    """The test of that name, else those with that key or title, else those in whose names it occurs."""
    sql = "SELECT DISTINCT test, trail_id, test_key, title FROM sessions WHERE test IS NOT NULL ORDER BY test"
    rows = database.rows(sql)
    parts = spellings(wanted.lower())
    fitting = (
        [row for row in rows if row["test"] == wanted]
        or [row for row in rows if wanted in row.values()]
        or [row for row in rows if any(part in name.lower() for name in row.values() if name for part in parts)]
    )
    return [*dict.fromkeys(row["test"] for row in fitting)]


def one_session(database: Database, wanted: str) -> tuple[str, Database]:
    """The id that `wanted` is part of, and the tables of that session."""
    ids = sessions_named(database, wanted)
    if not ids and len(tests := tests_named(database, wanted)) == 1:
        sql = "SELECT session_id, failed FROM sessions ORDER BY failed DESC, started_at_ms DESC, session_id LIMIT 1"
        [latest] = database.of_tests(tests).rows(sql)
        raise UsageError(
            f"{wanted!r} names the test {tests[0]}, and not one of its runs. Give a session's id, such as that of "
            f"its latest {'failure' if latest['failed'] else 'run'}: {latest['session_id']}"
        )
    session_id = find_session(wanted, ids)
    return session_id, database.only([session_id])


def show_session(
    sessions: Sessions, session: str, filter: SessionFilter | None = None, *, everything: bool = False
) -> Timeline:
    """A run's steps, tool calls and model calls, with its failed requests, crashes, logged errors and problems.

    Args:
        session: Its id, or a part of it that no other id has.
        everything: Also give every other request and event.
    """
    with opened(sessions, filter) as whole:
        session_id, database = one_session(whole, session)
        notes = list(whole.notes)
        timeline = Timeline(
            **database.rows(_SESSION)[0],
            **database.rows("SELECT attempt, verdict FROM _attempts WHERE session_id = ?", [session_id])[0],
            entries=_entries(database, everything, notes),
            notes=notes,
            unreadable=whole.unreadable,
        )
        if timeline.outcome != "PASSED":
            [row] = database.rows(_CAPTURED)
            if missing := [lacking(kind, None) for kind in ("objectives", *FLAGS) if kind not in captured_in(row)]:
                advice = f" To capture more: {row['capture_advice']}." if row["capture_advice"] else ""
                notes.append(f"Not everything is known of this run: {'; '.join(missing)}.{advice}")
            if failure := read_failures(database).get(session_id):
                timeline.failing_step, timeline.cause = failure.step_number, failure.cause
                timeline.evidence, timeline.failure_group = failure.evidence, failure.failure_group
        return timeline


def _entries(database: Database, everything: bool, notes: list[str]) -> list[Entry]:
    tables = dict.fromkeys([*_FIRST, *(kind for kind in CAPTURES if kind not in _NOT_IN_TIMELINE), "problems"])
    selects = [
        f"SELECT *, {rank} AS rank FROM ({SUMMARIES[table].select(table)}) WHERE is_failure OR {table != 'device_log'}"
        for rank, table in enumerate(tables)
    ]
    rows = database.rows(f"{' UNION ALL '.join(selects)} ORDER BY at_ms NULLS LAST, rank, file, line")
    entries = [Entry(*list(row.values())[:-1]) for row in rows]
    if everything:
        return entries
    shown = [each for each in entries if each.failed or each.kind in ("step", "tool", "llm")]
    if hidden := len(entries) - len(shown):
        notes.append(f"Left out {plural(hidden, 'ordinary request')} and events. --all shows them.")
    earlier = {id(each) for each in [each for each in shown if each.kind == "device log"][:-_LOG_LINES]}
    if earlier:
        notes.append(f"Left out {plural(len(earlier), 'earlier error')} of the device log. --all shows them.")
    return [each for each in shown if id(each) not in earlier]

"""One run from start to end."""

from typing import NamedTuple

from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.session_ids import find_session
from trailsift.snapshot.filters import SessionFilter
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
        "concat(step, '. ', prompt, CASE WHEN status = 'unknown' THEN ' (no result)' END)",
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
    "device_log": _Reading("device log", "text", time_ms="NULL"),
    "trace": _Reading("span", "concat(category, ': ', name, ', ', duration_us // 1000, ' ms')"),
    "problems": _Reading("problem", "concat(problems.kind, ': ', message)", "true", "NULL"),
}
_SESSION = """
SELECT session_id AS session, coalesce(test_key, title) AS trail, device, build, app_version, outcome, failure_reason,
    started_at_ms, duration_ms
FROM sessions
"""


class Entry(Part):
    """A record in a line. `time_ms` is on the host's clock wherever that is known."""

    kind: str
    time_ms: int | None
    file: str
    line: int | None
    text: str
    failed: bool


class Timeline(Answer, kw_only=True):
    """A run and its `entries` in time order. Those with no time come last."""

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


def show_session(
    sessions: Sessions, session: str, filter: SessionFilter | None = None, *, everything: bool = False
) -> Timeline:
    """A run's steps, tool calls and model calls, with its failed requests, crashes and unreadable records.

    Args:
        session: Its id, or a part of it that no other id has.
        everything: Also give every other request and event.
    """
    with opened(sessions, filter) as whole:
        database = whole.only([find_session(session, whole.session_ids)])
        tables = ("objectives", "llm_calls", "tools", "network", "analytics", "events", "problems")
        selects = [
            f"SELECT *, {rank} AS rank FROM ({SUMMARIES[table].select(table)})" for rank, table in enumerate(tables)
        ]
        rows = database.rows(f"{' UNION ALL '.join(selects)} ORDER BY at_ms NULLS LAST, rank, file, line")
        entries = [Entry(*list(row.values())[:-1]) for row in rows]
        shown = [each for each in entries if everything or each.failed or each.kind in ("step", "tool", "llm")]
        notes = list(whole.notes)
        if hidden := len(entries) - len(shown):
            notes.append(f"Left out {plural(hidden, 'ordinary request')} and events. --all shows them.")
        return Timeline(**database.rows(_SESSION)[0], entries=shown, notes=notes, unreadable=whole.unreadable)

"""Apps that crashed or stopped responding."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from trailsift.snapshot import jsonio
from trailsift.snapshot.crashes import BANNER, CLUE, judged_sql
from trailsift.surveys import Batch, DeviceLogLine, Event, Finding, Label, Session, redact, survey
from trailsift.surveys.builtin.common import first_line, labels_by, member

_BANNER = re.compile(BANNER)
_CLUE = re.compile(CLUE)
_ANR = re.compile(r"\bANR in ([\w.]+)")
_COLUMNS = {
    "sessions": {"app_id": "VARCHAR", "started_at_ms": "BIGINT"},
    "events": {"file": "VARCHAR", "line": "BIGINT", "stream": "VARCHAR", "envelope": "VARCHAR"},
    "lines": {"file": "VARCHAR", "line": "BIGINT", "pid": "BIGINT"}
    | dict.fromkeys(("text", "tag", "message"), "VARCHAR"),
}


@dataclass(frozen=True)
class Crash:
    kind: str
    # The exception's class or the signal, if the log names one.
    cause: str | None


@survey(warning=True, requires_finished_session=True)
def crashes(session: Session) -> Iterator[Finding[Crash]]:
    """Crashes of the app, from the crash stream, or from the device log in sessions without one."""
    rows = list(session.stream("crash"))
    if not rows and not session.device_log.has(text=_BANNER):
        return
    lines = {(line.file, line.line): line for line in session.device_log.filter(text=_CLUE)}
    if last := session.device_log.find_last():
        lines[last.file, last.line] = last
    events = {(row.file, row.line): row for row in rows}
    for file, number, kind, cause in _the_apps(session, rows, lines.values()):
        crash = Crash(first_line(kind), cause)
        if row := events.get((file, number)):
            source = (str(member(row.data, "source", "path")), jsonio.whole(member(row.data, "source", "line")))
            yield Finding(_summary(crash), evidence=[row, *filter(None, [lines.get(source)])], data=crash)
        else:
            yield Finding(_summary(crash), evidence=[lines[file, number]], data=crash)


def _the_apps(
    session: Session, rows: list[Event], lines: Iterable[DeviceLogLine]
) -> list[tuple[str, int, str, str | None]]:
    """The rule is written in SQL, since a failure's cause is found by it too. It sees no secret."""
    import duckdb

    tables = {
        "sessions": [{"app_id": session.summary.app_id, "started_at_ms": session.summary.started_at_ms}],
        "events": [{"file": row.file, "line": row.line, "stream": "crash", "envelope": _envelope(row)} for row in rows],
        "lines": [
            {name: getattr(line, name) for name in _COLUMNS["lines"]} | {"message": redact(line.message)}
            for line in lines
        ],
    }
    named = ", ".join(
        f"{name} AS (SELECT '' AS session_id, unnest(from_json(${name}, '{jsonio.dumps([columns])}'), max_depth := 2))"
        for name, columns in _COLUMNS.items()
    )
    judged = judged_sql("sessions", "events", "lines", "lines")
    with duckdb.connect(config={"threads": 1}) as connection:
        sql = f"WITH {named} SELECT file, line, kind, cause FROM ({judged}) ORDER BY file, line"
        return connection.execute(sql, {name: jsonio.dumps(table) for name, table in tables.items()}).fetchall()


def _envelope(row: Event) -> str:
    told = {key: redact(str(member(row.data, key) or "")) for key in ("kind", "summary", "detail")}
    return jsonio.dumps({**told, "source": member(row.data, "source")})


def _summary(crash: Crash) -> str:
    return f"The app crashed: {crash.cause or crash.kind.replace('_', ' ')}"


@crashes.label
def by_cause(batch: Batch[Crash]) -> Iterator[Label]:
    return labels_by(batch, "crash", lambda crash: crash.cause or crash.kind)


@dataclass(frozen=True)
class Anr:
    process: str


@survey(platforms=["android"], warning=True, requires_finished_session=True)
def anrs(session: Session) -> Iterator[Finding[Anr]]:
    """Times that Android found the app not responding."""
    for line in session.device_log.filter(text=_ANR):
        if (found := _ANR.search(line.text)) and session.summary.app_id in (None, found[1]):
            yield Finding(f"{found[1]} stopped responding", evidence=[line], data=Anr(found[1]))

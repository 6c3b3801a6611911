"""The record that a piece of evidence cites, with its neighbours."""

import glob
import re

from msgspec import field

from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.insights.timeline import NOT_ANALYTICS, SUMMARIES, Entry, one_session
from trailsift.engine.sql import Database
from trailsift.engine.sql.tables import FLAG_ENDING, TABLES
from trailsift.snapshot import jsonio
from trailsift.snapshot.captures import CAPTURES
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.schema import CI_FILES
from trailsift.snapshot.sqltext import identifier, literal
from trailsift.snapshot.text import place_of

_PLACE = re.compile(r"(.+):(\d{1,18})", re.DOTALL)
_LINE_TABLES = (*(kind for kind in CAPTURES if kind != "trailblaze_logs"), "problems")
_LOG_TABLES = ("trailblaze_logs", "tools", "objectives", "llm_calls", "screen_text", "problems")
# Given with every record, or only another way of writing the rest.
_NOT_FIELDS = ("session_id", "file", "line", "host_time_ms", "log", "raw")


class CitedRecord(Part):
    """A row of `table`. `dropped` names the columns whose values the store does not have."""

    table: str
    fields: JsonObject
    dropped: list[str] = field(default_factory=list)


class Excerpt(Answer, kw_only=True):
    """What a session holds at one place.

    Attributes:
        line: Where the record starts, which for a response is the line of its request.
        records: One log file can be a row of several tables, such as `trailblaze_logs` and `tools`.
        neighbours: The cited record among those around it in its file, or for a log among the logs.
    """

    session: str
    file: str
    line: int | None
    records: list[CitedRecord]
    neighbours: list[Entry]


def show_record(
    sessions: Sessions, session: str, place: str, filter: SessionFilter | None = None, *, context: int = 3
) -> Excerpt:
    """The record at `place`, written `FILE` or `FILE:LINE`, with `context` records on either side."""
    if context < 0:
        raise UsageError("The context is a number of records, and cannot be negative.")
    found = _PLACE.fullmatch(place)
    file, line = (found[1], int(found[2])) if found else (place, None)
    with opened(sessions, filter, keep=["bodies", f"files:{glob.escape(file)}"]) as whole:
        session_id, database = one_session(whole, session)
        if database.rows(f"SELECT 1 FROM trailblaze_logs WHERE file = {literal(file)}"):
            line = None
            records, neighbours = _records(database, _LOG_TABLES, file, None), _logs_around(database, file, context)
        else:
            file, line = _start_of_exchange(database, file, line)
            records = _result_records(database, file, line) + _records(database, _LINE_TABLES, file, line)
            records += _ci_records(database, file)
            neighbours = _lines_around(database, file, line, context)
            if not records:
                records, neighbours = _kept_text(database, file, line, context, neighbours)
        if not records:
            raise _nothing_at(session_id, file, line, neighbours)
    return Excerpt(
        session=session_id,
        file=file,
        line=line,
        records=records,
        neighbours=neighbours,
        notes=whole.notes,
        unreadable=whole.unreadable,
    )


def _start_of_exchange(database: Database, file: str, line: int | None) -> tuple[str, int | None]:
    sql = """SELECT file, line FROM network
        WHERE (coalesce(response_file, file) = $file AND response_line = $line) OR list_contains(body_files, $file)"""
    rows = database.rows(sql, {"file": file, "line": line})
    return (rows[0]["file"], rows[0]["line"]) if rows else (file, line)


def _records(database: Database, tables: tuple[str, ...], file: str, line: int | None) -> list[CitedRecord]:
    here = f"file = {literal(file)} AND line IS NOT DISTINCT FROM {'NULL' if line is None else line}"
    records = []
    for name in tables:
        columns = [column for column in TABLES[name].columns if column.shown and column.name not in _NOT_FIELDS]
        light, heavy = ([each for each in columns if bool(each.part) == wanted] for wanted in (False, True))
        source = f"FROM {name} WHERE {here}" + (f" AND {NOT_ANALYTICS}" if name == "events" else "")
        selected = [*(identifier(each.name) for each in light), *(each.name + FLAG_ENDING for each in heavy)]
        rows = database.rows(f"SELECT {', '.join(selected)} {source}")
        if name == "screen_text" and rows:
            fields = {"capture_id": rows[0]["capture_id"], "strings": [row["text"] for row in rows]}
            records.append(CitedRecord(name, fields))
            continue
        for row in rows:
            dropped = [each.name for each in heavy if row[each.name + FLAG_ENDING]]
            # A view tree or a prompt would bury the rest. SQL reads them where they are kept.
            for body in (each.name for each in heavy if each.part == "bodies" and each.name not in dropped):
                row |= database.rows(f"SELECT {body} {source} AND NOT {body}{FLAG_ENDING}")[0]
            fields = {
                each.name: jsonio.loads(value) if each.type == "JSON" else value
                for each in columns
                if (value := row.get(each.name)) is not None
            }
            records.append(CitedRecord(name, fields, dropped))
    return records


def _result_records(database: Database, file: str, line: int | None) -> list[CitedRecord]:
    sql = """SELECT test, outcome, failure_reason, stack_trace, duration_ms FROM sessions
        WHERE result_file = $file AND result_line IS NOT DISTINCT FROM $line"""
    rows = database.rows(sql, {"file": file, "line": line})
    return [CitedRecord("sessions", {name: value for name, value in row.items() if value is not None}) for row in rows]


def _ci_records(database: Database, file: str) -> list[CitedRecord]:
    column = CI_FILES.get(file.lower())
    rows = database.rows(f"SELECT {column} AS value FROM sessions WHERE value IS NOT NULL") if column else []
    return [CitedRecord("sessions", {str(column): jsonio.loads(row["value"])}) for row in rows]


def _entries(database: Database, sql: str) -> list[Entry]:
    return [Entry(*row.values()) for row in database.rows(sql)]


def _logs_around(database: Database, file: str, context: int) -> list[Entry]:
    near = f'abs("index" - (SELECT min("index") FROM trailblaze_logs WHERE file = {literal(file)})) <= {context}'
    logs = _entries(database, SUMMARIES["trailblaze_logs"].select("trailblaze_logs", near) + ' ORDER BY "index"')
    fuller = " UNION ALL ".join(SUMMARIES[table].select(table) for table in ("tools", "objectives", "llm_calls"))
    by_file = {entry.file: entry for entry in _entries(database, fuller)}
    for log in logs:
        if entry := by_file.get(log.file):
            log.kind, log.text, log.failed = entry.kind, entry.text, entry.failed
    return logs


def _lines_around(database: Database, file: str, line: int | None, context: int) -> list[Entry]:
    here = f"file = {literal(file)} AND line IS NOT NULL"
    selects = " UNION ALL ".join(SUMMARIES[table].select(table, here) for table in _LINE_TABLES)
    # An error and its indented stack frames can share one line of a trace, and the error stands for them.
    sql = f"""
        WITH lines AS MATERIALIZED (
            SELECT DISTINCT ON (line) * FROM ({selects}) ORDER BY line, kind DESC, summary LIKE ' %', summary
        )
        (FROM lines WHERE line < {line or 0} ORDER BY line DESC LIMIT {context})
        UNION ALL (FROM lines WHERE line = {line or 0})
        UNION ALL (FROM lines WHERE line > {line or 0} ORDER BY line LIMIT {context if line is not None else 1})
        ORDER BY line"""
    return _entries(database, sql)


def _kept_text(
    database: Database, file: str, line: int | None, context: int, neighbours: list[Entry]
) -> tuple[list[CitedRecord], list[Entry]]:
    """A survey may cite any file of a session. A store has those that `pack --keep files` kept."""
    sql = "SELECT text FROM session_files WHERE file = $file AND NOT text_dropped"
    texts = [row["text"] for row in database.rows(sql, {"file": file}) if row["text"] is not None]
    if not texts:
        return [], neighbours
    if line is None:
        return [CitedRecord("session_files", {"text": texts[0]})], []
    lines = enumerate(texts[0].replace("\r\n", "\n").split("\n"), 1)
    near = [Entry("line", None, file, number, text, False) for number, text in lines if abs(number - line) <= context]
    return [CitedRecord("session_files", {"text": each.text}) for each in near if each.line == line], near


def _nothing_at(session_id: str, file: str, line: int | None, neighbours: list[Entry]) -> UsageError:
    if neighbours:
        nearest = min(neighbours, key=lambda entry: abs((entry.line or 0) - (line or 0)))
        problem = f"has no record at {place_of(file, line)}" if line is not None else f"has many records in {file}"
        return UsageError(f"Session {session_id} {problem}. Try {place_of(file, nearest.line)}.")
    return UsageError(
        f"Session {session_id} has no record from {file}. Check the name. If it is a file that trailsift does not "
        "read into a table, look in the session's directory, or pack with --keep files."
    )

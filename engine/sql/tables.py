"""The tables that SQL shows: the store's own, those that unfold its survey results, and those of its history."""

from trailsift.engine.history import tables as history
from trailsift.snapshot import schema
from trailsift.snapshot.schema import Column, Table
from trailsift.snapshot.store.results import RESULTS

FLAG_ENDING = "_dropped"
_RESULT = (Column("session_id", "VARCHAR", "The session's id."), Column("survey", "VARCHAR", "The survey's name."))

SURVEYED = Table(
    "surveyed",
    "Each survey whose result for a session is stored. A session with no row here was not asked.",
    (
        *_RESULT,
        Column("version", "VARCHAR", "The version of the survey's code.", sql="entry ->> 'version'"),
        Column("written_at_ms", "BIGINT", "When the result was stored, in epoch milliseconds."),
        Column("skipped", "BOOLEAN", "Whether the survey did not apply.", sql="coalesce(entry ->> 'skipped', 'false')"),
        Column("errors", "JSON", "What the survey raised. NULL if nothing.", sql="nullif(entry -> 'errors', '[]')"),
        Column(
            "inconclusive",
            "JSON",
            "Why finding nothing may prove nothing. NULL if the data was complete.",
            sql="nullif(entry -> 'inconclusive', '[]')",
        ),
    ),
    view_of=RESULTS.name,
)
FINDINGS = Table(
    "findings",
    "Findings stored by `trailsift survey --write`.",
    (
        *_RESULT,
        Column("finding_index", "BIGINT", "Its position among the survey's findings for the session, from 0."),
        Column("summary", "VARCHAR", "What was seen.", sql="finding ->> 'summary'"),
        Column("data", "JSON", "The finding's data.", sql="finding -> 'data'"),
        Column("file", "VARCHAR", "The file of its first evidence.", sql="finding ->> '$.evidence[0].file'"),
        Column("line", "BIGINT", "The line of its first evidence.", sql="finding ->> '$.evidence[0].line'"),
        Column("time_ms", "BIGINT", "The time of its first evidence.", sql="finding ->> '$.evidence[0].timeMs'"),
    ),
    view_of=RESULTS.name,
)
EVIDENCE = Table(
    "evidence",
    "The records that stored findings cite. Join to a record table on `session_id`, `file` and `line`.",
    (
        *_RESULT,
        Column("finding_index", "BIGINT", "The `finding_index` of its row in `findings`."),
        Column("evidence_index", "BIGINT", "Its position in the finding, from 0."),
        Column("kind", "VARCHAR", "The kind of record.", sql="item ->> 'kind'"),
        Column("summary", "VARCHAR", "The record in a line.", sql="item ->> 'summary'"),
        Column("file", "VARCHAR", "The file that holds the record.", sql="item ->> 'file'"),
        Column("line", "BIGINT", "Its line. NULL for a whole file.", sql="item ->> 'line'"),
        Column("time_ms", "BIGINT", "When it happened, in epoch milliseconds.", sql="item ->> 'timeMs'"),
        Column("detail", "JSON", "The record's main fields.", sql="item -> 'detail'"),
    ),
    view_of=RESULTS.name,
)
LABELS = Table(
    "labels",
    "Stored labels, with a row for each session that a label covers.",
    (
        *_RESULT,
        Column("name", "VARCHAR", "The label's name.", sql="item ->> 'name'"),
        Column("type", "VARCHAR", "Its type.", sql="item ->> 'type'"),
        Column("reasoning", "VARCHAR", "Why it was given.", sql="item ->> 'reasoning'"),
        Column("data", "JSON", "The label's data.", sql="item -> 'data'"),
        Column("findings", "JSON", "The session's findings that back it.", sql="item -> 'findings'"),
    ),
    view_of=RESULTS.name,
)
# For trailsift's own queries, which must tell "did not happen" from "was not captured".
CAPTURES = Table(
    "_captures",
    "What each session captured, and what it is known to have lost.",
    tuple(
        column._replace(shown=True)
        for column in schema.SESSIONS.columns
        if column.name in ("session_id", "captured", "capture_advice", "captured_streams", "gaps")
    ),
    view_of=schema.SESSIONS.name,
)

SESSIONS = schema.SESSIONS._replace(columns=(*schema.SESSIONS.columns, history.TEST, history.ATTEMPT))
COMPUTED = (*history.PUBLIC, *history.INTERNAL)
INTERNAL = (CAPTURES, *history.INTERNAL)
TABLES = {
    **schema.TABLES,
    **{table.name: table for table in (SESSIONS, *history.PUBLIC, SURVEYED, FINDINGS, EVIDENCE, LABELS)},
}
# Columns that may take a join, or long to plan, and so are made only for a query that reads them.
_SLOW = {
    "sessions": ("test", "test_file", "attempt"),
    "verdicts": ("failure_group",),
    "failures": ("cause",),
    "objectives": ("step_number",),
}


def sources_of(table: Table, column: Column) -> list[Column]:
    """The heavy columns that a column is read from: itself, none, or for a whole log one per heavy key."""
    if table is schema.TRAILBLAZE_LOGS and column.name == "log":
        return [each for each in table.columns if each.part]
    return [column] if column.part else []


def heavy_columns(table: Table) -> list[Column]:
    return [column for column in table.columns if sources_of(table, column)]


def costly_columns(table: Table) -> frozenset[str]:
    """The columns that a view defines only for a query that may read them: heavy ones, and others that are slow."""
    parsed = ("time_ms", "level", "tag", "pid", "message") if table is schema.DEVICE_LOG else ()
    return frozenset({*parsed, *_SLOW.get(table.name, ()), *(column.name for column in heavy_columns(table))})


def columns_of(table: Table) -> list[Column]:
    """The columns that a query sees. Each heavy one has a flag."""
    flags = [
        Column(column.name + FLAG_ENDING, "BOOLEAN", f"Whether reading `{column.name}` refuses on this row.")
        for column in heavy_columns(table)
    ]
    return [*(column for column in table.columns if column.shown), *flags]

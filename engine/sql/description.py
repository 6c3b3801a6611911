"""What a store holds, and what its tables and columns mean, for people and as JSON."""

from collections import Counter
from html import escape

import msgspec

from trailsift.engine.sql.database import Database
from trailsift.engine.sql.macros import MACROS
from trailsift.engine.sql.tables import COMPUTED, FLAG_ENDING, TABLES, columns_of, heavy_columns
from trailsift.engine.sql.views import guarded_columns
from trailsift.snapshot import text
from trailsift.snapshot.keep import LISTS_FILES_SQL
from trailsift.snapshot.schema import PARTS, Table
from trailsift.snapshot.upkeep.redacting import outdated_sessions

_KEPT = "SELECT part, count(*) AS sessions FROM (SELECT unnest(kept) AS part FROM sessions) GROUP BY ALL ORDER BY ALL"


class _Published(msgspec.Struct, rename="camel"):
    pass


class TableInfo(_Published):
    name: str
    rows: int
    # The size of the files that hold these sessions' rows. None for a table with no files of its own.
    bytes: int | None
    # Cells that refuse to be read, by column.
    dropped: dict[str, int]


class StoreInfo(_Published, kw_only=True):
    schema_version: int = 1
    location: str
    sessions: int
    trails: int
    builds: int
    first_started_at_ms: int | None
    last_started_at_ms: int | None
    # Each of these counts sessions.
    outcomes: dict[str, int]
    platforms: dict[str, int]
    kept: dict[str, int]
    redacted: int
    redacted_by_older_rules: int
    shards: int
    bytes: int
    tables: list[TableInfo]


class Meaning(_Published):
    name: str
    type: str
    meaning: str


class TableSchema(_Published):
    name: str
    meaning: str
    columns: list[Meaning]


class MacroSchema(_Published):
    signature: str
    meaning: str


class Schema(_Published, kw_only=True):
    schema_version: int = 1
    tables: list[TableSchema]
    macros: list[MacroSchema]


def describe(database: Database, location: str) -> StoreInfo:
    contents = database.contents
    [totals] = database.rows(
        "SELECT count(*) AS sessions, count(DISTINCT test) AS trails, "
        "count(DISTINCT build) AS builds, min(started_at_ms) AS first_started_at_ms, "
        "max(started_at_ms) AS last_started_at_ms, count(*) FILTER (redacted) AS redacted FROM sessions"
    )
    sizes = Counter(results=sum(entry.file.bytes for _, entry in contents.results))
    for shard in contents.shards:
        sizes.update({name.partition("/")[0]: file.bytes for name, file in shard.entry.all_files.items()})
    return StoreInfo(
        location=location,
        outcomes=_session_counts(database, "outcome"),
        platforms=_session_counts(database, "platform"),
        kept={row["part"]: row["sessions"] for row in database.rows(_KEPT)},
        redacted_by_older_rules=outdated_sessions(contents.shards),
        shards=len(contents.shards),
        bytes=sizes.total(),
        tables=[
            _table_info(database, table, sizes.get(table.name)) for table in TABLES.values() if table not in COMPUTED
        ],
        **totals,
    )


def _session_counts(database: Database, column: str) -> dict[str, int]:
    sql = f"SELECT coalesce({column}, 'unknown') AS name, count(*) AS n FROM sessions GROUP BY 1 ORDER BY 2 DESC, 1"
    return {row["name"]: row["n"] for row in database.rows(sql)}


def _table_info(database: Database, table: Table, size: int | None) -> TableInfo:
    if table.name == "session_files":
        listed = database.rows(f"SELECT session_id FROM sessions WHERE {LISTS_FILES_SQL}")
        database = database.only([row["session_id"] for row in listed])
    guarded = [column.name for column in guarded_columns(table, database.contents) if column.part]
    counts = ["count(*)", *(f"count(*) FILTER ({name}{FLAG_ENDING})" for name in guarded)]
    [row] = database.rows(f"SELECT [{', '.join(counts)}] AS counts FROM {table.name}")
    rows, *dropped = row["counts"]
    return TableInfo(table.name, rows, size, {name: n for name, n in zip(guarded, dropped, strict=True) if n})


def facts(info: StoreInfo) -> list[tuple[str, str]]:
    """The store in a few lines, each with its heading."""

    def counts(by_name: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name.lower()}" for name, count in by_name.items()) or "none"

    def share(count: int) -> str:
        return "all sessions" if count == info.sessions else f"{count:,} of {text.plural(info.sessions, 'session')}"

    kept = ", ".join(f"{part} ({share(count)})" for part, count in info.kept.items())
    older = f", {info.redacted_by_older_rules:,} by older rules (see `compact --redact`)" * bool(
        info.redacted_by_older_rules
    )
    return [
        ("Store", info.location),
        (
            "Sessions",
            f"{info.sessions:,}, of {text.plural(info.trails, 'test')} in {text.plural(info.builds, 'build')}",
        ),
        ("Started", f"{text.utc_minute(info.first_started_at_ms)} to {text.utc_minute(info.last_started_at_ms)} UTC"),
        ("Outcomes", counts(info.outcomes)),
        ("Platforms", counts(info.platforms)),
        ("Size", f"{text.size(info.bytes)} in {text.plural(info.shards, 'shard')}"),
        ("Kept", kept or f"none of {', '.join(PARTS)}"),
        ("Redacted", share(info.redacted) + older if info.redacted else "no sessions"),
    ]


TABLE_HEADERS = ("Table", "Rows", "Size", "Dropped cells")


def table_rows(info: StoreInfo) -> list[tuple[str, str, str, str]]:
    return [
        (
            table.name,
            f"{table.rows:,}",
            text.size(table.bytes) if table.bytes else "",
            ", ".join(f"{name} {count:,}" for name, count in table.dropped.items()),
        )
        for table in info.tables
    ]


def as_html(info: StoreInfo) -> str:
    def row(cells: tuple[str, ...], tag: str = "td") -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    tables = row(TABLE_HEADERS, "th") + "".join(map(row, table_rows(info)))
    return f"<table>{''.join(map(row, facts(info)))}</table><table>{tables}</table>"


def as_markdown(info: StoreInfo) -> str:
    lines = [f"- **{name}:** {text.markdown(fact)}" for name, fact in facts(info)]
    return "\n".join([*lines, "", *text.markdown_table(TABLE_HEADERS, table_rows(info), right=("Rows", "Size"))])


def schema() -> Schema:
    return Schema(
        tables=[TableSchema(table.name, table.meaning, _meanings(table)) for table in TABLES.values()],
        macros=[MacroSchema(macro.signature, macro.meaning) for macro in MACROS],
    )


def _meanings(table: Table) -> list[Meaning]:
    notes = {column.name: f" Needs `--keep {column.part}`." for column in heavy_columns(table) if column.part}
    return [Meaning(each.name, each.type, each.meaning + notes.get(each.name, "")) for each in columns_of(table)]


def schema_page() -> str:
    """The text of docs/schema.md."""
    described = schema()
    lines = [
        "# Tables and columns",
        "",
        "<!-- Generated by `trailsift info --schema --format markdown`. -->",
        "",
        "Names are the same in [SQL](sql.md) and Polars. `trailsift info --schema` prints this page.",
        "",
        " · ".join(f"[{table.name}](#{table.name})" for table in described.tables) + " · [Macros](#macros)",
    ]
    for table in described.tables:
        columns = [(f"`{column.name}`", f"`{column.type}`", column.meaning) for column in table.columns]
        lines += ["", f"## {table.name}", "", table.meaning, ""]
        lines += text.markdown_table(("Column", "Type", "Meaning"), columns)
    macros = [(f"`{macro.signature}`", macro.meaning) for macro in described.macros]
    return "\n".join([*lines, "", "## Macros", "", *text.markdown_table(("Macro", "Meaning"), macros)])


def schema_text(table_name: str | None = None) -> str:
    """Every table and macro, or one table, as aligned text."""
    described, blocks = schema(), []
    for table in described.tables:
        if table_name in (None, table.name):
            width = max(len(column.name) for column in table.columns)
            columns = [f"  {each.name:<{width}}  {each.type:<9}  {each.meaning}" for each in table.columns]
            blocks.append([f"{table.name}: {table.meaning}", *columns])
    if table_name is None:
        blocks.append(["Macros", *(f"  {macro.signature:<24}{macro.meaning}" for macro in described.macros)])
    return "\n\n".join(map("\n".join, blocks)).replace("`", "")

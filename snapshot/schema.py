"""Every table and column, declared once. Parquet files, SQL views and the schema page all come from here."""

from typing import Literal, NamedTuple

from trailsift.snapshot import graphql, log_lines, log_times, stamps

Part = Literal["trees", "bodies", "llm", "screenshots", "files"]
PARTS: tuple[Part, ...] = ("trees", "bodies", "llm", "screenshots", "files")
Encoding = Literal["dictionary", "delta", "plain", "prefix"]

# A heavy value is stored as `<column>_ref`: NULL if the session never had it, else this or its row in the part's file.
DROPPED = -1
# Where an event's analytics properties were cut out of its payload. Compact JSON never holds a raw tab.
PROPERTIES_HOLE = "{\t}"
# The files that a column of `sessions` holds whole.
CI_FILES = {"session_result.json": "ci_result", "host_ci_context.json": "ci_context"}

HEAVY_LOG_KEYS: dict[str, tuple[str, Part]] = {
    "viewHierarchy": ("view_hierarchy", "trees"),
    "viewHierarchyFiltered": ("view_hierarchy_filtered", "trees"),
    "trailblazeNodeTree": ("trailblaze_node_tree", "trees"),
    "driverMigrationTreeNode": ("driver_migration_tree_node", "trees"),
    "viewHierarchyText": ("view_hierarchy_text", "trees"),
    "llmMessages": ("llm_messages", "llm"),
    "llmResponse": ("llm_response", "llm"),
    "toolOptions": ("tool_options", "llm"),
}


class Column(NamedTuple):
    name: str
    type: str
    meaning: str
    encoding: Encoding = "dictionary"
    # How a column that is not stored is computed. For a heavy column, its value on rows that hold it inline.
    sql: str | None = None
    # Which part must be kept for a heavy column to be readable.
    part: Part | None = None
    # A heavy column that shares another's payloads.
    ref: str | None = None
    shown: bool = True
    # Which redaction rules apply. JSON columns always get those for JSON.
    redact: Literal["text", "url", "query", "json", "lines"] | None = None
    # The store format that added it. In an older shard it is NULL.
    since: int = 1
    # What SQL shows in place of NULL.
    fallback: str | None = None

    @property
    def ref_name(self) -> str:
        return self.ref or f"{self.name}_ref"


class Table(NamedTuple):
    name: str
    meaning: str
    columns: tuple[Column, ...]
    # A view shows the rows of another table that pass a condition.
    view_of: str | None = None
    condition: str | None = None

    @property
    def stored_in(self) -> str:
        return self.view_of or self.name

    @property
    def stored(self) -> list[Column]:
        """The columns of the table's Parquet files."""
        return [
            Column(column.ref_name, "INTEGER", column.meaning, "delta", part=column.part) if column.part else column
            for column in self.columns
            if (column.part and not column.ref) or not (column.sql or column.part)
        ]


def _text(name: str, meaning: str, encoding: Encoding = "dictionary") -> Column:
    return Column(name, "VARCHAR", meaning, encoding, redact="text")


def _name(name: str, meaning: str, encoding: Encoding = "dictionary") -> Column:
    return Column(name, "VARCHAR", meaning, encoding)


def _rising(name: str, meaning: str) -> Column:
    return Column(name, "BIGINT", meaning, "delta")


def _number(name: str, meaning: str) -> Column:
    return Column(name, "BIGINT", meaning)


def _flag(name: str, meaning: str) -> Column:
    return Column(name, "BOOLEAN", meaning, "plain")


def _line_field(name: str, type: str, meaning: str) -> Column:
    return Column(name, type, meaning, sql=log_lines.column_sql(name))


def _added(column: Column, *, shown: bool = True, fallback: str | None = None) -> Column:
    return column._replace(since=2, shown=shown, fallback=fallback)


_SESSION_ID = _name("session_id", "The session's id.")
_FILE = _name("file", "The file that holds the record, relative to the session.")
_LINE = _rising("line", "Its physical line, from 1. NULL for a whole file; the 0-based position for a span.")
_RECORD = (
    _SESSION_ID,
    _FILE,
    _LINE,
    _rising("time_ms", "When it happened, in epoch milliseconds."),
    _name("clock", "`device` if `time_ms` is on the device's clock, else NULL."),
    Column("clock_shift_ms", "BIGINT", "What to add to a device time to get host time, if known.", shown=False),
    Column(
        "host_time_ms",
        "BIGINT",
        "`time_ms` on the host's clock. NULL if it is a device time that cannot be converted.",
        sql="CASE WHEN clock IS NULL THEN time_ms ELSE time_ms + clock_shift_ms END",
    ),
)
_STREAM = _name("stream", "The event stream's name.")
_PAYLOAD_SQL = f"replace(envelope, '{PROPERTIES_HOLE}', coalesce(properties, ''))"
_ANALYTICS_FIELDS = (
    _text("name", "The analytics event's name."),
    _text("source", "The analytics source."),
    Column("properties", "JSON", "The event's properties, always an object.", "prefix"),
)

SESSIONS = Table(
    "sessions",
    "One row per session, which is one attempt of one test.",
    (
        _SESSION_ID._replace(encoding="prefix"),
        _text("title", "The test's title."),
        _name("trail_id", "The trail's id."),
        _name("test_key", "The key that CI knows the test by, else the trail's id."),
        _name("target", "The target app named by the trail."),
        _name("platform", "`android`, `ios`, `web` or `desktop`."),
        _name("device", "The device classifiers joined by `-`, else CI's classifier, else the platform."),
        Column("device_classifiers", "VARCHAR[]", "The device's classifiers, broad to narrow."),
        _name("driver", "The driver type. For JUnit XML, the runner that wrote it."),
        _name("app_id", "The app's package or bundle id."),
        _name("app_version", "The app's version name."),
        _name("outcome", "`PASSED`, `FAILED`, `CANCELLED`, `TIMEOUT`, `UNKNOWN`, or another verdict from CI."),
        _flag("failed", "Whether the outcome is `FAILED`, `TIMEOUT`, `MAX_CALLS_REACHED` or `ERROR`."),
        _text("failure_reason", "Why the run failed."),
        _flag("self_healed", "Whether a recording failed and the LLM took over."),
        _rising("started_at_ms", "When the run started, in epoch milliseconds."),
        _rising("ended_at_ms", "When it ended. NULL if it never did."),
        _number("duration_ms", "How long it took."),
        _name("build", "The `build` tag, else the CI build number, else the CI job id, else the UTC day."),
        Column("tags", "JSON", "Tags given to `pack`, and `commit`, `branch` and `ci_build_number` from CI."),
        Column("metadata", "JSON", "The test's metadata, overlaid with CI's. Values are strings."),
        _name("ci_job_id", "The CI job."),
        _name("ci_agent_name", "The CI machine."),
        _name("ci_zip_filename", "The name of the zip that CI uploaded."),
        Column("ci_result", "JSON", "The whole of `session_result.json`.", "plain"),
        Column("ci_context", "JSON", "The whole of `host_ci_context.json`."),
        Column("event_streams", "VARCHAR[]", "Captured streams that have rows, in order of their first event."),
        _flag("has_network_capture", "Whether network traffic was captured."),
        _flag("has_device_log", "Whether a device log was captured."),
        _flag("has_screen_text", "Whether any screen's text is known."),
        Column("captured_streams", "VARCHAR[]", "Captured streams, empty ones too.", shown=False),
        Column("gaps", "VARCHAR", "What is known to be missing, as JSON.", shown=False, redact="json"),
        Column("kept", "VARCHAR[]", "The heavy parts that the store keeps for this session."),
        _flag("redacted", "Whether its secrets were redacted."),
        _name("fingerprint", "A hash of the session's content."),
        _added(_name("format", "What wrote it: `trailblaze`, `playwright` or `junit`."), fallback="'trailblaze'"),
        _added(_name("branch", "The `branch` tag."), fallback="CASE WHEN format IS NULL THEN tags ->> 'branch' END"),
        Column("started_at", "TIMESTAMP", "When the run started, in UTC.", sql="try(make_timestamp_ms(started_at_ms))"),
        _added(_name("test_file", "The file that holds the test.")),
        _added(_text("stack_trace", "The failure's stack trace, where the format gives one apart.", "plain")),
        _added(_name("result_file", "The file that states the result, where one file holds many.")),
        _added(_rising("result_line", "The line of its failure in that file, else of its result.")),
        _added(_name("test_method", "The class and method that ran it."), shown=False),
        _added(_number("stated_attempt", "Which attempt its runner says it is, from 1."), shown=False),
        _added(_name("retry_of", "The session that its runner says it retries.", "prefix"), shown=False),
        _added(Column("captured", "VARCHAR[]", "The kinds of capture that ran."), shown=False),
        _added(_name("capture_advice", "Why captures are missing, and what would record them."), shown=False),
        _added(_number("detail", "Of two copies of a run, the one with more counts."), shown=False),
    ),
)

TRAILBLAZE_LOGS = Table(
    "trailblaze_logs",
    "The runner's own logs, one per file.",
    (
        *_RECORD,
        _rising("index", "The log's position in the session, from 0."),
        _name("type", "The short class name, such as `TrailblazeToolLog`."),
        _number("duration_ms", "The log's `durationMs`."),
        _name("trace_id", "Groups the logs of one dispatch.", "plain"),
        Column("fields", "JSON", "The log without its heavy keys. Always readable.", "plain"),
        *(Column(column, "JSON", f"The log's `{key}`.", part=part) for key, (column, part) in HEAVY_LOG_KEYS.items()),
        # The views put this together from `fields` and the heavy columns.
        Column("log", "JSON", "The whole log. Refuses on rows that lost a heavy key.", sql="fields"),
    ),
)

TOOLS = Table(
    "tools",
    "Tool calls. A tool and the tools it calls each have a row.",
    (
        *_RECORD,
        _name("name", "The tool's name."),
        Column("args", "JSON", "Its arguments."),
        _flag("successful", "Whether it succeeded."),
        _number("duration_ms", "How long it took."),
        _text("error", "The failure's message."),
        _name("device_name", "The device it ran on, in a multi-device run."),
        _rising("log_index", "The `index` of its row in `trailblaze_logs`."),
    ),
)

OBJECTIVES = Table(
    "objectives",
    "The test's steps: start and completion logs, paired.",
    (
        *_RECORD,
        _number("step", "The row's position, from 1. Each try at a step has its own."),
        _text("prompt", "The step's text."),
        _name("status", "`complete`, `failed`, or `unknown` if it never ended."),
        _name("phase", "`deviceSetup`, `trailhead` or `teardown` for a step flagged so, else NULL."),
        Column("recorded_tools", "VARCHAR[]", "The tools that its recording replays."),
        _rising("start_ms", "When it started."),
        _rising("end_ms", "When it ended."),
        _text("explanation", "The LLM's account of the result."),
        _name("start_log", "The file of its start log."),
        Column(
            "step_number",
            "BIGINT",
            "The number that pages and findings show. A step that failed and was begun again at once keeps it.",
            sql="step_number",
        ),
    ),
)

NETWORK = Table(
    "network",
    "HTTP exchanges, each a request joined to its response.",
    (
        *_RECORD,
        _name("id", "The capture's id for the exchange.", "plain"),
        _name("method", "The method, in upper case."),
        Column("url", "VARCHAR", "The whole URL.", redact="url"),
        _name("host", "The host in lower case, with its port unless that is the default."),
        _text("path", "The path, without the query."),
        Column("query", "VARCHAR", "The query string, without the `?`.", redact="query"),
        Column(
            "operation",
            "VARCHAR",
            "The GraphQL operation that the query string or a short request body names. Otherwise NULL.",
            sql=graphql.operation_sql('"query"', "request_text"),
        ),
        _number("status", "The status code. NULL if no response arrived."),
        Column("ok", "BOOLEAN", "Whether the status is 200 to 399.", sql="coalesce(status BETWEEN 200 AND 399, false)"),
        Column("aborted", "BOOLEAN", "Whether a transport failure was recorded.", "plain", shown=False),
        Column("failed", "BOOLEAN", "Whether transport failed or no response came.", sql="aborted OR status IS NULL"),
        Column("start_ms", "BIGINT", "When the request started, or 0.", sql="coalesce(time_ms, 0)"),
        _rising("end_ms", "When the response or failure was recorded."),
        _number("duration_ms", "How long the response took."),
        _name("source", "What captured it: `ANDROID`, `IOS`, `PLAYWRIGHT_WEB` or `IN_APP`."),
        _name("device_name", "The device, in a multi-device run."),
        _name("trail_phase", "The run phase that the capture gave it."),
        Column("request_headers", "JSON", "The request's headers."),
        Column("response_headers", "JSON", "The response's headers."),
        Column("request_text", "VARCHAR", "A short request body.", "plain", shown=False, redact="text"),
        Column("request_body", "VARCHAR", "The request's body. Heavy only if long.", sql="request_text", part="bodies"),
        Column("response_body", "VARCHAR", "The response's body.", part="bodies"),
        _rising("response_line", "The line of the response."),
        _name("response_file", "The file of the response, if an in-app stream supplied it."),
        Column("body_files", "VARCHAR[]", "Files that hold its bodies."),
    ),
)

EVENTS = Table(
    "events",
    "Rows of every stream under `events/`, in time order.",
    (
        *_RECORD,
        _STREAM,
        Column("envelope", "VARCHAR", "The payload, less any analytics properties.", shown=False, redact="json"),
        *(column._replace(shown=False) for column in _ANALYTICS_FIELDS),
        Column("data", "JSON", "The payload. Heavy only in in-app network streams.", sql=_PAYLOAD_SQL, part="bodies"),
        Column("derived_from", "JSON", "For a derived row, the records it came from. NULL for a captured one."),
    ),
)

ANALYTICS = Table(
    "analytics",
    "Named events of the streams with `analytic` in their name.",
    (
        *_RECORD,
        _STREAM,
        *_ANALYTICS_FIELDS,
        Column("raw", "JSON", "The payload as captured.", sql=_PAYLOAD_SQL, part="bodies", ref="data_ref"),
    ),
    view_of="events",
    condition="name IS NOT NULL",
)

SCREEN_TEXT = Table(
    "screen_text",
    "Strings on each captured screen.",
    (
        *_RECORD,
        _text("text", "The string."),
        _name("source", "Where on the element it was, such as `text` or `contentDescription`."),
        _text("capture_id", "Identifies the screen capture."),
        _text("screenshot", "The capture's image name."),
        _number("step_index", "The capture's position, from 0. Not a trail step."),
        _flag("visible", "False if it was in the tree but off screen."),
        Column("bounds", "BIGINT[]", "Left, top, right and bottom."),
    ),
)

DEVICE_LOG = Table(
    "device_log",
    "Lines of device logs, browser consoles and test output.",
    (
        _SESSION_ID,
        _FILE,
        _LINE,
        Column(
            "time_ms", "BIGINT", "When it was written, by its own stamp. NULL if it has none.", sql=log_times.TIME_SQL
        ),
        Column("layout", "VARCHAR", "How the line's leading time stamp is written.", shown=False),
        Column("stamp", "BIGINT", "That stamp's digits.", "delta", shown=False),
        Column("rest", "VARCHAR", "The line after its stamp.", "plain", shown=False, redact="text"),
        Column("text", "VARCHAR", "The line.", sql=stamps.LINE_SQL),
        _line_field("level", "VARCHAR", "`verbose`, `debug`, `info`, `warning`, `error` or `fatal`, if the line says."),
        _line_field("tag", "VARCHAR", "Logcat's tag, the process on iOS, or the stream of a test's output."),
        _line_field("pid", "BIGINT", "The id of the process that wrote it."),
        _line_field("message", "VARCHAR", "The line without its stamp, level, tag and ids."),
        _added(_rising("logged_ms", "Its time, if its format states that apart from the text."), shown=False),
        _added(_name("logged_level", "Likewise its level."), shown=False),
        _added(_name("logged_tag", "Likewise its tag."), shown=False),
    ),
)

TRACE = Table(
    "trace",
    "Timing spans of `trace.json`.",
    (
        *_RECORD,
        _text("name", "The span's name."),
        _text("category", "Its category."),
        _rising("ts", "Its start, in epoch microseconds."),
        _rising("duration_us", "Its length, in microseconds."),
        Column("args", "JSON", "Its arguments. `error` marks a failure."),
    ),
)

LLM_CALLS = Table(
    "llm_calls",
    "Requests to a language model or a decision engine.",
    (
        *_RECORD,
        _name("model", "The model's id."),
        _name("provider", "The provider's id."),
        _number("input_tokens", "Input tokens, cache reads included."),
        _number("output_tokens", "Output tokens."),
        _number("cache_read_tokens", "Input tokens read from the cache."),
        Column("cost_usd", "DOUBLE", "The cost as logged, in US dollars. NULL if unknown.", "plain"),
        _number("duration_ms", "How long it took."),
        _name("trace_id", "Groups the logs of one dispatch.", "plain"),
        _rising("log_index", "The `index` of its row in `trailblaze_logs`."),
    ),
)

PROBLEMS = Table(
    "problems",
    "Every line or file that could not be read as it was, and every sign of lost data.",
    (
        _SESSION_ID,
        _FILE,
        _LINE,
        _name("kind", "`unreadable`, `cut_off`, `repaired`, `body_unread`, `loss_marker` or `not_captured`."),
        _text("message", "What was wrong."),
        _added(Column("concerns", "VARCHAR[]", "The tables whose reading finds it. NULL for all."), shown=False),
    ),
)

SESSION_FILES = Table(
    "session_files",
    "The files of sessions packed with `--keep files` or `--keep screenshots`.",
    (
        _SESSION_ID,
        _FILE,
        _number("bytes", "The file's size."),
        Column("text", "VARCHAR", "Its text. NULL for an image.", part="files"),
        Column("image", "BLOB", "Its content, if it is an image.", part="screenshots"),
    ),
)

SKIPPED = Table(
    "skipped",
    "Tests that were not run. They have no session.",
    (
        _name("session_id", "The skip's id. For a trail, the one that Trailblaze gives its result row.", "prefix"),
        _name("test_key", "The key that CI knows the test by."),
        _name("trail_id", "The trail's id."),
        _text("title", "The test's title."),
        _name("trail_path", "The test's file."),
        _name("target", "The target app."),
        _name("platform", "The platform."),
        _name("device", "The device classifier."),
        _text("reason", "Why it was skipped."),
        _number("recorded_at_ms", "When, in epoch milliseconds."),
        _name("build", "The `build` tag, else the CI build number, else the UTC day."),
        Column("tags", "JSON", "Tags given to `pack`."),
        Column("metadata", "JSON", "The test's metadata."),
    ),
)

SHARD_TABLES = {
    table.name: table
    for table in (
        *(SESSIONS, TRAILBLAZE_LOGS, TOOLS, OBJECTIVES, NETWORK, EVENTS, SCREEN_TEXT, DEVICE_LOG, TRACE),
        *(LLM_CALLS, PROBLEMS, SESSION_FILES, SKIPPED),
    )
}
# Each distinct heavy value of a shard, once. A `_ref` is a row number here.
PART_TABLES = {
    part: Table(part, "Kept payloads.", (Column("content", type, "One payload.", "plain", redact=rules),))  # type: ignore[arg-type]
    for part, type, rules in (
        ("trees", "JSON", None),
        ("bodies", "VARCHAR", "text"),
        ("llm", "JSON", None),
        ("screenshots", "BLOB", None),
        ("files", "VARCHAR", "lines"),
    )
}
TABLES = {**SHARD_TABLES, "analytics": ANALYTICS}

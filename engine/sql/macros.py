"""Macros for the usual chores, each declared once with its meaning."""

from typing import NamedTuple

from trailsift.engine.sql.causes import cause_sql
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.routes import ID_SEGMENT, UUID


class Macro(NamedTuple):
    name: str
    parameters: str
    meaning: str
    sql: str
    tables: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        return f"{self.name}({self.parameters})"


_HEX = r"[a-fA-F]*\d[0-9a-fA-F]*"
# In order, since each may contain a later one. Ids and numbers share a mark, because a hex id can be all digits.
_MASKS = (
    (UUID, "<n>"),
    (r"(?:\d{4}-\d\d-\d\d[T ]|\b)\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\b\d{4}-\d\d-\d\d\b", "<time>"),
    (r"\d+(?:[.,]\d+)+", "<n>"),
    (rf"(\b|_)(?:0x[0-9a-fA-F]+|[0-9a-fA-F]{{8,}}|{_HEX}(?:_{_HEX})*)(\b|_)", r"\1<n>\2"),
    (r"(\b|_)(?:[A-Za-z]*\d+[A-Za-z]+\d|[A-Za-z]+\d{4})[A-Za-z0-9]*", r"\1<n>"),
    (r"\d+", "<n>"),
)


def _masked(text: str) -> str:
    for pattern, mark in _MASKS:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(mark)}, 'g')"
    return text


MACROS = (
    Macro(
        "route",
        "path",
        "The path with each segment that looks like an id replaced by `{id}`, and without any query.",
        "array_to_string(list_transform(string_split(split_part(path, '?', 1), '/'), lambda _segment: "
        f"CASE WHEN regexp_full_match(_segment, {literal(ID_SEGMENT)}) THEN '{{id}}' ELSE _segment END), '/')",
    ),
    Macro(
        "mask",
        "message",
        "The message with ids and numbers replaced by `<n>`, and dates and times by `<time>`.",
        _masked("message"),
    ),
    Macro(
        "cause",
        "message",
        "The cause in a failure message, on one line: without the runner's boilerplate, call logs and stack frames.",
        cause_sql("message"),
    ),
    Macro(
        "step_at",
        "session, time",
        "The `step` of `objectives` that was running at a time. NULL before, between and after the steps.",
        # Arguments are pasted in as text, so the subquery's own names must not be ones that a caller would pass.
        "(SELECT arg_max(_step, (_start, _step)) FROM "
        "(SELECT _o.session_id AS _session, _o.step AS _step, _o.start_ms AS _start, _o.end_ms AS _end "
        "FROM objectives _o) "
        "WHERE _session = session AND time BETWEEN _start AND coalesce(_end, 9223372036854775807))",
        tables=("objectives",),
    ),
)

"""Macros for the usual chores, each declared once with its meaning."""

from typing import NamedTuple

from trailsift.engine.sql.causes import cause_sql
from trailsift.engine.sql.masking import mask_sql
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.records import routes


class Macro(NamedTuple):
    name: str
    parameters: str
    meaning: str
    sql: str
    tables: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        return f"{self.name}({self.parameters})"


def _route_sql(path: str) -> str:
    """The same as `routes.route_of`."""
    verb = literal(routes.VERB + "$")
    is_name = f"regexp_full_match(_part, {literal(routes.name_pattern())})"
    is_odd = f"regexp_matches(_part, {literal(routes.MIXED)}) AND NOT {is_name}"
    name = f"regexp_replace(_segment, {verb}, '')"
    segment = f"""CASE
        WHEN regexp_full_match(_segment, '[a-z]{{0,7}}') THEN _segment
        WHEN regexp_full_match({name}, {literal(routes.ID_SEGMENT)}) OR CASE
            WHEN regexp_full_match({name}, {literal(routes.TOKEN)})
            THEN regexp_matches({name}, {literal(routes.RANDOM)})
                OR len(list_filter(regexp_split_to_array({name}, '[_-]'), lambda _part: {is_odd})) > 0
        END THEN '{{id}}' || regexp_extract(_segment, {verb})
        ELSE _segment
    END"""
    segments = f"string_split(split_part({path}, '?', 1), '/')"
    return f"array_to_string(list_transform({segments}, lambda _segment: {segment}), '/')"


MACROS = (
    Macro(
        "route",
        "path",
        "The path with each segment that looks like an id replaced by `{id}`, and without any query.",
        _route_sql("path"),
    ),
    Macro(
        "mask",
        "message",
        "The text with what varies replaced by `<n>`, `<time>`, `<path>`, `<url>`, `<host>` or `<email>`. Codes stay.",
        mask_sql("message"),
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

"""The name that a test goes by. Filters need it in Python before a session is packed, and in SQL afterwards."""

import re

from trailsift.snapshot.rows import RowView
from trailsift.snapshot.sqltext import literal

# These patterns mean the same to Python and to DuckDB.
# A checkout's root is all up to the last `trails` folder, as Trailblaze has it, else where CI services check out.
_ROOT = (
    r"^(?:(?:.*/)?trails/|(?:.*/(?:runner/work|_work)|/__w|[A-Z]:/a)/[^/]+/[^/]+/|/builds/[^/]+/[^/]+/"
    r"|.*/buildkite[^/]*/builds/[^/]+/[^/]+/[^/]+/|.*/circleci/project/|.*/workspace/[^/]+/|\./)"
)
_ENDING = r"[/.]trail\.yaml$"
_PARAMETER = r"\[.*\]$"


def _stated_sql(text: str) -> str:
    return f"CASE WHEN {text} >= '!' OR trim({text}) <> '' THEN {text} END"


_FILE_SQL = f"regexp_replace(regexp_replace(test_file, {literal(_ROOT)}, ''), {literal(_ENDING)}, '')"
# DuckDB compiles a pattern wherever it is mentioned, which costs more than a small query. A lambda names its result.
_STATED_FILE_SQL = f"list_transform([{_FILE_SQL}], lambda _file: {_stated_sql('_file')})[1]"
_PLAIN_SQL = (
    f"coalesce({_stated_sql('test_key')}, {_stated_sql('trail_id')}, {_STATED_FILE_SQL}, "
    f"{_stated_sql('test_method')}, {_stated_sql('title')})"
)
_PARAMETER_SQL = f"regexp_extract(test_method, {literal(_PARAMETER)})"
# Over the stored columns of `sessions`.
NAME_SQL = (
    f"CASE WHEN ends_with(test_method, ']') THEN list_transform([{_PLAIN_SQL}], lambda _name: "
    f"CASE WHEN contains(_name, {_PARAMETER_SQL}) THEN _name ELSE _name || {_PARAMETER_SQL} END)[1] "
    f"ELSE {_PLAIN_SQL} END"
)


def name_of(session: RowView) -> str | None:
    """CI's key, else the trail's id, its file, method or title; with the method's parameter, as in `pay[de]`."""
    file = re.sub(_ENDING, "", re.sub(_ROOT, "", session.get("test_file") or ""))
    method = session.get("test_method") or ""
    names = (session["test_key"], session["trail_id"], file, method, session["title"])
    name: str | None = next((each for each in names if each and each.strip(" ")), None)
    parameter = re.search(_PARAMETER, method)
    return name + parameter[0] if name and parameter and parameter[0] not in name else name


def with_old_names_sql(sessions: str, logs: str) -> str:
    """Store format 1 had no `test_file` or `test_method`. This finds them as `trailblaze/summary.py` would have."""

    def said(key: str) -> str:
        return f"CASE WHEN json_type(status, '{key}') = 'VARCHAR' THEN nullif(status ->> '{key}', '') END"

    def reported(key: str) -> str:
        return f"CASE WHEN json_type(ci_result, '{key}') = 'VARCHAR' THEN nullif(ci_result ->> '{key}', '') END"

    file = f"replace(coalesce({said('trailFilePath')}, {reported('trail_file_path')}), '\\', '/')"
    method = (
        f"nullif(concat_ws(':', coalesce({said('testClassName')}, {reported('test_class')}), "
        f"coalesce({said('testMethodName')}, {reported('test_name')})), '')"
    )
    return f"""
    SELECT * EXCLUDE (status) REPLACE (
        CASE WHEN is_old THEN {file} ELSE test_file END AS test_file,
        CASE WHEN is_old THEN {method} ELSE test_method END AS test_method
    ) FROM ({sessions}) LEFT JOIN (
        SELECT session_id, arg_min(status, "index") AS status FROM (
            SELECT session_id, "index", fields -> 'sessionStatus' AS status FROM ({logs})
            WHERE type = 'TrailblazeSessionStatusChangeLog'
        ) WHERE ends_with(status ->> 'class', 'Started') GROUP BY session_id
    ) USING (session_id)"""


def spellings(typed: str) -> set[str]:
    """The names that this may stand for, since few keyboards have the sign that Playwright puts between titles."""
    return {typed, typed.replace(">", "›")}

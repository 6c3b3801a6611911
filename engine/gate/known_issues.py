"""`known`: which known issues are stale, and adding one to the file."""

from datetime import date
from typing import Any, Literal

from trailsift.engine.history.builds import key_of, recent
from trailsift.engine.insights.answer import Answer, Part, Sessions, opened
from trailsift.engine.output.pages import few
from trailsift.engine.settings.file import FILE_NAME, parse_settings, read_text
from trailsift.engine.settings.model import FAILURE_COLUMNS, FailureRow, Settings
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.storage import write_whole
from trailsift.snapshot.text import one_line

_OWN_KEYS = {"group", "test", "link", "expires", "reason"}


class KnownIssueState(Part):
    """An entry of the file. It is `gone` if no recent build has such a failure."""

    link: str
    group: str | None
    test: str | None
    device: str | None
    message: str | None
    expires: date | None
    state: Literal["active", "expired", "gone"]
    failures: int
    last_build: str | None


class KnownIssues(Answer, kw_only=True):
    """The `issues` in `file`, judged by the latest `builds` builds."""

    file: str | None
    builds: int
    issues: list[KnownIssueState]


class _BuildFailure(FailureRow):
    build: str | None


def review_known_issues(sessions: Sessions, settings: Settings) -> KnownIssues:
    with opened(sessions) as database:
        builds = recent(database.ordered_builds)
        sql = f"SELECT {FAILURE_COLUMNS}, build FROM failures ORDER BY started_at_ms"
        failures = (
            database.of_builds([*map(key_of, builds)]).rows_as(_BuildFailure, sql) if settings.decided.known else []
        )
    issues = []
    for issue in settings.decided.known:
        seen = [failure["build"] for failure in failures if issue.covers(failure)]
        state: Any = "expired" if issue.has_expired else "active" if seen else "gone"
        named = issue.link, issue.group, issue.test, issue.device, issue.message, issue.expires
        issues.append(KnownIssueState(*named, state, len(seen), seen[-1] if seen else None))
    file = str(settings.file) if settings.file else None
    return KnownIssues(
        file=file, builds=len(builds), issues=issues, notes=database.notes, unreadable=database.unreadable
    )


def add_known_issue(
    sessions: Sessions, settings: Settings, group: str, link: str, expires: date | None = None, test: str | None = None
) -> str:
    """Adds an entry for the group whose id starts so, or renews the one that there is. Returns what it did."""
    import tomlkit

    group, cause, tests = _find_group(sessions, group.strip().lower())
    if test is not None and test not in tests:
        raise UsageError(f"Group {group} has no failure of {test}. Its tests: {', '.join(tests[:10])}.")
    file = settings.file or settings.root / FILE_NAME
    document = tomlkit.parse(read_text(file) if settings.file else "")
    entries = document.setdefault("known", tomlkit.aot())
    same = (
        each for each in entries if each.keys() <= _OWN_KEYS and (each.get("group"), each.get("test")) == (group, test)
    )
    if is_new := (entry := next(same, None)) is None:
        entries.append(entry := {"group": group, **({"test": test} if test else {}), "reason": one_line(cause)[:200]})
        entry = entries[-1]
    entry["link"] = link
    if expires:
        entry["expires"] = expires
    else:
        entry.pop("expires", None)
    text = tomlkit.dumps(document)
    parse_settings(text, file)
    write_whole(file, [text.encode()])
    return f"{'Added' if is_new else 'Renewed'} group {group} in {file}. It has failed in {few(tests)}."


def _find_group(sessions: Sessions, start: str) -> tuple[str, str, list[str]]:
    sql = """
    SELECT failure_group, any_value(masked_cause) AS cause, list_sort(list_distinct(list(test))) AS tests
    FROM failures WHERE starts_with(failure_group, ?) GROUP BY failure_group ORDER BY failure_group"""
    with opened(sessions) as database:
        latest = database.of_builds([*map(key_of, recent(database.ordered_builds))])
        found = latest.rows(sql, [start]) or database.rows(sql, [start])
    if len(found) != 1:
        fits = f"is the start of {len(found):,} groups' ids" if found else "is no failure group's id"
        raise UsageError(f"{start!r} {fits}. `trailsift failures` lists them.")
    return found[0]["failure_group"], found[0]["cause"] or "", found[0]["tests"]

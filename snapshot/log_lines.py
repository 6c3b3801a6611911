"""The level, tag, process id and message of a device log line, worked out on reading so that no store grows by them.

Python and SQL are given the same patterns, which keep to what `re` and RE2 read alike.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from trailsift.snapshot import log_times
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.stamps import LINE_SQL

Level = Literal["verbose", "debug", "info", "warning", "error", "fatal"]
# What logcat, Apple's log, Python and browsers call each level, in lower case.
SPELLINGS: dict[Level, tuple[str, ...]] = {
    "verbose": ("verbose", "v", "trace"),
    "debug": ("debug", "d", "db"),
    "info": ("info", "i", "df", "default", "notice", "log"),
    "warning": ("warning", "w", "warn"),
    "error": ("error", "e", "pageerror", "assert", "severe"),
    "fatal": ("fatal", "f", "fault", "critical"),
}
_LEVELS = {spelling: level for level, spellings in SPELLINGS.items() for spelling in spellings}

# Logcat's monotonic layout counts from the boot, so it opens a line without telling the time.
_STAMP = rf"(?: *\d+\.\d{{3,9}}|{re.sub(r'[(][?]P<[a-z]+>', '(?:', log_times.DATED)})"
_PID = r"(?P<pid>\d{1,9})"
_LETTER = "(?P<level>[VDIWEF])"
_TAG = "(?P<tag>(?:.*?[^ ])??) *"
_PYTHON_LEVEL = "(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL)"
_WORDS = "|".join(spelling for spelling in _LEVELS if len(spelling) > 2)
_HEADS = (
    # Logcat: threadtime, with or without a user; time and brief; Android Studio's two; tag.
    rf"{_STAMP} +(?:\w+:? +)??{_PID} +\d+ {_LETTER} {_TAG}:(?: |$)",
    rf"(?:{_STAMP} +)?{_LETTER}/{_TAG}\( *{_PID}\):(?: |$)",
    rf"{_STAMP} +{_PID}-\d+/[^ ]+ {_LETTER}/{_TAG}:(?: |$)",
    rf"{_STAMP} +{_PID}-\d+ +(?P<tag>[^ ]+) +[^ ]+ +{_LETTER}(?:  |$)",
    rf"(?:{_STAMP} +)?{_LETTER}/(?P<tag>[^ :]+) *:(?: |$)",
    # Apple: the compact, default and syslog styles of `log`; a device's syslog; NSLog. The tag is the process.
    rf"{_STAMP} (?P<level>Df|Db|Sd|[VDIWEFA]) +(?P<tag>[^ \[][^\[]*)\[{_PID}:[0-9a-f]+\](?: |$)",
    rf"{_STAMP} 0x[0-9a-f]+ +(?P<level>[A-Za-z]+) +0x[0-9a-f]+ +{_PID} +\d+ +(?P<tag>[^ :][^:]*):(?: |$)",
    rf"{_STAMP} +[^ ]+ (?P<tag>[^\[(]+)(?:\([^)]*\))?\[{_PID}\](?: <(?P<level>[A-Za-z]+)>)?:(?: |$)",
    rf"{_STAMP} (?P<tag>[^\[]+)\[{_PID}:[0-9a-f]+\](?: |$)",
    # Python's logging, as pytest captures it and as it prints by default. The tag is the logger.
    rf"{_PYTHON_LEVEL} +(?P<tag>[^ :]+):[^ :]+:\d+(?: |$)",
    rf"{_PYTHON_LEVEL}:(?P<tag>[\w.]+):",
    # A browser's console.
    rf"(?:{_STAMP} +)?\[(?P<level>(?i:{_WORDS}))\](?: |$)",
    rf"{_STAMP}(?: +|$)",
)


class Fields(NamedTuple):
    level: Level | None
    tag: str | None
    pid: int | None
    message: str


class Layouts(NamedTuple):
    """How to find a line's level, for a reader in another language."""

    heads: list[str]
    levels: dict[str, Level]


def layouts_for_browsers() -> Layouts:
    """JavaScript names a group without the `P`, and only lately took flags for part of a pattern."""
    either_case = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", _WORDS)
    return Layouts([head.replace(f"(?i:{_WORDS})", either_case).replace("(?P<", "(?<") for head in _HEADS], _LEVELS)


def level_of(spelling: str) -> Level | None:
    return _LEVELS.get(spelling.lower())


@cache
def _patterns() -> list[re.Pattern[str]]:
    return [re.compile(head, re.ASCII) for head in _HEADS]


def fields_of(text: str) -> Fields:
    """A line in no known layout is all message."""
    for pattern in _patterns():
        if head := pattern.match(text):
            named = head.groupdict()
            pid = int(named["pid"]) if "pid" in named else None
            return Fields(level_of(named.get("level") or ""), named.get("tag") or None, pid, text[head.end() :])
    return Fields(None, None, None, text)


def field_sql(name: str, text: str) -> str:
    """What `fields_of` gives under that name, for a SQL expression that is a line."""
    branches = []
    for head in _HEADS:
        pattern, groups = literal(f"^{head}"), re.findall(r"\(\?P<(\w+)>", head)
        if name == "message":
            value = f"regexp_replace(whole, {pattern}, '')"
        else:
            value = (
                f"nullif(regexp_extract(whole, {pattern}, {groups.index(name) + 1}), '')" if name in groups else "NULL"
            )
        branches.append(f"WHEN regexp_matches(whole, {pattern}) THEN {value}")
    found = f"CASE {' '.join(branches)} ELSE {'whole' if name == 'message' else 'NULL'} END"
    found = f"list_transform([{text}], lambda whole: {found})[1]"
    if name == "level":
        return f"{list(_LEVELS.values())}[list_position({list(_LEVELS)}, lower({found}))]"
    return f"{found}::BIGINT" if name == "pid" else found


def column_sql(name: str) -> str:
    """The same over the stored columns. A line whose format stated its level or tag has no head to take apart."""
    stated = {"level": "logged_level", "tag": "logged_tag", "pid": "NULL", "message": LINE_SQL}[name]
    return f"CASE WHEN logged_level IS NULL AND logged_tag IS NULL THEN {field_sql(name, LINE_SQL)} ELSE {stated} END"

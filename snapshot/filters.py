"""Session filters, the same for every command."""

import re
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields
from datetime import date
from difflib import get_close_matches
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.naming import NAME_SQL, name_of, spellings
from trailsift.snapshot.rows import RowView
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.times import epoch_ms

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_CLASSIFIERS_SQL = "list_transform(device_classifiers, lambda _name: lower(_name))"
_DEVICE_SQL = "lower(coalesce(device, ''))"
_FLAGS = {"app_id": "app-id", "trail": "test"}
_VALUES_SHOWN = 8
_LISTS = ("platform", "device", "app_id", "target", "outcome", "trail", "build")


def duration_ms(text: str) -> int | None:
    """A length of time such as `90m` or `7d`."""
    found = re.fullmatch(r"(\d+)\s*([smhdw])", text.strip().lower())
    return int(found[1]) * _UNIT_MS[found[2]] if found else None


def moment_ms(moment: str | int | date) -> int:
    """An ISO date or time (UTC unless it says otherwise), an age such as `7d`, or epoch milliseconds."""
    text = moment.isoformat() if isinstance(moment, date) else str(moment).strip()
    if isinstance(moment, int) or (text.isdecimal() and len(text) > 10):
        return int(text)
    if (age := duration_ms(text)) is not None:
        return time.time_ns() // 1_000_000 - age
    if (parsed := epoch_ms(text)) is None:
        raise UsageError(f"{moment!r} is not a time. Write it like 2026-10-02, 2026-10-02T09:15, or 7d for 7 days ago.")
    return parsed


def parse_tags(pairs: Iterable[str]) -> list[tuple[str, str]]:
    tags = []
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not name.strip() or not equals:
            raise UsageError(f"A tag is written NAME=VALUE, such as branch=main, not {pair!r}.")
        tags.append((name.strip(), value))
    return tags


@dataclass(kw_only=True)
class SessionFilter:
    """Which sessions to read. Every field that is given must hold, and any one of a field's values is enough."""

    platform: str | Collection[str] = ()
    device: str | Collection[str] = ()
    app_id: str | Collection[str] = ()
    target: str | Collection[str] = ()
    outcome: str | Collection[str] = ()
    # A test's name, key or title, or a trail's id.
    trail: str | Collection[str] = ()
    # Another name for `trail`. The values of both count.
    test: str | Collection[str] = ()
    build: str | Collection[str] = ()
    # Each written NAME=VALUE.
    tag: str | Collection[str] = ()
    # When the session started: at or after `after`, and before `before`.
    after: str | int | date | None = None
    before: str | int | date | None = None
    # A SQL condition on the `sessions` table.
    where: str | None = None
    # Exact ids. An empty collection matches nothing.
    session_ids: Collection[str] | None = None
    # App ids that also count as belonging to `target`, from a workspace's trailmaps.
    target_app_ids: Collection[str] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for name in (*_LISTS, "tag", "test"):
            given = getattr(self, name)
            values = [str(given)] if isinstance(given, str | int) else map(str, given)
            folds = name in ("platform", "device", "outcome")
            setattr(self, name, frozenset(value.lower() if folds else value for value in values))
        tests = {form for name in (*self.trail, *self.test) for form in spellings(name)}
        self.trail, self.test = frozenset(tests), frozenset()
        # An unset shell variable must not turn into a filter that matches everything.
        if self.where is not None and not self.where.strip():
            raise UsageError("--where is empty. Give a SQL condition on the sessions table.")
        self.after = None if self.after is None else moment_ms(self.after)
        self.before = None if self.before is None else moment_ms(self.before)
        if (ids := self.session_ids) is not None:
            self.session_ids = frozenset([ids] if isinstance(ids, str) else ids)
        self._tags = _tags_wanted(self)

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) not in (None, frozenset(), ()) for each in fields(self)) or (
            self.session_ids is not None
        )

    def matches(self, session: RowView) -> bool:
        """Tests a row of `sessions` against everything but `where`, which DuckDB judges."""
        devices = [session["device"] or "", *(session["device_classifiers"] or ())]
        started: Any = session["started_at_ms"]
        tags = jsonio.loads(session["tags"]) if self._tags else {}
        return (
            (self.session_ids is None or session["session_id"] in self.session_ids)
            and _any_of(self.platform, session["platform"])
            and _any_of(self.device, *(device.lower() for device in devices))
            and _any_of(self.app_id, session["app_id"])
            and (_any_of(self.target, session["target"]) or session["app_id"] in self.target_app_ids)
            and _any_of(self.outcome, session["outcome"].lower())
            and (
                _any_of(self.trail, session["trail_id"], session["test_key"], session["title"])
                or name_of(session) in self.trail
            )
            and _any_of(self.build, session["build"])
            and all(tags.get(name) in values for name, values in self._tags.items())
            and (self.after is None or (started is not None and started >= self.after))
            and (self.before is None or (started is not None and started < self.before))
        )


def _tags_wanted(filter: SessionFilter) -> dict[str, set[str]]:
    tags: dict[str, set[str]] = {}
    for name, value in parse_tags(filter.tag):
        tags.setdefault(name, set()).add(value)
    return tags


def may_pass(
    filter: SessionFilter, build: str | None, branch: str | None, first_ms: int | None, last_ms: int | None
) -> bool:
    """False if no run of this build and branch that started between these times can pass."""
    after: Any = filter.after
    before: Any = filter.before
    return (
        _any_of(filter.build, build)
        and _any_of(_tags_wanted(filter).get("branch", ()), branch)
        and (after is None or (last_ms is not None and last_ms >= after))
        and (before is None or (first_ms is not None and first_ms < before))
    )


def condition_sql(filter: SessionFilter) -> str:
    """`SessionFilter.matches` as SQL over the columns of `sessions`, less the test of `session_ids`."""
    tests = [
        _sql_any_of(filter.platform, "platform"),
        filter.device
        and f"({_sql_any_of(filter.device, _DEVICE_SQL)} OR "
        f"list_has_any({_CLASSIFIERS_SQL}, [{_listed(filter.device)}]))",
        _sql_any_of(filter.app_id, "app_id"),
        filter.target
        and f"({_sql_any_of(filter.target, 'target')} OR {_sql_any_of(filter.target_app_ids, 'app_id') or 'false'})",
        _sql_any_of(filter.outcome, "lower(outcome)"),
        _sql_any_of(filter.trail, "trail_id", "test_key", "title", NAME_SQL),
        _sql_any_of(filter.build, "build"),
        *(_sql_any_of(values, _tag_sql(name)) for name, values in _tags_wanted(filter).items()),
        filter.after is not None and f"started_at_ms >= {filter.after}",
        filter.before is not None and f"started_at_ms < {filter.before}",
    ]
    return " AND ".join(str(test) for test in tests if test)


def why_none_passes(
    filter: SessionFilter, values_if_none_passes: Callable[[SessionFilter, str], Iterable[str] | None]
) -> str:
    """For a filter that every session fails: the option that alone is to blame, and the values there are.

    Args:
        values_if_none_passes: Given a filter of one option and a column, as SQL.
    """
    for name in (name for name in _LISTS if getattr(filter, name)):
        alone = SessionFilter(**{name: getattr(filter, name)}, target_app_ids=filter.target_app_ids)
        values = values_if_none_passes(alone, NAME_SQL if name == "trail" else name)
        if values is not None:
            present = sorted(value for value in values if value)
            wanted = min(getattr(filter, name))
            near = get_close_matches(wanted.upper() if name == "outcome" else wanted, present, _VALUES_SHOWN, 0)
            more = f" and {len(present) - len(near):,} more" if len(present) > len(near) else ""
            return f"No session has --{_FLAGS.get(name, name)} {wanted}. They have {', '.join(near) or 'none'}{more}."
    return "No session passes the filters."


def _any_of(wanted: Collection[Any], *values: Any) -> bool:
    return not wanted or any(value in wanted for value in values)


def _listed(values: Iterable[str]) -> str:
    return ", ".join(literal(jsonio.whole_characters(value)) for value in sorted(values))


def _sql_any_of(wanted: Collection[str], *columns: str) -> str:
    return f"({' OR '.join(f'{column} IN ({_listed(wanted)})' for column in columns)})" if wanted else ""


def _tag_sql(name: str) -> str:
    pointer = "/" + jsonio.whole_characters(name).replace("~", "~0").replace("/", "~1")
    return "branch" if name == "branch" else f"(tags ->> {literal(pointer)})"

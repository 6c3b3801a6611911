"""Session filters, the same for every command."""

import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from difflib import get_close_matches
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.times import epoch_ms

_UNIT_MS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
# The columns of `sessions` that `SessionFilter.matches` reads.
FILTER_COLUMNS = (
    *("session_id", "platform", "device", "device_classifiers", "app_id", "target", "outcome"),
    *("trail_id", "test_key", "title", "build", "tags", "started_at_ms"),
)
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
    # A trail's id, test key or title.
    trail: str | Collection[str] = ()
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
        for name in (*_LISTS, "tag"):
            given = getattr(self, name)
            values = [str(given)] if isinstance(given, str | int) else map(str, given)
            folds = name in ("platform", "device", "outcome")
            setattr(self, name, frozenset(value.lower() if folds else value for value in values))
        # An unset shell variable must not turn into a filter that matches everything.
        if self.where is not None and not self.where.strip():
            raise UsageError("--where is empty. Give a SQL condition on the sessions table.")
        self.after = None if self.after is None else moment_ms(self.after)
        self.before = None if self.before is None else moment_ms(self.before)
        if (ids := self.session_ids) is not None:
            self.session_ids = frozenset([ids] if isinstance(ids, str) else ids)
        self._tags: dict[str, set[str]] = {}
        for name, value in parse_tags(self.tag):
            self._tags.setdefault(name, set()).add(value)

    def __bool__(self) -> bool:
        return any(getattr(self, each.name) not in (None, frozenset(), ()) for each in fields(self)) or (
            self.session_ids is not None
        )

    def matches(self, session: Mapping[str, Any]) -> bool:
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
            and _any_of(self.trail, session["trail_id"], session["test_key"], session["title"])
            and _any_of(self.build, session["build"])
            and all(tags.get(name) in values for name, values in self._tags.items())
            and (self.after is None or (started is not None and started >= self.after))
            and (self.before is None or (started is not None and started < self.before))
        )


def why_none_passes(filter: SessionFilter, sessions: Sequence[Mapping[str, Any]]) -> str:
    """For rows of `sessions` that all fail the filter: the option that alone is to blame, and the values there are."""
    for name in _LISTS if sessions else ():
        alone = SessionFilter(**{name: getattr(filter, name)}, target_app_ids=filter.target_app_ids)
        if not any(map(alone.matches, sessions)):
            present = sorted({str(row["trail_id" if name == "trail" else name] or "") for row in sessions} - {""})
            wanted = min(getattr(filter, name))
            near = get_close_matches(wanted.upper() if name == "outcome" else wanted, present, _VALUES_SHOWN, 0)
            more = f" and {len(present) - len(near):,} more" if len(present) > len(near) else ""
            return f"No session has --{name.replace('_', '-')} {wanted}. They have {', '.join(near) or 'none'}{more}."
    return "No session passes the filters."


def _any_of(wanted: Collection[Any], *values: Any) -> bool:
    return not wanted or any(value in wanted for value in values)

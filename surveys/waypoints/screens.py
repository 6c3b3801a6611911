"""The screens that a session captured, each judged against the waypoints for its device."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.privacy.redaction import MARKER
from trailsift.snapshot.trees import DRIVER_TREE, GENERIC_TREE
from trailsift.surveys.records.evidence import present, redact
from trailsift.surveys.records.kinds import LogRecord, Objective, heavy_json
from trailsift.surveys.records.summary import Summary
from trailsift.surveys.session.session import Session, reader_of
from trailsift.surveys.waypoints.definitions import Waypoint, lineage, resolve
from trailsift.surveys.waypoints.matcher import Matcher, ScreenVerdict, UnreadableTreeError

NO_TREES = "no view tree was captured, so no waypoint can be judged"

_DRIVER_LOG, _SNAPSHOT_LOG = "MaestroDriverLog", "TrailblazeSnapshotLog"
_CAPTURE_LOGS = (_DRIVER_LOG, _SNAPSHOT_LOG, "TrailblazeLlmRequestLog")
# A browser and `urlsplit` can find different hosts in a URL that has one of these.
_AMBIGUOUS_URL = re.compile(r"[\\\x00-\x20\x7f]")
_IDS_NAMED = 5


class JudgedScreen(NamedTuple):
    log: LogRecord[Any]
    verdict: ScreenVerdict
    is_redacted: bool


class WaypointPlan:
    """The waypoints for one kind of device and app. A verdict's positions are positions in `judged`."""

    def __init__(self, waypoints: tuple[Waypoint, ...], chain: tuple[str, ...], app_id: str | None) -> None:
        applying = [each for waypoint in waypoints if (each := resolve(waypoint, list(chain), app_id))]
        self.judged = [each for each in applying if not each.skipped]
        self.skipped = [each for each in applying if each.skipped]

    @cached_property
    def matchers(self) -> dict[str, Matcher]:
        """By the key of the tree that each reads, best first."""
        conditions = tuple(each.conditions for each in self.judged)
        return {key: _matcher(conditions, generic=key == GENERIC_TREE) for key in (DRIVER_TREE, GENERIC_TREE)}


# Devices that resolve to the same conditions share a matcher, and with it every tree that it has judged.
_matcher = lru_cache(16)(Matcher)
_plan = lru_cache(32)(WaypointPlan)


def plan_for(waypoints: Iterable[Waypoint], summary: Summary) -> WaypointPlan:
    return _plan(tuple(waypoints), _chain(summary), summary.app_id)


def _chain(summary: Summary) -> tuple[str, ...]:
    return tuple(lineage(summary.device_classifiers) or lineage([summary.platform or ""]))


class JudgedScreens:
    """What the waypoints make of one session. Whatever they cannot judge makes the running survey inconclusive."""

    def __init__(self, session: Session, waypoints: Iterable[Waypoint]) -> None:
        given: tuple[Any, ...] = tuple(waypoints) if isinstance(waypoints, Iterable) else (None,)
        if not all(isinstance(each, Waypoint) for each in given):
            raise UsageError("waypoint_findings takes the list that load_waypoints(directory) returns.")
        self.session = session
        self._reader = reader = reader_of(session)
        self.plan = plan_for(given, session.summary)
        # Whether a capture may have been lost.
        self.is_partial = any(gap.capture == "logs" for gap in reader.source.gaps_in("trailblaze_logs"))
        self.screens = list(self._judged_screens()) if self.plan.judged else []
        # By position in the plan, the first reason why a screen could not be judged.
        self.undecided: dict[int, str] = {}
        for screen in reversed(self.screens):
            self.undecided |= screen.verdict.undecided
        if given and not _chain(session.summary):
            reader.note_inconclusive(["the session does not name its device, so no waypoint applies to it"])
        if self.plan.judged and not self.screens:
            reader.note_inconclusive([NO_TREES])
        reader.note_inconclusive(self._reasons_not_judged())

    def _reasons_not_judged(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for each in self.plan.skipped:
            by_reason.setdefault(str(each.skipped), []).append(each.waypoint.id)
        for position, reason in sorted(self.undecided.items()):
            by_reason.setdefault(reason, []).append(self.plan.judged[position].waypoint.id)
        for reason, ids in by_reason.items():
            more = f" and {len(ids) - _IDS_NAMED} more" if len(ids) > _IDS_NAMED else ""
            yield f"{', '.join(ids[:_IDS_NAMED])}{more} cannot be judged: {reason}"

    def _judged_screens(self) -> Iterator[JudgedScreen]:
        logs = self.session.trailblaze_logs.of_type(*_CAPTURE_LOGS).all()
        logs.sort(key=lambda log: (log.time_ms is None, log.time_ms or 0, log.type != _DRIVER_LOG))
        previous = None
        for log in logs:
            if judged := self._judge(log):
                tree, verdict = judged
                if log.type != _SNAPSHOT_LOG or tree != previous:
                    yield JudgedScreen(log, verdict, self._reader.source.redacted and MARKER in tree)
                previous = tree

    def _judge(self, log: LogRecord[Any]) -> tuple[str, ScreenVerdict] | None:
        for key, matcher in self.plan.matchers.items():
            try:
                if (tree := heavy_json(log, key)) and (verdict := matcher.judge(tree.encode())):
                    return tree, verdict
            except (UnreadableError, UnreadableTreeError) as error:
                reason = error if isinstance(error, UnreadableTreeError) else "it is not JSON within the limits"
                self._reader.note_inconclusive([f"{log.file}: its {key} cannot be read as a tree ({reason})"])
                self.is_partial = True
        return None

    @cached_property
    def _steps(self) -> list[Objective]:
        return self.session.objectives.all()

    def describe(self, log: LogRecord[Any], screenshot_hosts: Collection[str] = ()) -> dict[str, Any]:
        """A capture as an item of a finding's `screens`."""
        reference = jsonio.text(log.log.get("screenshotFile")) or ""
        name, host = _screenshot(reference)
        return present(
            file=log.file,
            screenshot=name or None,
            screenshotUrl=reference if host and host in screenshot_hosts else None,
            timeMs=log.time_ms,
            step=_step_at(self._steps, log.time_ms),
            action=_action(log),
        )


def _step_at(steps: Sequence[Objective], time_ms: int | None) -> int | None:
    latest = None
    for step in steps:
        if time_ms is not None and (start := step.start_ms) is not None and start <= time_ms:
            if (end := step.end_ms) is None or time_ms <= end:
                return step.step_number
            latest = step.step_number
    return latest


def _action(log: LogRecord[Any]) -> str | None:
    if log.type == _SNAPSHOT_LOG:
        return redact(jsonio.text(log.log.get("displayName")) or "snapshot")
    if log.type == _DRIVER_LOG:
        return (jsonio.text(jsonio.members(log.log.get("action")).get("class")) or "").rpartition(".")[2] or None
    return "LLM request"


def _screenshot(reference: str) -> tuple[str, str | None]:
    """The image's name, and its host if a link to it could be safe."""
    if not reference.lower().startswith(("http://", "https://")):
        return reference.replace("\\", "/").rpartition("/")[2], None
    try:
        url = urlsplit(reference)
    except ValueError:
        return "", None
    path = parse_qs(url.query).get("key", [url.path])[0]
    is_plain = url.scheme == "https" and not _AMBIGUOUS_URL.search(reference)
    return path.rpartition("/")[2], url.hostname if is_plain else None

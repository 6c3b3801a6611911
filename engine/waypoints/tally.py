"""Sums up what each session showed of the waypoints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from trailsift.engine.results.coverage import (
    FailedCondition,
    NearestMiss,
    NeverReached,
    NotApplicable,
    Reached,
    ScreenPlace,
    Unjudged,
    WaypointCoverage,
)
from trailsift.engine.results.document import SessionResult
from trailsift.engine.waypoints.notes import NotedMiss, NotedScreen, Notes
from trailsift.engine.waypoints.survey import WaypointSurvey
from trailsift.surveys import ReportedFinding, Summary
from trailsift.surveys.waypoints import Waypoint
from trailsift.surveys.waypoints.definitions import Resolved
from trailsift.surveys.waypoints.screens import NO_TREES, plan_for

_decode_notes = msgspec.msgpack.Decoder(Notes).decode


@dataclass
class _Tally:
    applicable: int = 0
    checked: int = 0
    findings: list[ReportedFinding[Any]] = field(default_factory=list)
    nearest: tuple[NotedMiss, NotedScreen, Resolved, str] | None = None
    # Why a screen that was captured could not be judged, and why a session showed no screens.
    undecided: str | None = None
    blind: str | None = None


def waypoint_coverage(
    surveys: Mapping[str, WaypointSurvey], sessions: Sequence[tuple[SessionResult, Mapping[str, bytes]]]
) -> WaypointCoverage:
    """`surveys` are by their names in the run, and so are the notes that come with each session's result."""
    coverage = WaypointCoverage(sessions=len(sessions))
    for name, survey in surveys.items():
        tallies = {waypoint.id: _Tally() for waypoint in survey.waypoints}
        for result, asides in sessions:
            error = next((each.message for each in result.errors if each.survey == name), None)
            notes = _decode_notes(asides[name]) if name in asides else None
            _tally_session(tallies, survey, result.session, notes, error)
            for finding in result.findings:
                if finding.survey == name:
                    tallies[finding.data["waypoint"]].findings.append(finding)
        for waypoint in survey.waypoints:
            _file_under_its_verdict(coverage, waypoint, tallies[waypoint.id])
            coverage.warnings += waypoint.warnings
    return coverage


def _tally_session(
    tallies: dict[str, _Tally], survey: WaypointSurvey, summary: Summary, notes: Notes | None, error: str | None
) -> None:
    plan = plan_for(survey.waypoints, summary)
    for resolved in plan.skipped:
        tally = tallies[resolved.waypoint.id]
        tally.applicable += 1
        tally.undecided = tally.undecided or resolved.skipped
    for position, resolved in enumerate(plan.judged):
        tally = tallies[resolved.waypoint.id]
        tally.applicable += 1
        if notes is None or not notes.captures:
            tally.blind = tally.blind or error or NO_TREES
            continue
        tally.checked += not notes.is_partial
        tally.undecided = tally.undecided or notes.undecided.get(position)
        miss = notes.misses.get(position)
        if miss and (tally.nearest is None or miss.distance < tally.nearest[0].distance):
            tally.nearest = miss, notes.captures[miss.capture], resolved, summary.id


def _file_under_its_verdict(coverage: WaypointCoverage, waypoint: Waypoint, tally: _Tally) -> None:
    entry = waypoint.id, waypoint.source, tally.applicable
    if tally.findings:
        first, screen = tally.findings[0], tally.findings[0].data["screens"][0]
        place = ScreenPlace(first.session, screen["file"], screen.get("step"), screen.get("screenshot"))
        captures = sum(len(finding.evidence) for finding in tally.findings)
        coverage.reached.append(Reached(*entry, len(tally.findings), captures, place))
    elif not tally.applicable:
        coverage.not_applicable.append(NotApplicable(*entry, list(waypoint.blocks)))
    elif tally.undecided or tally.nearest is None:
        coverage.unjudged.append(Unjudged(*entry, tally.undecided or tally.blind or NO_TREES))
    else:
        unchecked = tally.applicable - tally.checked
        coverage.never_reached.append(NeverReached(*entry, unchecked, _nearest_miss(*tally.nearest)))


def _nearest_miss(miss: NotedMiss, capture: NotedScreen, resolved: Resolved, session: str) -> NearestMiss:
    failed = []
    for position, found in miss.failed:
        condition = resolved.conditions[position]
        selector = str(condition.selector) if condition.selector else None
        kind: Literal["required", "forbidden"] = "forbidden" if condition.forbidden else "required"
        failed.append(FailedCondition(kind, condition.min_count, found, selector, condition.description))
    return NearestMiss(
        session,
        capture.file,
        capture.step,
        capture.screenshot,
        conditions=len(resolved.conditions),
        failed=failed,
        redacted=capture.is_redacted,
    )

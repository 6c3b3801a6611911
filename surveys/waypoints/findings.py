"""Findings for the waypoints that a session reached."""

from collections.abc import Iterable
from typing import Any

from trailsift.snapshot.text import plural
from trailsift.surveys.define.findings import Finding
from trailsift.surveys.records.evidence import Evidence, present
from trailsift.surveys.session.session import Session
from trailsift.surveys.waypoints.definitions import Resolved, Waypoint
from trailsift.surveys.waypoints.screens import JudgedScreens


def waypoint_findings(
    session: Session, waypoints: Iterable[Waypoint], *, screenshot_hosts: Iterable[str] = ()
) -> list[Finding[dict[str, Any]]]:
    """One finding for each waypoint that matches a screen of the session, in the order of `waypoints`.

    A waypoint that cannot be judged makes the survey inconclusive for the session, with the reason. A store must have
    been packed with `--keep trees`, or this raises `DroppedDataError`.

    Args:
        screenshot_hosts: Hosts whose `https` screenshot URLs may be passed on. A log could name any host.
    """
    return findings_in(JudgedScreens(session, waypoints), screenshot_hosts)


def findings_in(screens: JudgedScreens, screenshot_hosts: Iterable[str] = ()) -> list[Finding[dict[str, Any]]]:
    hosts = {host.lower() for host in ([screenshot_hosts] if isinstance(screenshot_hosts, str) else screenshot_hosts)}
    hits: dict[int, list[dict[str, Any]]] = {}
    for screen in screens.screens:
        described = screens.describe(screen.log, hosts) if screen.verdict.matched else {}
        for position in screen.verdict.matched:
            hits.setdefault(position, []).append(dict(described))
    platform = screens.session.summary.platform or ""
    return [_finding(screens.plan.judged[position], platform, hits[position]) for position in sorted(hits)]


def _finding(resolved: Resolved, platform: str, hits: list[dict[str, Any]]) -> Finding[dict[str, Any]]:
    summary = f"On screen {plural(len(hits), 'time')}"
    if steps := sorted({hit["step"] for hit in hits if "step" in hit}):
        summary += f" during step {steps[0]}" if len(steps) == 1 else f" during steps {steps[0]}–{steps[-1]}"
    data = present(
        waypoint=resolved.waypoint.id,
        kind="waypoint",
        classifier=resolved.classifier,
        platform=platform,
        source=resolved.source,
        screens=hits,
        firstMs=hits[0].get("timeMs"),
        lastMs=hits[-1].get("timeMs"),
    )
    return Finding(summary, [_evidence(resolved.waypoint, hit) for hit in hits], data)


def _evidence(waypoint: Waypoint, hit: dict[str, Any]) -> Evidence:
    step = f" (step {hit['step']})" if "step" in hit else ""
    action = f" at {hit['action']}" if "action" in hit else ""
    return Evidence("log", f"{waypoint.id} matched{step}{action}", hit["file"], time_ms=hit.get("timeMs"))

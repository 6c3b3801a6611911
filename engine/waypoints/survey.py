"""The survey that matches a folder of waypoints. Every run imports this, so the matcher is imported on first use."""

import os
from typing import TYPE_CHECKING, Any

import msgspec

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.text import plural
from trailsift.surveys import Finding, Session, Survey
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.session.session import reader_of

if TYPE_CHECKING:
    from trailsift.surveys.waypoints import Waypoint


class WaypointSurvey(Survey[dict[str, Any]]):
    def __init__(self, waypoints: "list[Waypoint]") -> None:
        description = f"Screens recognised by {plural(len(waypoints), 'waypoint')}."
        super().__init__({"name": "waypoints", "description": description, "requires_finished_session": True})
        self.waypoints = waypoints
        definition_of(self).handler = self._find

    def _find(self, session: Session) -> list[Finding[dict[str, Any]]]:
        from trailsift.engine.waypoints.notes import notes_on
        from trailsift.surveys.waypoints.findings import findings_in
        from trailsift.surveys.waypoints.screens import JudgedScreens

        screens = JudgedScreens(session, self.waypoints)
        findings = findings_in(screens)
        reader_of(session).aside = msgspec.msgpack.encode(notes_on(screens))
        return findings


def waypoint_survey(directory: str | os.PathLike[str]) -> Survey[dict[str, Any]]:
    """A survey of the waypoints under a folder. A report that ran it has their coverage as its `waypoints`."""
    from trailsift.surveys.waypoints import load_waypoints

    if not (waypoints := load_waypoints(directory)):
        raise UsageError(f"There is no *.waypoint.yaml under {os.fspath(directory)}.")
    return WaypointSurvey(waypoints)

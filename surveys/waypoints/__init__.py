"""Waypoints: rules that recognise an app's screens in the view trees that a session logged."""

from trailsift.surveys.waypoints.definitions import Waypoint
from trailsift.surveys.waypoints.findings import waypoint_findings
from trailsift.surveys.waypoints.loading import load_waypoints

__all__ = ["Waypoint", "load_waypoints", "waypoint_findings"]

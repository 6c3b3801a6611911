"""What survey authors import."""

from typing import TYPE_CHECKING

from trailsift.snapshot.errors import DroppedDataError
from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.surveys.batch import Batch
    from trailsift.surveys.definition import Context, Survey, label_survey, rule, sql_survey, survey
    from trailsift.surveys.evidence import Evidence, redact
    from trailsift.surveys.findings import Finding, Label, ReportedFinding
    from trailsift.surveys.matching import ge, gt, le, lt, one_of
    from trailsift.surveys.query_types import Conditions
    from trailsift.surveys.record import Record
    from trailsift.surveys.records import (
        AnalyticsEvent,
        DeviceLogLine,
        Event,
        LogRecord,
        Objective,
        Request,
        ScreenText,
        Span,
        ToolCall,
    )
    from trailsift.surveys.rules import explain_finding, match_finding
    from trailsift.surveys.session import Session
    from trailsift.surveys.streams import EventStream, StreamRow, event_stream
    from trailsift.surveys.summary import Summary
    from trailsift.surveys.waypoints import load_waypoints, waypoint_findings
else:
    __getattr__ = exports(
        __name__,
        {
            ".batch": ["Batch"],
            ".definition": ["Context", "Survey", "label_survey", "rule", "sql_survey", "survey"],
            ".evidence": ["Evidence", "redact"],
            ".findings": ["Finding", "Label", "ReportedFinding"],
            ".matching": ["ge", "gt", "le", "lt", "one_of"],
            ".query_types": ["Conditions"],
            ".record": ["Record"],
            ".records": [
                "AnalyticsEvent",
                "DeviceLogLine",
                "Event",
                "LogRecord",
                "Objective",
                "Request",
                "ScreenText",
                "Span",
                "ToolCall",
            ],
            ".rules": ["explain_finding", "match_finding"],
            ".session": ["Session"],
            ".streams": ["EventStream", "StreamRow", "event_stream"],
            ".summary": ["Summary"],
            ".waypoints": ["load_waypoints", "waypoint_findings"],
        },
    )

__all__ = [
    "AnalyticsEvent",
    "Batch",
    "Conditions",
    "Context",
    "DeviceLogLine",
    "DroppedDataError",
    "Event",
    "EventStream",
    "Evidence",
    "Finding",
    "Label",
    "LogRecord",
    "Objective",
    "Record",
    "ReportedFinding",
    "Request",
    "ScreenText",
    "Session",
    "Span",
    "StreamRow",
    "Summary",
    "Survey",
    "ToolCall",
    "event_stream",
    "explain_finding",
    "ge",
    "gt",
    "label_survey",
    "le",
    "load_waypoints",
    "lt",
    "match_finding",
    "one_of",
    "redact",
    "rule",
    "sql_survey",
    "survey",
    "waypoint_findings",
]

"""What survey authors import."""

from typing import TYPE_CHECKING

from trailsift.snapshot.errors import DroppedDataError
from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.surveys.define.definition import Batch, Context, Survey, label_survey, sql_survey, survey
    from trailsift.surveys.define.findings import Finding, Label, ReportedFinding
    from trailsift.surveys.define.rules import explain_finding, match_finding, rule
    from trailsift.surveys.define.streams import EventStream, StreamRow, event_stream
    from trailsift.surveys.query.matching import ge, gt, le, lt, one_of
    from trailsift.surveys.query.types import Conditions
    from trailsift.surveys.records.evidence import Evidence, redact
    from trailsift.surveys.records.kinds import (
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
    from trailsift.surveys.records.record import Record
    from trailsift.surveys.records.summary import Summary
    from trailsift.surveys.session.session import Session
    from trailsift.surveys.waypoints import load_waypoints, waypoint_findings
else:
    __getattr__ = exports(
        __name__,
        {
            ".define.definition": ["Batch", "Context", "Survey", "label_survey", "sql_survey", "survey"],
            ".records.evidence": ["Evidence", "redact"],
            ".define.findings": ["Finding", "Label", "ReportedFinding"],
            ".query.matching": ["ge", "gt", "le", "lt", "one_of"],
            ".query.types": ["Conditions"],
            ".records.record": ["Record"],
            ".records.kinds": [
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
            ".define.rules": ["explain_finding", "match_finding", "rule"],
            ".session.session": ["Session"],
            ".define.streams": ["EventStream", "StreamRow", "event_stream"],
            ".records.summary": ["Summary"],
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

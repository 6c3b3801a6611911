"""Query fields as an editor and mypy see them. `queries.COLLECTIONS` says what each one means."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from trailsift.surveys.query.matching import NumberComparison, OneOf
from trailsift.surveys.records import kinds

Text = str | re.Pattern[str] | OneOf | Callable[[str], object]
Number = float | NumberComparison | OneOf | re.Pattern[str] | Callable[[Any], object]
Flag = bool | Callable[[bool], object]
Subset = Mapping[str, Any] | OneOf | Callable[[dict[str, Any]], object]
Headers = Mapping[str, Text] | Callable[[dict[str, str]], object]


class _Query(TypedDict, total=False):
    sql: str


class NetworkQuery(_Query, total=False):
    method: Text | Sequence[str]
    url: Text
    host: Text
    path: Text
    query: Text
    status: Number | Literal["ok", "error", "failed"]
    duration_ms: Number
    request_body: Text
    response_body: Text
    request_headers: Headers
    response_headers: Headers
    where: Callable[[kinds.Request], object]


class AnalyticsQuery(_Query, total=False):
    name: Text
    source: Text
    stream: Text
    properties: Subset
    contains: Text
    where: Callable[[kinds.AnalyticsEvent], object]


class EventQuery(_Query, total=False):
    stream: Text
    data: Any
    contains: Text
    where: Callable[[kinds.Event], object]


class ToolQuery(_Query, total=False):
    name: Text
    successful: Flag
    args: Subset
    device_name: Text
    duration_ms: Number
    where: Callable[[kinds.ToolCall], object]


class ObjectiveQuery(_Query, total=False):
    prompt: Text
    status: Literal["complete", "failed", "unknown"] | re.Pattern[str] | OneOf | Callable[[str], object]
    recorded_tool: Text
    where: Callable[[kinds.Objective], object]


class LogQuery(_Query, total=False):
    type: Text | Sequence[str]
    duration_ms: Number
    contains: Text
    where: Callable[[kinds.LogRecord[Any]], object]


class ScreenTextQuery(_Query, total=False):
    text: Text
    source: Text
    capture_id: Text
    visible: Flag
    where: Callable[[kinds.ScreenText], object]


class DeviceLogQuery(_Query, total=False):
    text: Text
    level: Text | Sequence[str]
    tag: Text
    pid: Number
    message: Text
    where: Callable[[kinds.DeviceLogLine], object]


class TraceQuery(_Query, total=False):
    name: Text
    category: Text
    args: Subset
    duration_us: Number
    where: Callable[[kinds.Span], object]


class Queries(TypedDict, total=False):
    """One query, or a list of them, for any of the collections that a rule can ask."""

    network: NetworkQuery | Sequence[NetworkQuery]
    analytics: AnalyticsQuery | Sequence[AnalyticsQuery]
    events: EventQuery | Sequence[EventQuery]
    tools: ToolQuery | Sequence[ToolQuery]
    objectives: ObjectiveQuery | Sequence[ObjectiveQuery]
    screen_text: ScreenTextQuery | Sequence[ScreenTextQuery]
    device_log: DeviceLogQuery | Sequence[DeviceLogQuery]
    trailblaze_logs: LogQuery | Sequence[LogQuery]
    trace: TraceQuery | Sequence[TraceQuery]


class Conditions(Queries, total=False):
    """Everything that a rule can say."""

    at_least: int
    in_order: Sequence[Queries]
    within_ms: int
    any_of: Sequence["Conditions"]
    all_of: Sequence["Conditions"]
    absent: Queries
    evidence: Literal["first", "all"]

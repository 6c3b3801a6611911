"""Rows as Python sees them. `schema.py` says what each column means, and a test holds these to it."""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

# A row of any table or query, for code that does not know which, or that builds one up a column at a time.
Row = dict[str, Any]
# The same to a function that only reads it, which then takes the typed rows below too.
RowView = Mapping[str, Any]


class SessionRow(TypedDict):
    """A row of `sessions` as a shard holds it. JSON is text."""

    session_id: str
    title: str | None
    trail_id: str | None
    test_key: str | None
    target: str | None
    platform: str | None
    device: str | None
    device_classifiers: list[str]
    driver: str | None
    app_id: str | None
    app_version: str | None
    outcome: str
    failed: bool
    failure_reason: str | None
    self_healed: bool
    started_at_ms: int | None
    ended_at_ms: int | None
    duration_ms: int | None
    build: str | None
    tags: str
    metadata: str
    ci_job_id: str | None
    ci_agent_name: str | None
    ci_zip_filename: str | None
    ci_result: str | None
    ci_context: str | None
    event_streams: list[str]
    has_network_capture: bool
    has_device_log: bool
    has_screen_text: bool
    captured_streams: list[str]
    gaps: str
    kept: list[str]
    redacted: bool
    fingerprint: str
    format: str | None
    branch: str | None
    test_file: str | None
    stack_trace: str | None
    result_file: str | None
    result_line: int | None
    test_method: str | None
    stated_attempt: int | None
    retry_of: str | None
    captured: list[str] | None
    capture_advice: str | None
    detail: int | None


class ProblemRow(TypedDict):
    """A row of `problems`, without its session."""

    file: str
    line: int | None
    kind: str
    message: str
    # The tables whose readers it matters to. Without any, it matters to all.
    concerns: NotRequired[list[str] | None]

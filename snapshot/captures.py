"""The kinds of capture, each declared once. A kind that a session's format does not name was not captured."""

from collections.abc import Collection
from typing import NamedTuple

from trailsift.snapshot import schema
from trailsift.snapshot.rows import RowView
from trailsift.snapshot.schema import Table


class Capture(NamedTuple):
    table: Table
    # What to say of a session that lacks it.
    lacking: str
    # The column of `sessions` that tells whether it ran, for the kinds that have one.
    flag: str | None = None

    @property
    def name(self) -> str:
        return self.table.name


CAPTURES = {
    capture.name: capture
    for capture in (
        Capture(schema.TRAILBLAZE_LOGS, "it is not a Trailblaze run, so it has none of that runner's logs"),
        Capture(schema.OBJECTIVES, "no steps were recorded"),
        Capture(schema.TOOLS, "no tool calls were recorded"),
        Capture(schema.LLM_CALLS, "no model calls were recorded"),
        Capture(schema.NETWORK, "network traffic was never captured", "has_network_capture"),
        Capture(schema.ANALYTICS, "no analytics were captured"),
        Capture(schema.EVENTS, "no event stream was captured"),
        Capture(schema.SCREEN_TEXT, "no screen text was captured", "has_screen_text"),
        Capture(schema.DEVICE_LOG, "no device log was captured", "has_device_log"),
        Capture(schema.TRACE, "no timing spans were captured"),
    )
}
FLAGS = {capture.name: capture.flag for capture in CAPTURES.values() if capture.flag}
# What every Trailblaze session has, since the runner's own logs hold it.
FROM_RUNNER_LOGS = ("trailblaze_logs", "objectives", "tools", "llm_calls")


def captured_in(session: RowView) -> Collection[str]:
    """The kinds that ran, for a stored row of `sessions`. Store format 1 did not record whether `trace` did."""
    if (named := session["captured"]) is not None:
        return named  # type: ignore[no-any-return]
    flagged = [name for name, flag in FLAGS.items() if session[flag]]
    return [*FROM_RUNNER_LOGS, *flagged, *kinds_in_streams(session["captured_streams"])]


def kinds_in_streams(streams: Collection[str]) -> list[str]:
    return ["analytics"] * any(map(is_analytics, streams)) + ["events"] * bool(streams)


def lacking(name: str, advice: str | None) -> str:
    """Why a session has no records of a kind, with its format's word on how to get them."""
    return CAPTURES[name].lacking + (f" ({advice})" if advice else "")


def is_analytics(stream: str) -> bool:
    return "analytic" in stream.lower()


def is_in_app_network(stream: str) -> bool:
    return "network" in stream.lower()

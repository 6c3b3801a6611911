"""The lines of a trace's `.trace` files, and the versions of them that are understood."""

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.jsonio import Json, JsonObject, members, whole

OLDEST_VERSION, NEWEST_VERSION = 6, 10
# The test runner's own events. Each browser context has another file.
RUNNER_FILE = "test.trace"


class OtherVersion(UnreadableError):
    """A trace that would be misread."""


class Snapshot(msgspec.Struct, rename="camel", gc=False):
    call_id: str | None = None
    phase: str | None = None
    snapshot_name: str | None = None
    page_id: str | None = None
    frame_id: str | None = None
    timestamp: float | None = None
    html: Json = None


class TraceEvent(msgspec.Struct, rename="camel", gc=False):
    """The fields of all types of event. Times are in milliseconds, on a clock that starts with the process."""

    type: str = ""
    call_id: str | None = None
    step_id: str | None = None
    parent_id: str | None = None
    page_id: str | None = None
    start_time: float | None = None
    end_time: float | None = None
    time: float | None = None
    timestamp: float | None = None
    monotonic_time: float | None = None
    wall_time: float | None = None
    method: str | None = None
    title: str | None = None
    subtitle: str | None = None
    api_name: str | None = None
    params: msgspec.Raw = jsonio.ABSENT
    error: Json = None
    message: str | None = None
    message_type: str | None = None
    text: str | None = None
    base64: str | None = None
    location: Json = None
    # A frame's image. Before version 9 it is named by `sha1`, in `resources/`.
    file: str | None = None
    sha1: str | None = None
    snapshot: Snapshot | None = None
    version: int | None = None
    browser_name: str | None = None
    playwright_version: str | None = None
    options: Json = None
    annotations: Json = None


EVENT = msgspec.json.Decoder(TraceEvent)


def check_version(version: int | None, release: str | None) -> None:
    if version is None or OLDEST_VERSION <= version <= NEWEST_VERSION:
        return
    remedy = "Upgrade trailsift" if version > NEWEST_VERSION else "Record it with Playwright 1.40 or later"
    raise OtherVersion(
        f"it is a Playwright trace of format {version}{f', from Playwright {release}' if release else ''}, and this "
        f"trailsift reads formats {OLDEST_VERSION} to {NEWEST_VERSION}. {remedy}"
    )


def resource_name(file: str | None, sha1: str | None) -> str | None:
    return file or (sha1 and f"resources/{sha1}")


def first_event(head: bytes) -> JsonObject:
    event = members(jsonio.parse_or_none(head.partition(b"\n")[0]))
    check_version(whole(event.get("version")), jsonio.text(event.get("playwrightVersion")))
    return event

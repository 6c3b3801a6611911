"""Signs that a capture lost data or never ran: loss markers, capture notices, and files that were refused."""

import re
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.trailblaze.events import stream_files
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.network import NETWORK_FILE
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems
from trailsift.snapshot.text import cut

LOSS_MARKER = re.compile(r"capture-incomplete(?:\.([^/]+))?\.txt", re.IGNORECASE)
_CAPTURE_FILES = {
    "logs": LOG_FILE,
    "network": NETWORK_FILE,
    "events": re.compile("events", re.IGNORECASE),
    "streams": LOSS_MARKER,
    "device_log": re.compile(r"device(-[^/]+)?\.log|logcat\.txt|system_log\.txt", re.IGNORECASE),
    "trace": re.compile(r"trace\.json", re.IGNORECASE),
    "screen_text": re.compile(r"visible-strings\.ndjson", re.IGNORECASE),
}


def note_loss_markers(files: SessionFiles, problems: Problems) -> None:
    for marker in filter(None, map(LOSS_MARKER.fullmatch, sorted(files.sizes))):
        try:
            reason = files.read_text(marker[0]).strip().partition("\n")[0].strip()
        except UnreadableError:
            reason = ""
        message = "the capture lost data" + (f" ({cut(reason, 200)})" if reason else "")
        problems.lost("loss_marker", marker[0], None, message, "events" if marker[1] else "streams", marker[1])


def note_refused_files(files: SessionFiles, problems: Problems) -> None:
    for name, reason in sorted(files.refused.items()):
        capture = next((capture for capture, pattern in _CAPTURE_FILES.items() if pattern.fullmatch(name)), None)
        if stream := stream_files([name]).get(name):
            problems.lost("unreadable", name, None, reason, "events", stream)
        elif capture:
            problems.lost("unreadable", name, None, reason, capture)
        else:
            problems.note("unreadable", name, None, reason)


def has_notices(stream: str) -> bool:
    return "capture-notices" in stream.lower()


def note_capture_notices(events: dict[str, list[Any]], problems: Problems) -> None:
    streams = {stream for stream in set(events.get("stream", ())) if has_notices(stream)}
    for at, stream in enumerate(events["stream"] if streams and "envelope" in events else ()):
        if stream in streams:
            notice = jsonio.members(jsonio.parse_or_none(events["envelope"][at] or ""))
            if missing := jsonio.text(notice.get("stream")):
                why = jsonio.text(notice.get("message"))
                message = f"{missing} was not captured" + (f" ({cut(why, 200)})" if why else "")
                problems.lost("not_captured", events["file"][at], events["line"][at], message, "events", missing)

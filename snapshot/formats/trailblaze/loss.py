"""Signs that a capture lost data or never ran: loss markers, capture notices, and files that were refused."""

import re
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.trailblaze.device_log import DEVICE_LOG_FILE
from trailsift.snapshot.formats.trailblaze.events import stream_files
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.logs import may_hold_status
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
    "device_log": DEVICE_LOG_FILE,
    "trace": re.compile(r"trace\.json", re.IGNORECASE),
    "screen_text": re.compile(r"visible-strings\.ndjson", re.IGNORECASE),
    "summary": re.compile(r"(session_result|host_ci_context)\.json", re.IGNORECASE),
}
_SET_ASIDE_ENDINGS = (".gz", ".zst", ".bz2", ".xz", ".br", ".lz4", ".zip", *(f".{digit}" for digit in range(10)))
_READ_GZIPPED = re.compile(r"(network|events/).*\.ndjson|.*\.(log|txt)", re.IGNORECASE)


def note_loss_markers(files: SessionFiles, problems: Problems) -> None:
    for marker in filter(None, map(LOSS_MARKER.fullmatch, sorted(files.sizes))):
        try:
            reason = files.read_text(marker[0]).strip().partition("\n")[0].strip()
        except UnreadableError:
            reason = ""
        message = "the capture lost data" + (f" ({cut(reason, 200)})" if reason else "")
        problems.lost("loss_marker", marker[0], None, message, "events" if marker[1] else "streams", marker[1])


def note_unread_files(files: SessionFiles, problems: Problems) -> None:
    """Files that were refused, and captures that were compressed or rotated into a form that is not read."""
    for name, reason in sorted(files.refused.items()):
        if not _note_lost(name, name, reason, problems):
            problems.note("unreadable", name, None, reason)
    for name in sorted(name for name in files.sizes if name.endswith(_SET_ASIDE_ENDINGS)):
        plain, _, ending = name.rpartition(".")
        if ending.isdigit() or plain.rpartition(".")[2].isdigit():
            _note_lost(
                name, re.sub(r"\.\d+(\.\w+)?$", "", name), "a rotated file is not read; join the parts", problems
            )
        elif not files.sizes.get(plain) and not (ending == "gz" and _READ_GZIPPED.fullmatch(plain)):
            _note_lost(name, plain, "it is compressed, and is not read; unpack it first", problems)


def _note_lost(name: str, usual_name: str, reason: str, problems: Problems) -> bool:
    """Says whether the file is one of a capture."""
    stream = stream_files({usual_name: 1}).get(usual_name)
    captures = (capture for capture, pattern in _CAPTURE_FILES.items() if pattern.fullmatch(usual_name))
    if (capture := "events" if stream else next(captures, None)) is None:
        return False
    problems.lost("unreadable", name, None, reason, capture, stream)
    if capture == "logs" and may_hold_status(usual_name):
        problems.note_gap("unreadable", name, None, reason, "summary")
    return True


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

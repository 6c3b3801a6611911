"""Captures with holes in them, where finding nothing proves nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.surveys import Finding, Session, survey

_CAPTURE_NAMES = {"streams": "network and events", "summary": "the summary"}


@dataclass(frozen=True)
class LostCapture:
    # The stream, or else the kind of capture.
    capture: str
    kind: str


@survey(warning=True)
def lost_captures(session: Session) -> Iterator[Finding[LostCapture]]:
    """Captures that reported losing data, and lines or files that cannot be read."""
    for gap in session.gaps:
        # A cut-off last line is how a capture normally ends, and one that never ran has lost nothing.
        if gap.kind in ("loss_marker", "unreadable"):
            capture = gap.stream or _CAPTURE_NAMES.get(gap.capture, gap.capture)
            place = session.evidence(gap.reason, gap.file, line=gap.line)
            yield Finding(f"Data is missing from {capture}", evidence=[place], data=LostCapture(capture, gap.kind))

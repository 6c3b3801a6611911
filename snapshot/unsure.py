"""Sessions whose own summary could not be read whole, and which a filter may therefore leave out wrongly."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import build_of
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.problems import Gap, decode_gaps
from trailsift.snapshot.rows import RowView

# For a row of `sessions`.
IS_UNSURE_SQL = """contains(gaps, '"capture":"summary"')"""


def why_unsure(gaps: Iterable[Gap] | str) -> str | None:
    """Why a session's outcome, build, platform or test may be wrong. It takes `sessions.gaps` as it is stored, too."""
    listed = decode_gaps(gaps) if isinstance(gaps, str) else gaps
    return next((gap.reason for gap in listed if gap.capture == "summary"), None)


def could_pass(filter: SessionFilter, session: RowView) -> bool:
    """Whether a row of `sessions` might pass if its summary were whole. What the user's tags say of it is sure."""
    unknown: dict[str, Any] = {name: () for name in ("platform", "device", "app_id", "target") if not session[name]}
    if session["started_at_ms"] is None:
        unknown.update(after=None, before=None)
    if build_of(jsonio.loads(session["tags"]), None, None) is None:
        unknown["build"] = ()
    return replace(filter, outcome=(), trail=(), **unknown).matches(session)

"""Checks against a session directory that is still being written."""

from trailsift.engine.live.finished_only import finished_only_problems
from trailsift.engine.live.result import CheckResult
from trailsift.engine.live.session import LiveSession
from trailsift.snapshot.errors import FinishedSessionRequiredError

__all__ = ["CheckResult", "FinishedSessionRequiredError", "LiveSession", "finished_only_problems"]

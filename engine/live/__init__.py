"""Checks against a session directory that is still being written."""

from trailsift.engine.live.errors import FinishedSessionRequiredError
from trailsift.engine.live.finished_only import finished_only_problems
from trailsift.engine.live.result import CheckResult
from trailsift.engine.live.session import LiveSession

__all__ = ["CheckResult", "FinishedSessionRequiredError", "LiveSession", "finished_only_problems"]

"""What a step's log says about the step."""

from collections.abc import Mapping
from typing import Any

from trailsift.snapshot.jsonio import members, text

_PHASE_FLAGS = {"isSetup": "deviceSetup", "isTrailhead": "trailhead", "isTeardown": "teardown"}


def prompt_of(log: Mapping[str, Any]) -> str:
    step = members(log.get("promptStep"))
    return text(step.get("step"), step.get("verify"), step.get("prompt"), log.get("description")) or ""


def flagged_phase(log: Mapping[str, Any]) -> str | None:
    step = members(log.get("promptStep"))
    return next((phase for flag, phase in _PHASE_FLAGS.items() if step.get(flag) is True), None)

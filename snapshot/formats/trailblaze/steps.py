"""What a step's log says about the step."""

from trailsift.snapshot.jsonio import JsonView, members, text

_PHASE_FLAGS = {"isSetup": "deviceSetup", "isTrailhead": "trailhead", "isTeardown": "teardown"}


def prompt_of(log: JsonView) -> str:
    step = members(log.get("promptStep"))
    return text(step.get("step"), step.get("verify"), step.get("prompt"), log.get("description")) or ""


def flagged_phase(log: JsonView) -> str | None:
    step = members(log.get("promptStep"))
    return next((phase for flag, phase in _PHASE_FLAGS.items() if step.get(flag) is True), None)

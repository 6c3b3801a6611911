"""The trail's steps, from their start and completion logs."""

from trailsift.snapshot.formats.trailblaze.logs import Log
from trailsift.snapshot.jsonio import JsonView, items, members, text
from trailsift.snapshot.rows import Row

_PHASE_FLAGS = {"isSetup": "deviceSetup", "isTrailhead": "trailhead", "isTeardown": "teardown"}


def prompt_of(log: JsonView) -> str:
    step = members(log.get("promptStep"))
    return text(step.get("step"), step.get("verify"), step.get("prompt"), log.get("description")) or ""


def flagged_phase(log: JsonView) -> str | None:
    step = members(log.get("promptStep"))
    return next((phase for flag, phase in _PHASE_FLAGS.items() if step.get(flag) is True), None)


def objective_rows(logs: list[Log]) -> list[Row]:
    rows: list[Row] = []
    for log in logs:
        if log.type == "ObjectiveStartLog":
            rows.append(_started(log, step=len(rows) + 1))
        elif log.type == "ObjectiveCompleteLog":
            prompt, result = prompt_of(log.fields), members(log.fields.get("objectiveResult"))
            unfinished = [row for row in rows if row["status"] == "unknown"]
            if candidates := [row for row in unfinished if row["prompt"] == prompt] or unfinished:
                explanation = text(result.get("llmExplanation"))
                candidates[-1].update(log.place, status=_status(result), end_ms=log.time_ms, explanation=explanation)
    return rows


def _started(log: Log, step: int) -> Row:
    recorded = items(members(members(log.fields.get("promptStep")).get("recording")).get("tools"))
    return {
        **log.place,
        "step": step,
        "prompt": prompt_of(log.fields),
        "status": "unknown",
        "phase": flagged_phase(log.fields),
        "recorded_tools": [name for tool in recorded if (name := text(members(tool).get("name")))],
        "start_ms": log.time_ms,
        "start_log": log.file,
    }


def _status(result: JsonView) -> str:
    result_class = text(result.get("class")) or ""
    return "complete" if ".Success." in result_class else "failed" if ".Failure." in result_class else "unknown"

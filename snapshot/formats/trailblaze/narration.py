"""Trailblaze's logs as moments of a timeline. The viewer's `sources/moments.js` makes the same."""

from collections.abc import Callable, Container, Sequence

from trailsift.snapshot.formats.narration import Moment, Narration, RunnerLog
from trailsift.snapshot.formats.trailblaze.screen_text import picture_of
from trailsift.snapshot.jsonio import Json, JsonObject, dumps, items, members, text, whole

_RECORDING = "recording.trail.yaml"
_SNAPSHOTS = {"final_screenshot": "Final screen", "failure_screenshot": "Screen at failure"}
_SWIPES = {"UP": (0, -1), "DOWN": (0, 1), "LEFT": (-1, 0), "RIGHT": (1, 0)}
_MESSAGES = {"instructions": "instructions", "systemPrompt": "system", "userMessage": "user"}
_MESSAGES |= {"completion": "assistant", "actions": "chose"}
# For each session: why it ended, if that was no failure with a message, and the build of its app.
TOLD_SQL = """
SELECT session_id,
    arg_max_null(coalesce(
        status ->> 'cancellationMessage', status ->> 'message',
        'Reached the limit of ' || (status ->> 'maxCalls') || concat(' LLM calls in: ', status ->> 'objectivePrompt')
    ), index) FILTER ((status ->> 'class') LIKE '%.Ended.%'),
    arg_min(coalesce(status ->> '$.targetAppInfo.buildNumber', status ->> '$.targetAppInfo.versionCode'), index)
FROM (
    SELECT session_id, index, fields -> 'sessionStatus' AS status
    FROM trailblaze_logs WHERE type = 'TrailblazeSessionStatusChangeLog'
) GROUP BY session_id"""


def _short_class(value: Json) -> str:
    return (text(members(value).get("class")) or "").rpartition(".")[2]


def _arguments(tool: Json) -> Json:
    fields = members(tool)
    return fields.get("raw") or {key: value for key, value in fields.items() if key not in ("class", "toolName", "raw")}


def _mark(action: JsonObject, width: int, height: int) -> tuple[str, list[float]] | None:
    ends = [whole(action.get(key)) for key in ("startX", "startY", "endX", "endY")]
    if any(end is not None for end in ends):
        return "swipe", [end or 0 for end in ends]
    if direction := _SWIPES.get(text(action.get("direction")) or ""):
        dx, dy = direction[0] * 0.25, direction[1] * 0.2
        return "swipe", [width * (0.5 - dx), height * (0.5 - dy), width * (0.5 + dx), height * (0.5 + dy)]
    # An assertion that found nothing is logged at the origin, which is no place to mark.
    if not any(point := [float(whole(action.get(key)) or 0) for key in "xy"]):
        return None
    if _short_class(action) != "AssertCondition":
        return "tap", point
    return "unmet" if action.get("succeeded") is False else "met", point


def _moment(log: RunnerLog, names: Container[str]) -> Moment:
    fields = log.fields
    moment = Moment("log", log.file, time_ms=log.time_ms, name=log.type, log=fields)
    moment.group, moment.device_name = text(fields.get("traceId")), text(fields.get("deviceName"))
    moment.duration_ms = whole(fields.get("durationMs"))
    moment.image = picture_of(fields, names)
    moment.screenshot = text(fields.get("screenshotFile")) or moment.image
    width, height = whole(fields.get("deviceWidth")) or 0, whole(fields.get("deviceHeight")) or 0
    moment.size = (width, height) if width > 0 and height > 0 else None
    moment.tree_is_partial = members(fields.get("captureCoverage")).get("looksTruncated") is True
    moment.said = [(role, fields[key]) for key, role in _MESSAGES.items() if fields.get(key)]
    # The view tree shows the strings of the screen.
    for key in ("frameTrees", "visibleStrings"):
        fields.pop(key, None)

    if log.type == "MaestroDriverLog":
        action = members(fields.get("action"))
        moment.kind, moment.name = "action", _short_class(action) or "Action"
        moment.args = {key: value for key, value in action.items() if key not in ("class", "succeeded")}
        moment.failed = action.get("succeeded") is False
        # Attempts at one assertion are the same action, wherever they looked and however they ended.
        moment.subject = text(action.get("conditionDescription")) or dumps(action)
        moment.mark = moment.size and _mark(action, *moment.size)
    elif log.type == "TrailblazeSnapshotLog":
        name = text(fields.get("displayName")) or "Snapshot"
        moment.kind, moment.name = "snapshot", _SNAPSHOTS.get(name, name)
    elif log.type == "SelfHealInvokedLog":
        result = members(fields.get("recordingResult"))
        tool = result.get("failedTool")
        moment.kind, moment.name = "heal", "Self-heal"
        moment.args = {"failedTool": text(*map(members(tool).get, ("name", "toolName"))) or tool} if tool else {}
        moment.error = text(members(result.get("failureResult")).get("errorMessage"))
    elif tool_name := text(fields.get("toolName")):
        moment.kind, moment.name = "tool", tool_name
        moment.args = _arguments(tool) if (tool := fields.get("trailblazeTool")) else fields.get("toolArgs") or {}
        moment.error = text(fields.get("exceptionMessage"), fields.get("errorMessage"))
        successful = False if fields.get("errorMessage") else fields.get("successful")
        moment.failed = not successful if isinstance(successful, bool) else None
        planned = items(fields.get("executableTools"))
        moment.planned = [(text(members(e).get("toolName")) or _short_class(e), _arguments(e)) for e in planned]
    return moment


def narrate(logs: Sequence[RunnerLog], read_text: Callable[[str], str], names: Container[str]) -> Narration:
    statuses = [members(log.fields.get("sessionStatus")) for log in logs]
    started = next((status for status in statuses if _short_class(status) == "Started"), {})
    device = members(started.get("trailblazeDeviceInfo"))
    width, height = whole(device.get("widthPixels")), whole(device.get("heightPixels"))
    facts = {
        "Trail file": text(started.get("trailFilePath")),
        "Trail source": text(started.get("trailSourceUrl")),
        "Device instance": text(members(device.get("trailblazeDeviceId")).get("instanceId")),
        "Driver": text(device.get("trailblazeDriverType")),
        "Screen": f"{width} \N{MULTIPLICATION SIGN} {height}" if width else None,
    }
    documents = [
        ("config", "Configuration", started.get("trailConfig")),
        ("config", "Trail", started.get("rawYaml")),
        ("recording", _RECORDING, read_text(_RECORDING)),
    ]
    return Narration(
        moments=[_moment(log, names) for log in logs],
        facts=[(label, value) for label, value in facts.items() if value],
        stack_trace=text(*(status.get("exceptionStackTrace") for status in reversed(statuses))),
        documents=[document for document in documents if document[2]],
    )

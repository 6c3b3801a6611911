"""The pictures of a run, each with what was being done at that moment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import yaml
from PIL import Image

from trailsift.snapshot.jsonio import members, text, whole

_CAPTURES = ("MaestroDriverLog", "AgentDriverLog", "TrailblazeSnapshotLog")
_PHASES = {"isSetup": "Setup", "isTrailhead": "Trailhead", "isTeardown": "Teardown"}
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
MOST_PIXELS = 50_000_000


@dataclass(frozen=True)
class Frame:
    content: bytes
    size: tuple[int, int]
    time_ms: int
    step: str
    action_name: str
    action: dict[str, Any]
    device_size: tuple[int, int] | None
    tool_yaml: str | None
    by_llm: bool
    failed: bool

    def image(self) -> Image.Image:
        return open_image(self.content).convert("RGB")


def open_image(content: bytes) -> Image.Image:
    """Raises `OSError` for anything but an ordinary picture of a sane size."""
    try:
        image = Image.open(BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise OSError(f"it has over {MOST_PIXELS:,} pixels")
        image.load()
    except (Image.DecompressionBombError, SyntaxError, ValueError) as error:
        raise OSError(str(error)) from None
    return image


def _type(log: dict[str, Any]) -> str:
    return (text(log.get("class")) or "").rpartition(".")[2]


def _tool_yaml(log: dict[str, Any]) -> str:
    tool = members(log.get("trailblazeTool"))
    arguments = tool.get("raw", {key: value for key, value in tool.items() if key not in ("class", "toolName")})
    call = {log["toolName"]: arguments} if arguments else log["toolName"]
    return yaml.safe_dump([call], allow_unicode=True, sort_keys=False, width=10_000).rstrip()


def _with_steps(records: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each record with the title of its step, numbered as on the run's page."""
    title, prompt, number, healed = "", None, 0, False
    for record in records:
        log = record["log"]
        if _type(log) in ("SelfHealInvokedLog", "AttemptAiFallbackLog"):
            healed = True
        elif _type(log) == "ObjectiveCompleteLog":
            healed = healed and "Success" not in str(members(log.get("objectiveResult")).get("class"))
        elif _type(log) == "ObjectiveStartLog":
            step = members(log.get("promptStep"))
            words = text(step.get("step"), step.get("verify"), step.get("prompt"), "")
            if not (healed and words == prompt):
                phase = next((name for flag, name in _PHASES.items() if step.get(flag) is True), None)
                number += phase is None
                title, prompt, healed = f"{phase or f'Step {number}'}: {words}", words, False
        yield record, title


def frames_of(logs: list[dict[str, Any]], read_image: Callable[[str], bytes | None]) -> tuple[list[Frame], list[str]]:
    """The frames of `{file, timeMs, log}` records, and the logs whose screenshot is missing or not a picture."""
    records = sorted(logs, key=lambda record: (record["timeMs"] is None, record["timeMs"] or 0))
    traced = [(trace, record["log"]) for record in records if (trace := text(record["log"].get("traceId")))]
    tools = {trace: log for trace, log in traced if _type(log) == "TrailblazeToolLog" and text(log.get("toolName"))}
    asked = {trace for trace, log in traced if _type(log) == "TrailblazeLlmRequestLog"}
    frames: list[Frame] = []
    missing = []
    for record, step in _with_steps(records):
        log = record["log"]
        if _type(log) not in _CAPTURES or not (reference := text(log.get("screenshotFile"))):
            continue
        content = read_image(reference) or b""
        try:
            size = open_image(content).size
        except OSError:
            missing.append(record["file"])
            continue
        action, trace = members(log.get("action")), text(log.get("traceId")) or ""
        width, height = whole(log.get("deviceWidth")) or 0, whole(log.get("deviceHeight")) or 0
        frames.append(
            Frame(
                content,
                size,
                time_ms=record["timeMs"] or (frames[-1].time_ms if frames else 0),
                step=step,
                action_name=_type(action) or text(log.get("displayName")) or "Snapshot",
                action=action,
                device_size=(width, height) if width > 0 and height > 0 else None,
                tool_yaml=_tool_yaml(tools[trace]) if trace in tools else None,
                by_llm=trace in asked,
                failed=tools.get(trace, {}).get("successful") is False,
            )
        )
    return frames, missing

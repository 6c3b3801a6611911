"""The pictures of a run, each with what was being done at that moment."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import yaml
from PIL import Image

from trailsift.engine.report.timeline import Timeline
from trailsift.snapshot.formats.narration import Moment

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
MOST_PIXELS = 50_000_000


@dataclass(frozen=True)
class Frame:
    content: bytes
    size: tuple[int, int]
    time_ms: int
    step: str
    action_name: str
    # As a `Moment` has them.
    mark: tuple[str, list[float]] | None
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


def _tool_yaml(tool: Moment) -> str:
    call = {tool.name: tool.args} if tool.args else tool.name
    return yaml.safe_dump([call], allow_unicode=True, sort_keys=False, width=10_000).rstrip()


def _step_title(timeline: Timeline, time_ms: int) -> str:
    """That of the innermost step that was running, or else of the last to begin."""
    begun = [step for step in timeline.steps if step.time_ms is not None and step.time_ms <= time_ms]
    running = [step for step in begun if step.end_ms is not None and time_ms <= step.end_ms]
    return (running or begun)[-1].title if begun else ""


def frames_of(timeline: Timeline, read_image: Callable[[str], bytes | None]) -> tuple[list[Frame], list[str]]:
    """The frames, and the files that name a screenshot which is missing or not a picture."""
    # Of a tool and those that it called, the last to report says most about the screen.
    tools = {each.group: each for each in timeline.moments if each.kind == "tool" and each.failed is not None}
    asked = {each.group for each in timeline.moments if each.kind == "llm" and each.group}
    frames, missing, last_tool = [], [], None
    for moment in timeline.moments:
        last_tool = moment if moment.kind == "tool" else last_tool
        if moment.kind not in ("action", "snapshot", "frame") or not moment.screenshot:
            continue
        content = read_image(moment.screenshot) or b""
        try:
            size = open_image(content).size
        except OSError:
            missing.append(moment.file)
            continue
        tool = last_tool if moment.kind == "frame" else tools.get(moment.group) if moment.group else None
        frames.append(
            Frame(
                content,
                size,
                time_ms=moment.time_ms or 0,
                step=_step_title(timeline, moment.time_ms or 0),
                action_name=moment.name or "",
                mark=moment.mark,
                device_size=moment.size,
                tool_yaml=_tool_yaml(tool) if tool else None,
                by_llm=moment.group in asked,
                failed=bool(tool and tool.failed),
            )
        )
    return frames, missing

"""What a runner's own logs add to the tables, in terms that are the same for every format."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from trailsift.snapshot.jsonio import Json, JsonObject


class RunnerLog(NamedTuple):
    """A row of `trailblaze_logs`, with its fields parsed."""

    file: str
    type: str
    time_ms: int | None
    fields: JsonObject


class Moment(msgspec.Struct, rename="camel", omit_defaults=True):
    """Something that happened in a run. A tool or a model call takes its facts from its table.

    Attributes:
        kind: An `action` is what a driver did on the device, a `snapshot` a screen that the test asked for, a `frame`
            a screen that was merely seen, and a `log` anything else.
        group: Moments of one group are one row of the timeline.
        subject: Actions in a row with the same subject are repeats.
        screenshot: How the runner names the picture, which may be a URL. `image` is its file in the session.
        size: The screen's width and height, in the units of `mark`.
        mark: Where to draw on the screen: `tap`, `met` or `unmet` with a point, or `swipe` with both its ends.
        planned: The name and arguments of each tool that this one meant to call.
        said: The role and text of each message to or from a model.
    """

    kind: Literal["tool", "llm", "action", "heal", "snapshot", "frame", "log"]
    file: str
    line: int | None = None
    time_ms: int | None = None
    name: str | None = None
    args: Json = None
    failed: bool | None = None
    error: str | None = None
    duration_ms: int | None = None
    device_name: str | None = None
    group: str | None = None
    subject: str | None = None
    screenshot: str | None = None
    image: str | None = None
    size: tuple[int, int] | None = None
    mark: tuple[str, list[float]] | None = None
    tree_is_partial: bool = False
    planned: list[tuple[str, Json]] = []
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost: float | None = None
    said: list[tuple[str, Json]] = []
    log: JsonObject | None = None


class Narration(NamedTuple):
    moments: Sequence[Moment] = ()
    # Labels and values, for the run's Info.
    facts: Sequence[tuple[str, str]] = ()
    stack_trace: str | None = None
    # The tab (`config` or `recording`), title and content of each text that defined the run.
    documents: Sequence[tuple[str, str, Json]] = ()

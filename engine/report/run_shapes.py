"""What the page is handed about one run, a part at a time."""

from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw

from trailsift.engine.report.timeline import Timeline

# A store may have `dropped` a part, and `none` means that the run never had it.
State = Literal["kept", "dropped", "none"]


class _Shape(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A field that is not known is left out."""


class _Timed(_Shape):
    """`time_ms` is on the host's clock, unless `clock` names another."""

    file: str
    line: int | None
    time_ms: int | None
    clock: str | None


class Lost(_Shape):
    """A row of `problems`."""

    file: str
    line: int | None
    message: str


class Excerpt(_Shape):
    """Lines of a file that no table holds. `numbered` is false if they are its content laid out anew."""

    file: str
    lines: list[tuple[int, str]]
    numbered: bool


class Outline(_Shape):
    """The part `steps`, with which a run's page opens."""

    timeline: Timeline
    has_media: bool
    videos: list[str]
    parts: dict[str, State]
    problems: list[Lost]
    excerpts: list[Excerpt]


class Request(_Timed):
    # What Compare pairs it by.
    key: str
    method: str | None
    url: str | None
    status: int | None
    duration_ms: int | None
    failed: bool
    # The places of its response and of the files that hold its bodies.
    also_at: list[str] = []


class Bodies(_Shape):
    request_headers: Raw | None
    request_body: str | None
    request_body_dropped: bool
    response_headers: Raw | None
    response_body: str | None
    response_body_dropped: bool


class Event(_Timed):
    stream: str
    name: str | None
    data: Raw | None
    dropped: bool = False


class Screen(_Timed):
    texts: list[str]
    off_screen: list[str]


class Span(_Timed):
    name: str
    category: str
    duration_ms: float
    args: Raw | None


class LogLine(NamedTuple):
    file: str
    line: int | None
    text: str
    # Where the format states the level apart from the text: that level, or "" for none.
    level: str | None


class DeviceLog(_Shape):
    """`lines` begin with `cited` lines that the pieces of `earlierLog` have too. Piece 0 is the latest of those."""

    total: int
    lines: list[LogLine]
    cited: int = 0
    earlier_pieces: int = 0


class Trees(_Shape):
    """Each distinct tree once, and for each log the position of its own."""

    trees: list[Raw]
    by_file: dict[str, int]


class Transcript(_Shape):
    llm_messages: Raw | None
    llm_response: Raw | None


# For each masked text, the fields that mask to it.
Masks = dict[str, list[str]]
Part = (
    Outline
    | list[Request]
    | list[Bodies]
    | list[Event]
    | list[Screen]
    | list[Span]
    | DeviceLog
    | Trees
    | dict[str, Transcript]
    | Masks
)

"""Which waypoints a batch reached, which it missed and by how much, and which could not be judged."""

from typing import Literal

import msgspec


class _Json(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class ScreenPlace(_Json):
    session: str
    file: str
    step: int | None = None
    screenshot: str | None = None


class FailedCondition(_Json):
    kind: Literal["required", "forbidden"]
    min_count: int
    # How many nodes it found. Counting stops at `min_count`, which is 1 for a forbidden condition.
    found: int
    selector: str | None = None
    description: str | None = None


class NearestMiss(ScreenPlace, kw_only=True):
    conditions: int
    failed: list[FailedCondition]
    # Whether some text of that screen was redacted, which may be why it missed.
    redacted: bool = False


class WaypointEntry(_Json):
    waypoint: str
    source: str
    # How many sessions ran on a device that it has a block for.
    applicable: int


class Reached(WaypointEntry):
    sessions: int
    captures: int
    first: ScreenPlace


class NeverReached(WaypointEntry):
    # Of the applicable sessions, how many had no trees, lost a log, or raised an error. They prove nothing.
    unchecked: int
    nearest: NearestMiss


class Unjudged(WaypointEntry):
    reason: str


class NotApplicable(WaypointEntry):
    classifiers: list[str]


class WaypointCoverage(msgspec.Struct, rename="camel"):
    """Each waypoint is in exactly one of the four lists, which are in order of id."""

    sessions: int = 0
    reached: list[Reached] = []
    never_reached: list[NeverReached] = []
    unjudged: list[Unjudged] = []
    not_applicable: list[NotApplicable] = []
    # The parts of waypoint files that have no effect.
    warnings: list[str] = []

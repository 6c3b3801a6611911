"""What a worker notes about the waypoints that a session did not reach."""

import msgspec

from trailsift.surveys.waypoints.matcher import Miss
from trailsift.surveys.waypoints.screens import JudgedScreens


class NotedScreen(msgspec.Struct, array_like=True, gc=False):
    file: str
    step: int | None
    screenshot: str | None
    is_redacted: bool


class NotedMiss(msgspec.Struct, array_like=True, gc=False):
    distance: tuple[int, int, int]
    capture: int
    # The position of each failed condition, and how many nodes it found.
    failed: tuple[tuple[int, int], ...]


class Notes(msgspec.Struct, array_like=True, gc=False):
    """What one session showed of the waypoints that it did not reach, by their positions in its plan.

    Every session's notes are held until the batch ends, so they are kept as MessagePack.
    """

    captures: list[NotedScreen]
    misses: dict[int, NotedMiss]
    undecided: dict[int, str]
    # Whether a capture of the session may have been lost.
    is_partial: bool


def notes_on(screens: JudgedScreens) -> Notes:
    # Screens with one verdict miss alike, so the first stands for them all.
    distinct = {screen.verdict: screen for screen in reversed(screens.screens)}
    firsts = [screen for screen in screens.screens if distinct[screen.verdict] is screen]
    nearest: dict[int, tuple[Miss, int]] = {}
    for at, screen in enumerate(firsts):
        for position, miss in screen.verdict.missed.items():
            if position not in nearest or miss.distance < nearest[position][0].distance:
                nearest[position] = miss, at
    captures = []
    for screen in firsts:
        described = screens.describe(screen.log)
        captures.append(
            NotedScreen(screen.log.file, described.get("step"), described.get("screenshot"), screen.is_redacted)
        )
    misses = {position: NotedMiss(miss.distance, at, miss.failed) for position, (miss, at) in nearest.items()}
    return Notes(captures, misses, screens.undecided, screens.is_partial)

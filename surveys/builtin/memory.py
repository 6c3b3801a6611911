"""Apps whose memory grew and did not come back down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trailsift.surveys import Event, Finding, Session, survey
from trailsift.surveys.builtin.common import member, number

GROWTH_MB = 100
GROWTH_SHARE = 0.5
FEWEST_SAMPLES = 6
# Each extra device of a run has a stream of its own.
_MEMORY_STREAMS = re.compile(r"^memory(\.|$)")
_NEW_PROCESS = ("process_started", "process_restarted")


@dataclass(frozen=True)
class MemoryGrowth:
    """In megabytes of heap on Android, and of footprint on iOS."""

    before: int
    after: int


class _Sample(NamedTuple):
    megabytes: float
    row: Event


@survey(warning=True)
def memory_growth(session: Session) -> Iterator[Finding[MemoryGrowth]]:
    """Processes whose memory rose by 100 MB and by half, and stayed up for the last third of their samples."""
    for samples in _processes(session):
        if len(samples) < FEWEST_SAMPLES:
            continue
        # A heap rises and falls between collections, so its late low is compared with its early high.
        third = len(samples) // 3
        before = max(samples[:third], key=lambda sample: sample.megabytes)
        after = min(samples[-third:], key=lambda sample: sample.megabytes)
        if after.megabytes - before.megabytes >= max(GROWTH_MB, before.megabytes * GROWTH_SHARE):
            growth = MemoryGrowth(round(before.megabytes), round(after.megabytes))
            summary = f"Memory grew from {growth.before:,} MB to {growth.after:,} MB and stayed there"
            yield Finding(summary, evidence=[before.row, after.row], data=growth)


def _processes(session: Session) -> Iterator[list[_Sample]]:
    """The samples of each life of each process."""
    alive: dict[tuple[str, str], list[_Sample]] = {}
    for row in session.events.filter(stream=_MEMORY_STREAMS):
        data = row.data
        app = row.stream, str(member(data, "appId"))
        if member(data, "reason") in _NEW_PROCESS:
            yield alive.pop(app, [])
        if kilobytes := number(member(data, "heapUsedKb")) or number(member(data, "footprintKb")):
            alive.setdefault(app, []).append(_Sample(kilobytes / 1024, row))
    yield from alive.values()

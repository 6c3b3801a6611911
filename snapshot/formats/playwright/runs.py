"""Which artifacts are of one run, and the build that the run is if nobody names one."""

from collections.abc import Hashable, Iterable, Mapping
from datetime import timedelta

from trailsift.snapshot.ci import build_of
from trailsift.snapshot.formats.playwright.artifacts import Report
from trailsift.snapshot.formats.playwright.attempts import Invocation
from trailsift.snapshot.formats.playwright.source import AttemptSource
from trailsift.snapshot.times import EPOCH

# A shard may wait this long for a machine after the others have ended.
_SHARD_WAIT_MS = 3_600_000


class Invocations:
    """Sets of artifacts, which are merged as they turn out to be of one run."""

    def __init__(self) -> None:
        self._merged_into: dict[Hashable, Hashable] = {}

    def of(self, artifact: Hashable) -> Hashable:
        while artifact in self._merged_into:
            artifact = self._merged_into[artifact]
        return artifact

    def merge(self, one: Hashable, other: Hashable) -> None:
        if (one := self.of(one)) != (other := self.of(other)):
            self._merged_into[other] = one

    def merge_shards(self, reports: Mapping[Report, Invocation]) -> list[str]:
        """Returns a note for each run that lacks some of its shards."""
        groups: dict[Hashable, list[dict[int, Report]]] = {}
        for report, run in sorted(reports.items(), key=lambda each: each[1].start_ms or 0):
            if run.shard is None:
                continue
            current, total = run.shard
            alike = groups.setdefault((total, *sorted(run.tags.items()), *sorted(report.tags.items())), [])
            if any(current in group and self.of(group[current]) == self.of(report) for group in alike):
                continue
            ended = max(_end_of(reports[each]) for each in alike[-1].values()) if alike else 0
            if not alike or current in alike[-1] or (run.start_ms or 0) > ended + _SHARD_WAIT_MS:
                alike.append({})
            alike[-1][current] = report
            self.merge(next(iter(alike[-1].values())), report)
        return [
            f"{first.path} is one of {run.shard[1]} shards, of which the inputs have {len(group)}. "
            "Shards that are packed apart are one build only if they are given the same --tag build=."
            for alike in groups.values()
            for group in alike
            if (run := reports[first := next(iter(group.values()))]).shard and len(group) < run.shard[1]
            if not build_of(run.tags | first.tags, None, None)
        ]

    def tag(self, sources: Iterable[tuple[Hashable, AttemptSource]], reports: Mapping[Report, Invocation]) -> None:
        """A run that neither the user nor CI has named is a build of its own, named by when it began."""
        said: dict[Hashable, dict[str, str]] = {}
        starts: dict[Hashable, list[int | None]] = {}
        for report, run in reports.items():
            said.setdefault(self.of(report), {}).update(run.tags)
            starts.setdefault(self.of(report), []).append(run.start_ms)
        placed = [(self.of(artifact), source) for artifact, source in sources]
        for each, source in placed:
            starts.setdefault(each, []).append(source.attempt.start_ms)
        names = {each: _name(min(filter(None, times), default=0)) for each, times in starts.items()}
        for each, source in placed:
            tags = said.get(each, {})
            is_named = build_of(tags | source.tags, None, None) or not names[each]
            source.run_tags = tags if is_named else tags | (source.run_tags or {"build": names[each]})


def _end_of(run: Invocation) -> int:
    return (run.start_ms or 0) + (run.duration_ms or 0)


def _name(start_ms: int) -> str:
    is_a_date = start_ms and build_of({}, None, start_ms)
    return (EPOCH + timedelta(milliseconds=start_ms)).isoformat(timespec="milliseconds")[:-6] + "Z" if is_a_date else ""

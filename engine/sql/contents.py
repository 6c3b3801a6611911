"""What a database shows: one copy of each session of some stores, and the files that hold them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from trailsift.engine.history.builds import BuildKey, key_of
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.members import SessionIds
from trailsift.snapshot.naming import NAME_SQL
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.schema import Column, Table
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.store.commits import ResultsEntry
from trailsift.snapshot.store.duck_files import CheckedFiles
from trailsift.snapshot.store.entries import SessionEntry
from trailsift.snapshot.store.state import LiveShard, StoreState, may_hold

# A guess for one build, over its devices and retries.
_RUNS_OF_A_TEST = 3
# Their runs take about 50 MB.
_FEW_SESSIONS = 200_000


class _OfBuilds(str):
    """A condition that `Contents.builds` says all of."""


@dataclass(frozen=True)
class Unfiltered:
    """All that the stores hold. A run's verdict rests on its whole pair and build, whichever runs are selected."""

    # Given a filter, it may leave out the shards in which nothing passes.
    shards: Callable[[SessionFilter | None], list[LiveShard]]
    skips: list[Skip]


@dataclass(frozen=True)
class Contents:
    shards: list[LiveShard]
    skips: list[Skip]
    results: list[tuple[Storage, ResultsEntry]]
    files: CheckedFiles
    unfiltered: Unfiltered
    # What a session or a skip must also satisfy, in SQL. It may leave out some of what `shards` hold.
    conditions: tuple[str, ...] = ()
    # Whether some runs of a pair and build may be selected and others not.
    splits_pairs: bool = False
    # How many tests the conditions name, if they name any.
    tests: int | None = None
    # The builds that the sessions were limited to, if they were.
    builds: frozenset[BuildKey] | None = None

    @property
    def has_whole_builds(self) -> bool:
        """Whether the conditions, if there are any, only choose among builds."""
        return all(isinstance(each, _OfBuilds) for each in self.conditions)

    @property
    def are_few(self) -> bool:
        """Whether a row for each session is likely to fit in little memory, judging from the commits alone."""
        builds = {key_of(span) for shard in self.shards for span in shard.entry.builds}
        if self.tests is not None and 0 < self.tests * len(builds) * _RUNS_OF_A_TEST <= _FEW_SESSIONS:
            return True
        return sum(shard.session_count for shard in self.shards) <= _FEW_SESSIONS

    def only(self, session_ids: Iterable[str]) -> "Contents":
        wanted = SessionIds(session_ids)
        shards = [left for shard in self.shards if (left := shard.only(wanted))]
        return replace(self, shards=shards, skips=[], splits_pairs=True)

    def of_builds(self, builds: Collection[BuildKey]) -> "Contents":
        """Only these builds. The shards that have none of them are never opened."""
        wanted = set(builds)
        held = [(shard, {*map(key_of, shard.entry.builds)}) for shard in self.shards]
        held = [(shard, keys) for shard, keys in held if keys & wanted or not keys]
        narrowed = replace(
            self,
            shards=[shard for shard, _ in held],
            skips=[skip for skip in self.skips if (skip.build, skip.tags.get("branch")) in wanted],
            builds=frozenset(wanted if self.builds is None else wanted & self.builds),
        )
        if all(keys and keys <= wanted for _, keys in held):
            return narrowed
        return replace(narrowed, conditions=(*self.conditions, is_of_builds(builds)))

    def of_tests(self, tests: Collection[str]) -> "Contents":
        """Only the sessions of the tests with these names."""
        return replace(self, skips=[], conditions=(*self.conditions, is_among(NAME_SQL, tests)), tests=len(tests))

    def whole_builds(self) -> "Contents":
        """At least everything of each build that has something here, whatever the filters were."""
        builds = {span.build for shard in self.shards for span in shard.entry.builds}
        builds.update(skip.build for skip in self.skips)
        are_known = None not in builds and all(shard.entry.builds for shard in self.shards)
        shards = self.unfiltered.shards(SessionFilter(build=[*map(str, builds)]) if are_known else None)
        if not (self.shards or self.skips):
            shards = []
        whole = Contents(shards, self.unfiltered.skips, [], self.files, self.unfiltered)
        return whole if self.builds is None else whole.of_builds(self.builds)

    def has_rows(self, *tables: Table) -> bool:
        """False if the commits show that all these tables are empty."""
        return any(table.stored_in in shard.entry.files for shard in self.shards for table in tables)

    def has_dropped(self, table: str, column: Column) -> bool:
        """Whether a cell of the column may have been dropped from one of these sessions."""
        key = f"{table}.{column.ref_name.removesuffix('_ref')}"
        return any(shard.entry.dropped.get(key) for shard in self.shards)

    def paths(self, shards: Iterable[LiveShard], table: str) -> list[str]:
        return [self.files.path(each.storage, each.entry.file_name(table), each.entry.files[table]) for each in shards]


def is_of_builds(builds: Collection[BuildKey]) -> str:
    names: dict[str | None, list[str | None]] = {}
    for build, branch in builds:
        names.setdefault(branch, []).append(build)
    tests = (f"{is_among('branch', [branch])} AND {is_among('build', its)}" for branch, its in names.items())
    return _OfBuilds(f"({' OR '.join(tests) or 'false'})")


def is_among(expression: str, values: Collection[str | None]) -> str:
    named = ", ".join(literal(value) for value in values if value is not None)
    tests = [*([f"{expression} IN ({named})"] if named else []), *[f"{expression} IS NULL"] * (None in values)]
    return f"({' OR '.join(tests) or 'false'})"


def merge_stores(
    stores: Mapping[str, StoreState], files: CheckedFiles, filter: SessionFilter | None = None
) -> tuple[Contents, list[Unreadable]]:
    """The stores, by name, as one. Shards in which nothing can pass the filter may be left out."""
    states, conflicts = stores.values(), list[Unreadable]()
    merged = [] if len(stores) == 1 else _each_once(stores, conflicts)

    def shards(wanted: SessionFilter | None) -> list[LiveShard]:
        if len(stores) == 1:
            return next(iter(states)).live_shards(wanted)
        return [shard for shard in merged if may_hold(shard.entry, wanted)]

    skips = list({key: skip for state in states for key, skip in state.skips.items()}.values())
    results = {entry.id: (state.storage, entry) for state in states for entry in state.results.values()}
    return Contents(shards(filter), skips, list(results.values()), files, Unfiltered(shards, skips)), conflicts


def _each_once(stores: Mapping[str, StoreState], conflicts: list[Unreadable]) -> list[LiveShard]:
    """A session in several stores counts once, as its fullest copy. One that differs is a conflict."""
    shards = [(name, shard) for name, state in stores.items() for shard in state.live_shards()]
    copies = [(copy, at) for at, (_, shard) in enumerate(shards) for copy in shard.entries]
    firsts: dict[str, tuple[SessionEntry, int]] = {}
    for copy, at in sorted(copies, key=lambda each: -each[0].detail):
        first, home = firsts.setdefault(copy.id, (copy, at))
        if copy.fingerprint != first.fingerprint and copy.detail == first.detail:
            conflicts.append(Unreadable.conflict(copy.id, shards[at][0], shards[home][0]))
    taken: dict[str, int] = {}
    masks: dict[tuple[str, int], int] = {}
    for copy, at in sorted(copies, key=lambda each: -len(each[0].kept)):
        if copy.fingerprint == firsts[copy.id][0].fingerprint:
            masks[copy.id, at] = copy.mask & ~taken.get(copy.id, 0)
            taken[copy.id] = taken.get(copy.id, 0) | copy.mask
    chosen = (
        shard.choosing([copy.only(mask) for copy in shard.entries if (mask := masks.get((copy.id, at)))])
        for at, (_, shard) in enumerate(shards)
    )
    return [shard for shard in chosen if shard]

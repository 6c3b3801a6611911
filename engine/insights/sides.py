"""The two sides of a comparison, a build, an app version, a tag or a period each, and how each pair did on one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import add
from typing import Any, NamedTuple

from trailsift.engine.history.builds import in_batches, is_reused, key_of, main_branch, recent
from trailsift.engine.history.tables import Verdict
from trailsift.engine.insights.histories import UNKNOWN, Outage, Pair, of_builds, read_outages, set_aside, without
from trailsift.engine.sql import Database
from trailsift.engine.sql.opening import filtered
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter, parse_tags
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural, utc_minute

_KINDS = ("build", "version", "tag", "period")
_FORMS = "Give a build, an app version, a tag (NAME=VALUE) or a period (FROM..TO)."
# More outages than this in a row are how things are, and the latest of them is the base.
_OUTAGES_PASSED_OVER = 3
_TALLIES = """
SELECT test, target, device, verdict IN ('cancelled', 'skipped') AS is_idle,
    max((began, length(name), name, verdict, session_id)) AS last,
    max((is_failing, began, length(name), name, failed_id)) FILTER (failed_id IS NOT NULL) AS failure,
    count(*), count_if(is_failing), sum(runs), sum(failed_runs), sum(undecided)
FROM (
    SELECT test, target, device, verdict, verdict IN ('failed', 'unfinished') AS is_failing, deciding_id AS session_id,
        coalesce(min(started_at_ms), 0) AS began, coalesce(build, '') AS name,
        count_if(result IN ('passed', 'failed', 'unfinished')) AS runs, count(*) - runs AS undecided,
        count_if(result IN ('failed', 'unfinished')) AS failed_runs,
        CASE WHEN is_failing THEN deciding_id ELSE max(_attempts.session_id) FILTER (result = 'failed') END AS failed_id
    FROM _attempts GROUP BY test, target, device, build, branch, verdict, deciding_id
) GROUP BY test, target, device, is_idle
"""


class PairTally(NamedTuple):
    """How a pair did on one side. To fail here is also to never end."""

    builds: int
    failing_builds: int
    runs: int
    failed_runs: int
    undecided: int
    # That of its last build.
    verdict: Verdict
    # A failed run, if it has any, and the run that decides its last build.
    failure: str | None
    session_id: str

    @property
    def ends_failing(self) -> bool:
        return self.verdict in ("failed", "unfinished")


def _read_tallies(database: Database) -> list[tuple[Pair, PairTally]]:
    batches = list(in_batches(database.ordered_builds))
    totals: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for part in (of_builds(database, batch) for batch in batches) if len(batches) > 1 else [database]:
        for row in part.tuples(_TALLIES):
            key, last, failure, counts = row[:4], row[4], row[5] or (), row[6:]
            if old := totals.get(key):
                last, failure, counts = max(last, old[0]), max(failure, old[1]), tuple(map(add, counts, old[2]))
            totals[key] = last, failure, counts
    return [
        (Pair(*key[:3]), PairTally._make((*counts, last[-2], failure[-1] if failure else None, last[-1])))
        for key, (last, failure, counts) in totals.items()
    ]


@dataclass
class Selection:
    name: str
    database: Database
    notes: list[str] = field(default_factory=list)

    @property
    def builds(self) -> list[BuildSpan]:
        return self.database.ordered_builds

    def __post_init__(self) -> None:
        self.database = self.database.remembering()
        self._read: list[tuple[Pair, PairTally]] | None = None

    def read(self) -> list[tuple[Pair, PairTally]]:
        # Before Python 3.12, a cached property would make one side wait for the other.
        if self._read is None:
            self._read = _read_tallies(self.database)
        return self._read

    @cached_property
    def tallies(self) -> dict[Pair, PairTally]:
        """Of the pairs that have a name, and that were not just cancelled."""
        return {pair: tally for pair, tally in self.read() if pair.test is not None and tally.runs}

    @property
    def undecided(self) -> int:
        return sum(tally.undecided for _, tally in self.read())

    @property
    def unnamed(self) -> int:
        return sum(tally.runs for pair, tally in self.read() if pair.test is None)

    @cached_property
    def outages(self) -> list[Outage]:
        # One build in which most pairs had no failure is no outage, which spares asking.
        rows = self.read() if len(self.builds) == 1 else None
        is_calm = rows is not None and sum(bool(each.failed_runs) for _, each in rows) * 2 <= len(rows)
        return [] if is_calm else read_outages(self.database)

    def only(self, builds: Sequence[BuildSpan]) -> "Selection":
        return self if builds == self.builds else Selection(self.name, of_builds(self.database, builds), self.notes)


def pick_sides(database: Database, base: str | None, head: str | None, notes: list[str]) -> tuple[Selection, Selection]:
    """The head is by default the latest build, and the base the build before the head."""
    if not database.ordered_builds:
        raise UsageError("No session is selected, so there is nothing to compare.")
    after = _one_build(database, database.ordered_builds[-1]) if head is None else _side(database, head, "head")
    before = None if base is None else _side(database, base, "base")
    if before is None:
        with side_by_side() as pool:
            first, reading = after.builds[0], pool.submit(after.read)
            before = _build_before(database, first, after.name)
            reading.result()
    if shared := {*map(key_of, before.builds)} & {*map(key_of, after.builds)}:
        before, after = _parted(before, after, len(shared), notes)
    with side_by_side() as pool:
        calm = pool.submit(_without_outages, before, False)
        after, before = _without_outages(after, True), calm.result()
    for side in (after, before):
        if side.unnamed and not side.tallies:
            raise UsageError(
                f"No run of {side.name} has a trail id, test key or title, so there is nothing to compare."
            )
        if not side.tallies:
            raise UsageError(f"No run of {side.name} passed or failed, so there is nothing to compare.")
    if not before.tallies.keys() & after.tallies.keys():
        raise UsageError(
            f"{before.name} and {after.name} have no test and device in common, so there is nothing to compare. If "
            "they are shards or jobs of one pipeline, give each pipeline one build, with `pack --tag build=NUMBER`."
        )
    notes += [*before.notes, *after.notes, *_reuse_notes(database, before, after)]
    return before, after


def _parted(base: Selection, head: Selection, shared: int, notes: list[str]) -> tuple[Selection, Selection]:
    """Two versions may have run in one build, such as a day. Neither is then a retry of the other."""
    ours, theirs = base.database.contents, head.database.contents
    shards = [shard for shard in ours.shards if any(shard.entry is other.entry for other in theirs.shards)]
    both = replace(ours, shards=shards, conditions=(*ours.conditions, *theirs.conditions))
    if runs := base.database.showing(both).session_count:
        raise UsageError(f"{base.name} and {head.name} share {plural(runs, 'run')}. The sides must not overlap.")
    notes.append(f"Both sides have runs of {plural(shared, 'build')}, so each side is judged by its own runs alone.")
    one, two = (
        replace(side, database=side.database.showing(replace(side.database.contents, splits_pairs=False)))
        for side in (base, head)
    )
    return one, two


def _without_outages(side: Selection, is_head: bool) -> Selection:
    """An outage at the end of the head stays, since a change that breaks everything looks the same."""
    outages = side.outages
    last = key_of(side.builds[-1])
    aside = [each for each in outages if each.key != last or not (is_head or len(outages) == len(side.builds))]
    side.notes += set_aside(aside)
    side.notes += (
        f"Build {each} may be an outage, which says nothing of any test." for each in outages if each not in aside
    )
    side = side.only(without(side.builds, aside))
    side.read()
    return side


def _reuse_notes(database: Database, base: Selection, head: Selection) -> list[str]:
    compared = {*map(key_of, (*base.builds, *head.builds))}
    since = head.builds[0].first_ms or 0
    return [
        f"Build {each.build} has runs from {utc_minute(each.first_ms)} to {utc_minute(each.last_ms)} UTC, so its "
        "number may have been used twice. Compare periods, or give each build its own `--tag build=NAME`."
        for each in database.ordered_builds
        if is_reused(each) and (key_of(each) in compared or (each.last_ms or 0) >= since)
    ][-5:]


def _one_build(database: Database, build: BuildSpan) -> Selection:
    return Selection(f"build {build.build or UNKNOWN}", of_builds(database, [build]))


def _build_before(database: Database, first: BuildSpan, head: str) -> Selection:
    """On the head's own branch, else on the main one. A build that gives no verdicts, or an outage, is passed over."""
    keys = [*map(key_of, database.ordered_builds)]
    earlier = database.ordered_builds[: keys.index(key_of(first))]
    branch = first.branch if any(each.branch == first.branch for each in earlier) else main_branch(earlier)
    down: list[Selection] = []
    for side in (_one_build(database, each) for each in reversed(earlier) if each.branch == branch):
        if not (side.tallies or side.unnamed):
            continue
        if sum(each.ends_failing for each in side.tallies.values()) * 2 <= len(side.tallies) or not side.outages:
            side.notes += set_aside([each.outages[0] for each in reversed(down)])
            return side
        if len(down := [*down, side]) > _OUTAGES_PASSED_OVER:
            break
    if not down:
        raise UsageError(f"No build comes before {head}. Say what to compare it with, using --base.")
    return down[0]


def _side(database: Database, written: str, role: str) -> Selection:
    prefix, colon, rest = written.partition(":")
    if colon and prefix in _KINDS:
        readings = [(prefix, rest)]
    else:
        guesses = {"build": True, "version": True, "tag": "=" in written, "period": ".." in written}
        readings = [(kind, written) for kind, fits in guesses.items() if fits]
    for kind, value in readings:
        # Versions are not in the commits, so to look for one would read the whole store.
        if kind == "version" and len(readings) > 2:
            continue
        if (side := Selection(f"{kind} {value}", _selected(database, kind, value))).builds:
            if kind == "tag" and len(kept := recent(side.builds)) < len(side.builds):
                side.notes.append(f"Read the latest {len(kept):,} of the {len(side.builds):,} builds of {side.name}.")
                return side.only(kept)
            return side
    latest = ", ".join(each.build or UNKNOWN for each in database.ordered_builds[-5:])
    raise UsageError(f"No selected session fits the {role} {written!r}. {_FORMS} Latest builds: {latest}.")


def _selected(database: Database, kind: str, value: str) -> Database:
    if kind == "build":
        return of_builds(database, [each for each in database.ordered_builds if (each.build or UNKNOWN) == value])
    if kind == "version":
        conditions = (*database.contents.conditions, f"app_version = {literal(value)}")
        return database.showing(replace(database.contents, conditions=conditions, splits_pairs=True))
    if kind == "tag":
        [(name, wanted)] = parse_tags([value])
        if name == "branch":
            return of_builds(database, [each for each in database.ordered_builds if each.branch == wanted])
        return filtered(database, SessionFilter(tag=value))
    start, dots, end = value.partition("..")
    if not dots:
        raise UsageError(f"A period is written FROM..TO, such as 2026-10-01..2026-10-08 or 7d.., not {value!r}.")
    return filtered(database, SessionFilter(after=start or 0, before=end or None))

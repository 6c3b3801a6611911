"""What `diff` takes from the gate: which failures of the head are excused, and which runs cannot be judged."""

from collections.abc import Collection
from dataclasses import replace

from trailsift.engine.history.builds import key_of, recent
from trailsift.engine.insights.excuses import Excuse, Excuses, default_base, failed_attempts, history_before
from trailsift.engine.insights.histories import Pair, of_builds
from trailsift.engine.insights.sides import Selection
from trailsift.engine.settings.model import Settings
from trailsift.engine.sql import Database
from trailsift.engine.sql.unsure import unsure_sessions
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.store.commits import BuildSpan


def find_excuses(
    database: Database, base: Selection | None, head: Selection, tests: Collection[str], settings: Settings
) -> dict[Pair, Excuse | None]:
    """For the pairs that end the head failed. Without a `base` that the user named, history is the gate's own."""
    failed = {pair: each for pair, each in head.tallies.items() if pair.test in tests and each.verdict == "failed"}
    if not failed:
        return {}
    if base is None:
        against = default_base(settings, database.ordered_builds, head.builds[0])
        runs, builds = history_before(database, head.builds[0], against)
        name = (against or "the base").removeprefix("branch=")
    else:
        (runs, builds), name = _up_to(database, base, head), base.name
    excuses = Excuses(runs, builds, name, tests, settings.decided.known)
    attempts = failed_attempts(head.database.of_tests(tests))
    return {pair: excuses.of_attempts(attempts[each.session_id])[1] for pair, each in failed.items()}


def _up_to(database: Database, base: Selection, head: Selection) -> tuple[Database, list[BuildSpan]]:
    """The base's branches as far as its last build. Where the sides divide a build, only the base's own runs."""
    own, every = {*map(key_of, head.builds)}, database.ordered_builds
    if own.intersection(map(key_of, base.builds)):
        return base.database, base.builds
    last, branches = [*map(key_of, every)].index(key_of(base.builds[-1])), {each.branch for each in base.builds}
    builds = recent([each for each in every[: last + 1] if each.branch in branches and key_of(each) not in own])
    return of_builds(database, builds), builds


def find_unsure(database: Database, filter: SessionFilter | None, *sides: Selection) -> list[str]:
    names = [str(build.build) for side in sides for build in side.builds]
    unsure = unsure_sessions(database, replace(filter or SessionFilter(), build=names, outcome=()))
    return [f"Cannot judge {each.path}: {each.message}." for each in unsure]

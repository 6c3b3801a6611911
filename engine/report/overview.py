"""What a report says of its whole batch: runs, failure groups, flaky tests, and what the surveys found."""

import os
import time
from collections.abc import Sequence

from trailsift.engine.history.builds import key_of
from trailsift.engine.insights.flaky import Flakiness, find_flaky
from trailsift.engine.report.batch import BatchListing, FailureGroup, History, Problem, RunRow
from trailsift.engine.report.page import Kind
from trailsift.engine.report.runs import read_ci, read_judged
from trailsift.engine.report.sessions import Sessions
from trailsift.engine.report.verdicts import fill_batch
from trailsift.engine.settings.team import links
from trailsift.engine.sql.opening import filtered
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot import jsonio
from trailsift.snapshot.parallel.workers import rare_collections
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.store.commits import BuildSpan
from trailsift.snapshot.text import plural


def positions_of(runs: Sequence[RunRow]) -> dict[str, int]:
    return {run.id: position for position, run in enumerate(runs) if not (run.skipped or run.unselected)}


def _title(inputs: Sequence[str]) -> str:
    names = (os.path.basename(os.path.abspath(path)) for path in inputs[:3])
    return jsonio.whole_characters(", ".join(names) + (f" and {len(inputs) - 3:,} more" if len(inputs) > 3 else ""))


@rare_collections()
def read_batch(kind: Kind, inputs: Sequence[str], sessions: Sessions, redaction: Redaction | None) -> BatchListing:
    database = sessions.database
    batch = BatchListing(kind, _title(inputs), time.time_ns() // 1_000_000, ci=read_ci(database))
    batch.problems = [Problem(each.path, each.message) for each in sessions.unreadable]
    batch.older_builds, batch.older_runs = sessions.recent.older_builds, sessions.recent.older_runs
    with side_by_side() as pool:
        finding_flaky = pool.submit(_flakiness, sessions, database.ordered_builds)
        fill_batch(batch, read_judged(database))
        for run in batch.runs:
            run.bare = run.id not in sessions.containers
            if redaction and run.skipped:
                run.redact(redaction)
        _group_failures(batch)
        _assign(batch, sessions)
        positions, flakiness = positions_of(batch.runs), finding_flaky.result()
    batch.flaky, batch.broken = (
        [
            History(pair.note, runs, pair.known_issues)
            for pair in pairs
            if (runs := [positions[e] for e in pair.sessions if e in positions])
        ]
        for pairs in (flakiness.flaky, flakiness.broken)
    )
    return batch


def _flakiness(sessions: Sessions, covered: Sequence[BuildSpan]) -> Flakiness:
    """As of the last build that is covered. By the covered runs alone, an old test might seem never to have passed."""
    history, settings = sessions.history, sessions.team.settings
    database = filtered(history.database.fork(), history.filter)
    keys = [key_of(build) for build in database.ordered_builds]
    end = keys.index(key_of(covered[-1])) + 1 if covered else 0
    if end < len(keys):
        database = database.of_builds(keys[:end])
    return find_flaky(database, owners=history.owners if covered else (), settings=settings.found_at)


def _group_failures(batch: BatchListing) -> None:
    groups: dict[str, FailureGroup] = {}
    for position, run in enumerate(batch.runs):
        if failure := run.failure:
            if not run.unselected:
                if failure.group not in groups:
                    step, cause = failure.masked_step, failure.masked_cause
                    groups[failure.group] = FailureGroup(failure.group, step, cause, [])
                groups[failure.group].runs.append(position)
            failure.masked_step = failure.masked_cause = None
    batch.failure_groups = sorted(groups.values(), key=lambda group: (-len(group.runs), -group.runs[-1]))


def _assign(batch: BatchListing, sessions: Sessions) -> None:
    """Gives tests their owners, and failure groups their known issues."""
    team, database = sessions.team, sessions.database
    batch.owners, known = team.owners.of_tests(database), team.known_failures(database)
    for group in batch.failure_groups or ():
        group.known_issues = links(known, failure_group=group.id)


def older_note(batch: BatchListing) -> list[str]:
    if not batch.older_runs:
        return []
    return [
        f"This covers the most recent builds, and leaves out {plural(batch.older_runs, 'run')} of "
        f"{plural(batch.older_builds, 'older build')}. For those use a filter such as --build, --before or --test."
    ]


def in_order_of_interest(batch: BatchListing) -> list[int]:
    """The positions of the sessions, those that a reader is likeliest to open first."""
    runs = batch.runs
    newest_first = list(reversed(positions_of(runs).values()))
    last_build = [(build.name, build.branch) for build in batch.builds[-1:]]
    latest = [position for position in newest_first if (runs[position].build, runs[position].branch) in last_build]
    # Compare opens a failed run beside the last pass before it.
    last_pass: dict[object, int] = {}
    baselines: dict[int, int] = {}
    for position, run in enumerate(runs):
        pair = run.test or position, run.target, run.device
        if run.outcome == "PASSED":
            last_pass[pair] = position
        elif run.failed and pair in last_pass:
            baselines[position] = last_pass[pair]
    tiers = (
        [position for position in latest if runs[position].result in ("failed", "unfinished")],
        [max(group.runs) for group in batch.failure_groups or ()],
        [position for position in latest if runs[position].warnings or runs[position].self_healed],
        [baselines[position] for position in latest if position in baselines],
        latest,
        [position for position in newest_first if runs[position].result in ("failed", "unfinished")],
        [position for position in newest_first if runs[position].warnings],
        newest_first,
    )
    return list(dict.fromkeys(position for tier in tiers for position in tier))

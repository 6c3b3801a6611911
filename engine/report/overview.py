"""What a report says of its whole batch: runs, failure groups, flaky trails, and what the surveys found."""

import os
import time
from collections.abc import Iterable, Sequence

from trailsift.engine.insights import find_flaky, group_failures
from trailsift.engine.report.batch import Batch, FailureGroup, History, Problem, Run
from trailsift.engine.report.page import Kind
from trailsift.engine.report.runs import read_ci, read_runs
from trailsift.engine.report.sessions import Sessions
from trailsift.snapshot import jsonio
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.text import plural


def positions_of(runs: Sequence[Run]) -> dict[str, int]:
    return {run.id: position for position, run in enumerate(runs) if not run.skipped}


def _title(inputs: Sequence[str]) -> str:
    names = (os.path.basename(os.path.abspath(path)) for path in inputs[:3])
    return jsonio.whole_characters(", ".join(names) + (f" and {len(inputs) - 3:,} more" if len(inputs) > 3 else ""))


def read_batch(kind: Kind, inputs: Sequence[str], sessions: Sessions, redaction: Redaction | None) -> Batch:
    def hidden(masked: str | None) -> str | None:
        # Some rules know a secret by its digits, which masking has taken.
        return masked and redaction.text(masked.replace("<n>", "0000")).replace("0000", "<n>") if redaction else masked

    def among(session_ids: Iterable[str]) -> list[int]:
        return [positions[each] for each in session_ids]

    database = sessions.database
    runs = read_runs(database, redaction)
    for run in runs:
        run.bare = run.id not in sessions.homes
    positions = positions_of(runs)
    flakiness = find_flaky(database)
    return Batch(
        kind=kind,
        title=_title(inputs),
        generated_at_ms=time.time_ns() // 1_000_000,
        runs=runs,
        problems=[Problem(each.path, each.message) for each in sessions.unreadable],
        ci=read_ci(database),
        older_builds=sessions.recent.older_builds,
        older_runs=sessions.recent.older_runs,
        failure_groups=[
            FailureGroup(hidden(group.step), hidden(group.message), among(group.sessions))
            for group in group_failures(database).groups
        ],
        flaky=[History(pair.note, among(pair.sessions)) for pair in flakiness.flaky],
        broken=[History(pair.note, among(pair.sessions)) for pair in flakiness.broken],
    )


def older_note(batch: Batch) -> list[str]:
    if not batch.older_runs:
        return []
    return [
        f"This covers the most recent builds, and leaves out {plural(batch.older_runs, 'run')} of "
        f"{plural(batch.older_builds, 'older build')}. For those use a filter such as --build, --before or --test."
    ]


def in_order_of_interest(batch: Batch) -> list[int]:
    """The positions of the sessions, those that a reader is likeliest to open first."""
    runs = batch.runs
    newest_first = [position for position in reversed(range(len(runs))) if not runs[position].skipped]
    last_build = [*dict.fromkeys(run.build for run in runs if not run.skipped)][-1:]
    latest = [position for position in newest_first if runs[position].build in last_build]
    # Compare opens a failed run beside the last pass before it.
    last_pass: dict[object, int] = {}
    baselines: dict[int, int] = {}
    for position, run in enumerate(runs):
        pair = run.trail or position, run.target, run.device
        if run.outcome == "PASSED":
            last_pass[pair] = position
        elif run.failed and pair in last_pass:
            baselines[position] = last_pass[pair]
    tiers = (
        [position for position in latest if runs[position].failed],
        [max(group.runs) for group in batch.failure_groups or ()],
        [position for position in latest if runs[position].warnings or runs[position].self_healed],
        [baselines[position] for position in latest if position in baselines],
        latest,
        [position for position in newest_first if runs[position].failed],
        [position for position in newest_first if runs[position].warnings],
        newest_first,
    )
    return list(dict.fromkeys(position for tier in tiers for position in tier))

"""Failed runs, grouped by the step they failed at and what they said."""

from collections import Counter
from collections.abc import Iterable, Mapping

from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, opened
from trailsift.engine.insights.runs import Run, grouped, read_runs
from trailsift.engine.insights.steps import Failure, read_failures
from trailsift.snapshot.filters import SessionFilter


class Sighting(Part):
    session: str
    build: str
    time_ms: int | None


class FailureGroup(Part):
    """Runs that failed alike.

    Attributes:
        step: The failing step's masked prompt, or None if the runs failed outside any step.
        message: The masked failure message.
        trails: Most affected first, as are `devices`.
        example: The latest run's failing tool call or step, with its message unmasked.
        sessions: Oldest first.
    """

    step: str | None
    message: str
    count: int
    trails: list[str]
    devices: list[str]
    first: Sighting
    last: Sighting
    example: Citation
    sessions: list[str]


class FailureGroups(Answer, kw_only=True):
    """The `groups`, largest first, of the `failed` runs among `runs`."""

    runs: int
    failed: int
    groups: list[FailureGroup]


def group_failures(sessions: Sessions, filter: SessionFilter | None = None) -> FailureGroups:
    """Groups failed runs by failing step and message, with ids, numbers and times masked."""
    with opened(sessions, filter) as database:
        runs = read_runs(database)
        failures = read_failures(database, runs)
    return FailureGroups(
        runs=len(runs),
        failed=len(failures),
        groups=groups_of(runs, failures),
        notes=database.notes,
        unreadable=database.unreadable,
    )


def groups_of(runs: Iterable[Run], failures: Mapping[str, Failure]) -> list[FailureGroup]:
    def cause(run: Run) -> tuple[str | None, str]:
        failure = failures[run.session_id]
        return failure.step.name if failure.step else None, failure.message

    failed = sorted((run for run in runs if run.failed), key=lambda run: (run.started_at_ms or 0, run.session_id))
    groups = [
        FailureGroup(
            step=step,
            message=message,
            count=len(members),
            trails=_by_frequency(run.trail for run in members if run.trail is not None),
            devices=_by_frequency(run.device for run in members),
            first=_sighting(members[0]),
            last=_sighting(members[-1]),
            example=failures[members[-1].session_id].evidence,
            sessions=[run.session_id for run in members],
        )
        for (step, message), members in grouped(failed, cause).items()
    ]
    return sorted(groups, key=lambda group: (-group.count, -(group.last.time_ms or 0), group.last.session))


def _by_frequency(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(sorted(names)).most_common()]


def _sighting(run: Run) -> Sighting:
    return Sighting(run.session_id, run.build, run.started_at_ms)

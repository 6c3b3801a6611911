"""`run_surveys`: settles what a run is to do, and has it done."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from trailsift.engine.handlers.containment import exits_caught
from trailsift.engine.handlers.selection import select, streams_for
from trailsift.engine.loading import Surveys, as_survey_set
from trailsift.engine.results import entries
from trailsift.engine.results.report import SurveyReport
from trailsift.engine.surveying import sql_surveys
from trailsift.engine.surveying.finished import FinishedRun
from trailsift.engine.surveying.gates import Gates
from trailsift.engine.surveying.gathering import Gatherer
from trailsift.engine.surveying.job import Job, SqlRowsBySession, SurveyCode
from trailsift.engine.waypoints.survey import WaypointSurvey
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.text import printable
from trailsift.surveys import Survey
from trailsift.surveys.define.definition import definition_of


def _to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`run_surveys` says what each means."""

    filter: SessionFilter | None
    limit: int | None
    write: bool
    reuse: bool
    profile: bool
    jobs: int | None
    cluster: str | None
    log: Callable[[str], None]
    only_findings: bool


def run_surveys(
    surveys: Surveys,
    inputs: Input | Iterable[Input],
    *,
    filter: SessionFilter | None = None,
    limit: int | None = None,
    write: bool = False,
    reuse: bool = False,
    profile: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    log: Callable[[str], None] | None = None,
    progress: Progress | None = None,
    only_findings: bool = False,
) -> SurveyReport:
    """Runs surveys over session directories, folders of them, zips and stores.

    Args:
        surveys: Surveys and derived streams, paths of survey files and folders, or what `load_surveys` gave.
        limit: Stop after this many sessions. The run then stays in this process.
        write: Store the results, in each directory's `surveys.json` or in the store.
        reuse: Let every survey use its stored results where they are current. Dependencies always do.
        profile: Log each survey's time, and which of its queries SQL narrowed.
        jobs: How many processes to use. All cores by default.
        cluster: The address of a Dask scheduler to run on.
        log: Is given what surveys log, and notes about the run. Without it they go to stderr, as do any errors.
        progress: Called with the number of sessions done, and the total.
        only_findings: Leave out of `sessions` those with no finding, error or doubt. Use it on a long history.
    """
    options = RunOptions(
        filter=filter,
        limit=limit,
        write=write,
        reuse=reuse,
        profile=profile,
        jobs=jobs,
        cluster=cluster,
        log=log or _to_stderr,
        only_findings=only_findings,
    )
    run = finish_run(surveys, inputs, options, progress)
    # Whoever goes straight to the findings must not take a survey that failed for one that found nothing.
    for line in () if log else run.failures():
        _to_stderr(line)
    if run.gates.unjudged:
        (log or _to_stderr)(run.gates.unjudged)
    return run.report()


@exits_caught()
def finish_run(
    surveys: Surveys,
    inputs: Input | Iterable[Input],
    options: RunOptions,
    progress: Progress | None,
    *,
    fail_on: Sequence[Survey[Any]] = (),
    fingerprints: bool = True,
) -> FinishedRun:
    """As `run_surveys`, but the results stay compressed until they are asked for.

    Args:
        fail_on: The gates, which must be among the surveys.
        fingerprints: False if no result's `inputs` will be shown. A directory's takes reading all its files.
    """
    filter, limit, write, log = options.filter, options.limit, options.write, options.log
    if limit is not None and limit < 1:
        raise UsageError(f"--limit must be at least 1, not {limit}.")
    loaded, paths = as_survey_set(surveys), as_paths(inputs)
    asked = loaded.surveys
    if filter and filter.target:
        app_ids = {app_id for target in filter.target for app_id in loaded.targets.get(target, ())}
        filter = replace(filter, target_app_ids=app_ids)
        asked = [each for each in asked if each.targets is None or not set(each.targets).isdisjoint(filter.target)]
    selected = select(asked)
    if not selected:
        raise UsageError("There are no surveys to run.")
    for each in selected:
        if each.needed_by:
            log(f"{each.name} runs because {' and '.join(each.needed_by)} needs it.")
    reusable = frozenset(
        each.name for each in selected if (options.reuse or each.needed_by) and _can_be_reused(each.survey)
    )
    gates = Gates(fail_on, selected, loaded.targets)
    job = Job(
        SurveyCode(selected, streams_for(selected, loaded.streams)),
        loaded.targets,
        _now(),
        key=entries.sealing_key(create=write) if write or reusable else None,
        reusable=reusable,
        write=write,
        profile=options.profile,
        limit=limit,
        watched=gates.watched,
    )
    with discover(paths) as batch:
        job.facts = batch.facts
        job.filter, sql_rows = _ask_sql(paths, filter, job, options.jobs)
        # They tell a second copy from a conflict, and workers get them sooner than this process would.
        has_copies = bool(batch.stores) or len({source.name for source in batch.sources}) < len(batch.sources)
        job.fingerprints = fingerprints or has_copies or write
        gatherer = Gatherer(job, batch, gates, log)
        gatherer.survey(sql_rows, options.jobs, options.cluster, progress)
        return gatherer.finish(only_findings=options.only_findings)


def _can_be_reused(survey: Survey[Any]) -> bool:
    """A SQL survey's answer for one session can depend on the others, and waypoints' nearest misses are not stored."""
    return definition_of(survey).sql is None and not isinstance(survey, WaypointSurvey)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _ask_sql(
    paths: list[str], filter: SessionFilter | None, job: Job, jobs: int | None
) -> tuple[SessionFilter | None, SqlRowsBySession]:
    """Settles what needs the whole batch at once: a filter's SQL condition, and SQL surveys."""
    by_sql = [each for each in job.code.surveys if each.definition.sql]
    if not by_sql and not (filter and filter.where):
        return filter, {}
    from trailsift.engine.sql import open_database

    job.read_by_sql = {each.name: sql_surveys.captures_read(str(each.definition.sql)) for each in by_sql}
    with open_database(paths, filter, keep=sql_surveys.parts_read(by_sql), jobs=jobs) as database:
        if filter and filter.where:
            filter, job.passing_sql = replace(filter, where=None), frozenset(database.session_ids)
        return filter, sql_surveys.run_queries(database, by_sql, job.targets)

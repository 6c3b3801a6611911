"""`run_surveys`: shares a batch out among workers, gathers their results, and runs the label phases."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from trailsift.engine.inputs import Lot, divide
from trailsift.engine.loading import Surveys, as_survey_set
from trailsift.engine.surveying import entries, sql_surveys
from trailsift.engine.surveying.job import Answers, Code, Job, LotResult, Surveyed, Task
from trailsift.engine.surveying.labels import Labeller
from trailsift.engine.surveying.profile import SurveyProfile, profile_lines
from trailsift.engine.surveying.report import Excluded, SessionResult, SurveyReport, SurveyRow
from trailsift.engine.surveying.selection import Selected, order_streams, select
from trailsift.engine.surveying.storing import RunResults
from trailsift.engine.surveying.worker import survey_lot
from trailsift.engine.waypoints.coverage import WaypointCoverage
from trailsift.engine.waypoints.survey import WaypointSurvey
from trailsift.snapshot.discovery import Batch, Input, Unreadable, as_paths, discover
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.store import StoreState
from trailsift.snapshot.text import plural, printable
from trailsift.snapshot.workers import Progress, job_count, map_in_order
from trailsift.surveys.phases import scope_name

_decode = msgspec.json.Decoder(LotResult).decode


def _to_stderr(message: str) -> None:
    print(printable(message), file=sys.stderr)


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
    log: Callable[[str], None] = _to_stderr,
    progress: Progress | None = None,
) -> SurveyReport:
    """Runs surveys over session directories, folders of them, zips and stores.

    Args:
        surveys: Surveys and derived streams, paths of survey files and folders, or what `load_surveys` gave.
        limit: Stop after this many sessions.
        write: Store the results, in each directory's `surveys.json` or in the store.
        reuse: Let every survey use its stored results where they are current. Dependencies always do.
        profile: Log each survey's time, and which of its queries SQL narrowed.
        jobs: How many processes to use. All cores by default.
        cluster: The address of a Dask scheduler to run on.
        log: Is given what surveys log, and notes about the run.
        progress: Called with the number of sessions done, and the total.
    """
    if limit is not None and limit < 1:
        raise UsageError(f"--limit must be at least 1, not {limit}.")
    loaded, paths = as_survey_set(surveys), as_paths(inputs)
    if filter and filter.target:
        app_ids = {app_id for target in filter.target for app_id in loaded.targets.get(target, ())}
        filter, loaded = replace(filter, target_app_ids=app_ids), loaded.for_targets(filter.target)
    selected = select(loaded.surveys)
    if not selected:
        raise UsageError("There are no surveys to run.")
    for each in selected:
        if each.needed_by:
            log(f"{each.name} runs because {' and '.join(each.needed_by)} needs it.")
    # A SQL survey's answer for one session can depend on the others.
    reusable = frozenset(each.name for each in selected if (reuse or each.needed_by) and each.survey._sql is None)
    job = Job(Code(selected, order_streams(loaded.streams)), loaded.targets, _now(), limit=limit, profile=profile)
    # Nearest misses are not stored.
    reusable -= {each.name for each in selected if isinstance(each.survey, WaypointSurvey)}
    job.reusable, job.write = reusable, write
    job.key = entries.sealing_key(create=write) if write or reusable else None
    with discover(paths) as batch:
        job.facts = batch.facts
        job.filter, answers = _ask_sql(paths, filter, job, jobs)
        run = _Run(job, batch, log)
        run.survey(answers, jobs, cluster, progress)
        return run.report()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _ask_sql(
    paths: list[str], filter: SessionFilter | None, job: Job, jobs: int | None
) -> tuple[SessionFilter | None, Answers]:
    """Settles what needs the whole batch at once: a filter's SQL condition, and SQL surveys."""
    by_sql = [each for each in job.code.surveys if each.survey._sql]
    if not by_sql and not (filter and filter.where):
        return filter, {}
    from trailsift.engine.sql import open_database

    with open_database(paths, filter, keep=sql_surveys.parts_read(by_sql), jobs=jobs) as database:
        if filter and filter.where:
            filter = replace(filter, where=None, session_ids=database.session_ids)
        return filter, sql_surveys.answer(database, by_sql, job.targets)


class _Run:
    def __init__(self, job: Job, batch: Batch, log: Callable[[str], None]) -> None:
        self._job = job
        self._batch = batch
        self._log = log
        self._all = LotResult(unreadable=list(batch.unreadable))
        self._sessions: dict[str, Surveyed] = {}
        self._states = [StoreState(location) for location in batch.stores]
        self._stored = RunResults(job, self._states)
        for note in batch.notes:
            log(note)

    def survey(self, answers: Answers, jobs: int | None, cluster: str | None, progress: Progress | None) -> None:
        job, shards = self._job, [shard for state in self._states for shard in state.live_shards()]
        total = Lot(self._batch.sources, shards).session_count
        workers = 1 if job.limit else job_count(jobs, total)
        # A limited run reads no more directories than it needs.
        lots = divide(self._batch.sources, shards, -(-total // job.limit) if job.limit else workers)
        if len(lots) > 1 and (workers > 1 or cluster):
            job, workers = self._for_workers(workers, strict=jobs is not None or cluster is not None)
        tasks = [Task(job, lot, self._stored.groups_for(lot), _answers_for(lot, answers)) for lot in lots]
        done = 0
        for lot, encoded in zip(lots, map_in_order(survey_lot, tasks, workers, cluster), strict=True):
            self._add(lot, _decode(encoded))
            done += lot.session_count
            if progress:
                progress(done, total)
            if job.limit and len(self._sessions) >= job.limit:
                break

    def _for_workers(self, workers: int, strict: bool) -> tuple[Job, int]:
        from trailsift.engine.surveying.shipping import shipped

        try:
            return msgspec.structs.replace(self._job, code=shipped(self._job.code)), workers
        except UsageError as error:
            if strict:
                raise UsageError(f"{error} Create it inside the handler, or use one job.") from None
            self._log(f"{error} The run stays in this process.")
            return self._job, 1

    def _add(self, lot: Lot, part: LotResult) -> None:
        whole, counted = self._all, []
        whole.excluded += part.excluded
        whole.unreadable += part.unreadable
        whole.store_errors += part.store_errors
        whole.unwritten = Counter(whole.unwritten) + Counter(part.unwritten)
        for name, profile in part.profiles.items():
            whole.profiles.setdefault(name, SurveyProfile()).add(profile)
        for line in part.log:
            self._log(line)
        for surveyed in part.sessions:
            if len(self._sessions) == self._job.limit:
                break
            session = surveyed.result.session
            first = self._sessions.setdefault(session.id, surveyed).result
            if first is surveyed.result:
                counted.append(surveyed)
            elif first.inputs == surveyed.result.inputs:
                whole.excluded.append(Excluded(session.id, session.path, first.session.path))
            else:
                whole.unreadable.append(Unreadable.conflict(session.id, session.path, first.session.path))
        self._stored.add(lot, counted, part.results)

    def report(self) -> SurveyReport:
        job, whole = self._job, self._all
        results = [self._sessions[session_id].result for session_id in sorted(self._sessions)]
        labeller = Labeller(job.code.surveys, results, job.targets, self._log)
        labeller.run()
        if job.write:
            whole.store_errors += self._stored.finish(labeller.labels)
        reused = Counter(name for surveyed in self._sessions.values() for name in surveyed.reused)
        for note in self._notes(reused):
            self._log(note)
        labels = Counter(label.survey for label in labeller.labels)
        return SurveyReport(
            schema_version=1,
            generated_at=job.generated_at,
            surveys=list(_rows(job.code.surveys, results, labels, reused)),
            sessions=results,
            unreadable=whole.unreadable,
            excluded=sorted(whole.excluded, key=lambda each: each.id),
            labels=labeller.labels,
            label_errors=labeller.errors,
            store_errors=whole.store_errors,
            waypoints=self._waypoint_coverage(results),
        )

    def _waypoint_coverage(self, results: Sequence[SessionResult]) -> WaypointCoverage | None:
        surveys = {name: survey for name, survey, _ in self._job.code.surveys if isinstance(survey, WaypointSurvey)}
        if not surveys:
            return None
        from trailsift.engine.waypoints.tally import waypoint_coverage

        return waypoint_coverage(surveys, [(each, self._sessions[each.session.id].asides) for each in results])

    def _notes(self, reused: Counter[str]) -> Iterator[str]:
        if reused:
            yield f"Reused {plural(reused.total(), 'stored result')}."
        for reason, count in self._all.unwritten.items():
            yield f"Results were not stored for {plural(count, 'session')} {reason}. Pack them, and survey the store."
        if self._job.profile:
            yield from profile_lines(self._all.profiles)


def _answers_for(lot: Lot, answers: Answers) -> Answers:
    """Which sessions a lot of directories holds is not known until they are read."""
    return {each: answers[each] for each in lot.stored_ids & answers.keys()} if lot.shards else answers


def _rows(
    selected: Sequence[Selected], results: Sequence[SessionResult], labels: Counter[str], reused: Counter[str]
) -> Iterator[SurveyRow]:
    found: dict[str, list[Any]] = {each.name: [] for each in selected}
    for finding in (finding for result in results for finding in result.findings):
        found[finding.survey].append(finding.session)
    for name, survey, needed_by in selected:
        ids = list(dict.fromkeys(found[name]))
        row = SurveyRow(name, len(ids), ids, len(found[name]), labels[name], scope_name(survey._phases))
        row.description, row.version, row.warning = survey.description, survey.version, survey.warning
        if needed_by:
            row.needed_by, row.reused = list(needed_by), reused[name]
        yield row

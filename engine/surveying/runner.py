"""`run_surveys`: shares a batch out among workers, gathers their results, and runs the label phases."""

import math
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
from trailsift.engine.surveying.rendering import failures
from trailsift.engine.surveying.report import Excluded, SessionResult, SurveyReport, SurveyRow
from trailsift.engine.surveying.selection import Selected, select, streams_for
from trailsift.engine.surveying.storing import RunResults
from trailsift.engine.surveying.worker import survey_lot
from trailsift.engine.waypoints.coverage import WaypointCoverage
from trailsift.engine.waypoints.survey import WaypointSurvey
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Batch, counted
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.parallel.workers import Progress, job_count, map_in_order
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.state import LiveShard, StoreState
from trailsift.snapshot.text import plural, printable
from trailsift.surveys import Survey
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
    log: Callable[[str], None] | None = None,
    progress: Progress | None = None,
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
    """
    is_unattended, log = log is None, log or _to_stderr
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
    reusable = frozenset(each.name for each in selected if (reuse or each.needed_by) and _can_be_reused(each.survey))
    job = Job(
        Code(selected, streams_for(selected, loaded.streams)),
        loaded.targets,
        _now(),
        key=entries.sealing_key(create=write) if write or reusable else None,
        reusable=reusable,
        write=write,
        profile=profile,
        limit=limit,
    )
    with discover(paths) as batch:
        job.facts = batch.facts
        job.filter, answers = _ask_sql(paths, filter, job, jobs)
        run = _Run(job, batch, log)
        run.survey(answers, jobs, cluster, progress)
        report = run.report()
    # Whoever goes straight to the findings must not take a survey that failed for one that found nothing.
    for line in failures(report) if is_unattended else ():
        log(line)
    return report


def _can_be_reused(survey: Survey[Any]) -> bool:
    """A SQL survey's answer for one session can depend on the others, and waypoints' nearest misses are not stored."""
    return survey._sql is None and not isinstance(survey, WaypointSurvey)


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
        whole, limit = Lot(self._batch.sources, list(self._fullest_copies())), self._job.limit
        surveyed = self._up_to(limit, whole, answers) if limit else self._in_parallel(whole, answers, jobs, cluster)
        done, total = 0, whole.session_count
        for lot, encoded in surveyed:
            self._add(lot, _decode(encoded))
            done += lot.session_count
            if progress:
                progress(done, total)

    def _fullest_copies(self) -> Iterator[LiveShard]:
        """The stores' shards, less the sessions of which another store keeps more. SQL chooses the same way."""
        shards = [shard for state in self._states for shard in state.live_shards()]
        if len(self._states) < 2:
            yield from shards
            return
        most_kept: Counter[tuple[str, str]] = Counter()
        for copy in (copy for shard in shards for copy in shard.entries):
            key = copy.id, copy.fingerprint
            most_kept[key] = max(most_kept[key], len(copy.kept))
        for shard in shards:
            poorer = {copy.id for copy in shard.entries if len(copy.kept) < most_kept[copy.id, copy.fingerprint]}
            self._all.excluded += [Excluded(each, each, same_as=each) for each in poorer]
            if fullest := shard.choosing([copy for copy in shard.entries if copy.id not in poorer]):
                yield fullest

    def _task(self, job: Job, lot: Lot, answers: Answers) -> Task:
        return Task(job, lot, self._stored.groups_for(lot), _answers_for(lot, answers))

    def _up_to(self, limit: int, whole: Lot, answers: Answers) -> Iterator[tuple[Lot, bytes]]:
        """In this process, and a small lot at a time, so that no more is read, surveyed or stored than is reported."""
        for lot in divide(whole.sources, whole.shards, math.ceil(whole.session_count / limit)):
            if left := limit - len(self._sessions):
                yield lot, survey_lot(self._task(msgspec.structs.replace(self._job, limit=left), lot, answers))

    def _in_parallel(
        self, whole: Lot, answers: Answers, jobs: int | None, cluster: str | None
    ) -> Iterator[tuple[Lot, bytes]]:
        job, workers = self._job, job_count(jobs, whole.session_count)
        lots = divide(whole.sources, whole.shards, workers)
        if cluster or (len(lots) > 1 and workers > 1):
            job, workers = self._for_workers(workers, strict=jobs is not None or cluster is not None)
        tasks = [self._task(job, lot, answers) for lot in lots]
        return zip(lots, map_in_order(survey_lot, tasks, workers, cluster), strict=True)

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
        whole, counting = self._all, []
        whole.excluded += part.excluded
        whole.unreadable += part.unreadable
        whole.notes += part.notes
        whole.store_errors += part.store_errors
        whole.unwritten = Counter(whole.unwritten) + Counter(part.unwritten)
        for name, profile in part.profiles.items():
            whole.profiles.setdefault(name, SurveyProfile()).add(profile)
        for line in part.log:
            self._log(line)
        for surveyed in part.sessions:
            session = surveyed.result.session
            if (poorer := self._sessions.get(session.id)) and poorer.detail < surveyed.detail:
                del self._sessions[session.id]
                whole.excluded.append(Excluded(session.id, poorer.result.session.path, session.path))
            first = self._sessions.setdefault(session.id, surveyed).result
            if first is surveyed.result:
                counting.append(surveyed)
            elif first.inputs == surveyed.result.inputs or self._sessions[session.id].detail > surveyed.detail:
                whole.excluded.append(Excluded(session.id, session.path, first.session.path))
            else:
                whole.unreadable.append(Unreadable.conflict(session.id, session.path, first.session.path))
        self._stored.add(lot, counting, part.results)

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
        yield from counted(self._all.notes)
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

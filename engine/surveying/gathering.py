"""The parent's side of a run: shares the batch out in portions, and puts what comes back into one report."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import msgspec

from trailsift.engine.inputs.portions import Portion, StoredSessions, divide, fingerprint_in
from trailsift.engine.results.coverage import WaypointCoverage
from trailsift.engine.results.document import Excluded, SessionResult, SurveyRow, has_news
from trailsift.engine.results.report import SurveyReport
from trailsift.engine.results.tally import Tally
from trailsift.engine.surveying.finished import FinishedRun
from trailsift.engine.surveying.gates import Gates
from trailsift.engine.surveying.held import in_id_order, session_id_of
from trailsift.engine.surveying.job import Job, Pile, PortionResult, SqlRowsBySession, SurveyedSession, Task
from trailsift.engine.surveying.labels import Labeller
from trailsift.engine.surveying.profile import SurveyProfile, profile_lines
from trailsift.engine.surveying.storing import ParentStoring
from trailsift.engine.surveying.worker import survey_portion
from trailsift.engine.waypoints.survey import WaypointSurvey
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.formats.format import Discovered, counted
from trailsift.snapshot.parallel.workers import Progress, job_count, map_in_order
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import plural
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.session.phases import scope_name

_decode = msgspec.msgpack.Decoder(PortionResult).decode


class Gatherer:
    def __init__(self, job: Job, batch: Discovered, gates: Gates, log: Callable[[str], None]) -> None:
        self._job = job
        self._batch = batch
        self._gates = gates
        self._log = log
        self._all = PortionResult(unreadable=list(batch.unreadable))
        self._portions: list[tuple[Portion, list[Pile]]] = []
        self._in_stores = StoredSessions(batch.stores, job.filter)
        self._stored = ParentStoring(job, self._in_stores.states)
        for note in batch.notes:
            log(note)

    def survey(
        self, sql_rows: SqlRowsBySession, jobs: int | None, cluster: str | None, progress: Progress | None
    ) -> None:
        whole, limit = Portion(self._batch.sources, self._in_stores.shards), self._job.limit
        surveyed = self._up_to(limit, whole, sql_rows) if limit else self._in_parallel(whole, sql_rows, jobs, cluster)
        done, total = 0, whole.session_count
        for portion, encoded in surveyed:
            self._add(portion, _decode(encoded))
            done += portion.session_count
            if progress:
                progress(done, total)

    def _task(self, job: Job, portion: Portion, sql_rows: SqlRowsBySession) -> Task:
        if portion.shards and job.filter and job.filter.session_ids is not None:
            # Its shards hold no others by now, and there may be millions.
            job = msgspec.structs.replace(job, filter=replace(job.filter, session_ids=None))
        if portion.shards and job.passing_sql:
            job = msgspec.structs.replace(job, passing_sql=job.passing_sql & portion.stored_ids)
        if portion.shards and sql_rows:
            # Which sessions a portion of directories holds is not known until they are read.
            sql_rows = {each: sql_rows[each] for each in portion.stored_ids & sql_rows.keys()}
        return Task(job, portion, self._stored.groups_for(portion), sql_rows)

    def _up_to(self, limit: int, whole: Portion, sql_rows: SqlRowsBySession) -> Iterator[tuple[Portion, bytes]]:
        """In this process and in small portions, so that no more is read, surveyed or stored than is reported."""
        seen: set[str] = set()
        for portion in divide(whole.sources, whole.shards, math.ceil(whole.session_count / limit)):
            if left := limit - len(seen):
                yield (
                    portion,
                    survey_portion(self._task(msgspec.structs.replace(self._job, limit=left), portion, sql_rows)),
                )
                seen.update(map(session_id_of, in_id_order(self._portions[-1][1])))

    def _in_parallel(
        self, whole: Portion, sql_rows: SqlRowsBySession, jobs: int | None, cluster: str | None
    ) -> Iterator[tuple[Portion, bytes]]:
        job, workers = self._job, job_count(jobs, whole.session_count)
        portions = divide(whole.sources, whole.shards, workers)
        if cluster or (len(portions) > 1 and workers > 1):
            job, workers = self._for_workers(workers, strict=jobs is not None or cluster is not None)
        tasks = [self._task(job, portion, sql_rows) for portion in portions]
        return zip(portions, map_in_order(survey_portion, tasks, workers, cluster), strict=True)

    def _for_workers(self, workers: int, strict: bool) -> tuple[Job, int]:
        from trailsift.engine.surveying.shipping import shipped

        try:
            return msgspec.structs.replace(self._job, code=shipped(self._job.code)), workers
        except UsageError as error:
            if strict:
                raise UsageError(f"{error} Create it inside the handler, or use one job.") from None
            self._log(f"{error} The run stays in this process.")
            return self._job, 1

    def _add(self, portion: Portion, part: PortionResult) -> None:
        whole = self._all
        whole.filtered += part.filtered
        whole.unreadable += part.unreadable
        whole.notes += part.notes
        whole.store_errors += part.store_errors
        whole.unwritten = Counter(whole.unwritten) + Counter(part.unwritten)
        for session_id, reason in part.unjudged.items():
            self._gates.add_unjudged(session_id, reason)
        for name, profile in part.profiles.items():
            whole.profiles.setdefault(name, SurveyProfile()).add(profile)
        for line in part.log:
            self._log(line)
        self._portions.append((portion, part.piles))
        self._stored.add(portion, part.results)

    def _copies(self) -> Iterator[list[SurveyedSession]]:
        """Each session's copies, in the order of the ids."""
        every = in_id_order(pile for _, piles in self._portions for pile in piles)
        return (list(copies) for _, copies in groupby(every, session_id_of))

    def _sessions(self) -> Iterator[SurveyedSession]:
        return map(_counting, self._copies())

    def _second_copies(self, copies: Sequence[SurveyedSession]) -> Iterator[Excluded]:
        """Those that differ from the one that counts, and are no poorer, are listed as unreadable instead."""
        first = _counting(copies)
        kept = first.result.session
        for other in (each for each in copies if each is not first):
            if first.detail > other.detail or self._fingerprint(first.result) == self._fingerprint(other.result):
                yield Excluded(kept.id, other.result.session.path, kept.path)
            else:
                self._all.unreadable.append(Unreadable.conflict(kept.id, other.result.session.path, kept.path))

    def _fingerprint(self, result: SessionResult) -> str:
        return result.inputs or fingerprint_in(self._batch.sources, result.session.id, result.session.path)

    def finish(self, *, only_findings: bool) -> FinishedRun:
        job, whole, tally, reused, unlisted = self._job, self._all, Tally(), Counter[str](), 0
        labeller = Labeller(job.code.surveys, self._sessions, job.targets, self._log)
        second_copies: list[Excluded] = []
        # For each session that has several copies, the path of the one that counts.
        counting: dict[str, str] = {}
        for copies in self._copies():
            surveyed = _counting(copies)
            if len(copies) > 1:
                second_copies += self._second_copies(copies)
                counting[surveyed.result.session.id] = surveyed.result.session.path
            tally.add(surveyed.result)
            labeller.add(surveyed.result)
            self._gates.add(surveyed)
            if surveyed.reused:
                reused.update(surveyed.reused)
            unlisted += only_findings and not has_news(surveyed.result)
        labeller.run()
        if job.write:
            whole.store_errors += self._stored.finish(self._portions, counting, labeller.labels)
        for note in self._notes(reused):
            self._log(note)
        outline = SurveyReport(
            schema_version=1,
            generated_at=job.generated_at,
            surveys=list(self._rows(tally, Counter(label.survey for label in labeller.labels), reused)),
            sessions=[],
            unreadable=whole.unreadable,
            excluded=[],
            labels=labeller.labels,
            label_errors=labeller.errors,
            store_errors=whole.store_errors,
            waypoints=self._waypoint_coverage(),
            unlisted=unlisted,
        )
        label_names = labeller.names_by_session()

        def listed() -> Iterator[SessionResult]:
            for result in (each.result for each in self._sessions() if not only_findings or has_news(each.result)):
                result.labels += label_names.get(result.session.id, ())
                yield result

        return FinishedRun(outline, tally, self._gates, listed, lambda: self._excluded(second_copies))

    def _excluded(self, second_copies: list[Excluded]) -> list[Excluded]:
        """Asked only for a report that lists them, since it takes the ids of the shards that were passed over."""
        excluded = [Excluded(each, each, same_as=each) for each in self._in_stores.poorer]
        excluded += (Excluded(each, each) for each in self._in_stores.passed_over())
        excluded += (Excluded(each, path or each) for path, ids in self._all.filtered for each in ids)
        return sorted(excluded + second_copies, key=lambda each: each.id)

    def _waypoint_coverage(self) -> WaypointCoverage | None:
        surveys = {name: survey for name, survey, _ in self._job.code.surveys if isinstance(survey, WaypointSurvey)}
        if not surveys:
            return None
        from trailsift.engine.waypoints.tally import waypoint_coverage

        return waypoint_coverage(surveys, [(each.result, each.asides) for each in self._sessions()])

    def _notes(self, reused: Counter[str]) -> Iterator[str]:
        yield from counted(self._all.notes)
        if reused:
            yield f"Reused {plural(reused.total(), 'stored result')}."
        for reason, count in self._all.unwritten.items():
            yield f"Results were not stored for {plural(count, 'session')} {reason}. Pack them, and survey the store."
        if self._job.profile:
            yield from profile_lines(self._all.profiles)

    def _rows(self, tally: Tally, labels: Counter[str], reused: Counter[str]) -> Iterator[SurveyRow]:
        for name, survey, needed_by in self._job.code.surveys:
            ids = tally.matched.get(name, [])
            scope = scope_name(definition_of(survey).phases)
            row = SurveyRow(name, len(ids), ids, tally.findings[name], labels[name], scope)
            row.description, row.version, row.warning = survey.description, survey.version, survey.warning
            if needed_by:
                row.needed_by, row.reused = list(needed_by), reused[name]
            yield row


def _counting(copies: Sequence[SurveyedSession]) -> SurveyedSession:
    return copies[0] if len(copies) == 1 else max(copies, key=lambda each: each.detail)

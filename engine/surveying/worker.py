"""The part of a run that a worker does: a portion of sessions in, their results out, one session at a time."""

import time
from collections.abc import Hashable, Set
from functools import partial

import msgspec

from trailsift.engine.handlers.finding import (
    AUTHOR_ERRORS,
    FATAL_ERRORS,
    applies,
    derive_streams,
    describe,
    may_apply,
    reported,
    run_handler,
)
from trailsift.engine.handlers.selection import Selected
from trailsift.engine.inputs.portions import open_portion
from trailsift.engine.results.document import Inconclusive, Problem, SessionResult, SurveyError
from trailsift.engine.results.entries import Current
from trailsift.engine.scan.ruling_out import possible_sessions
from trailsift.engine.scan.source import Scan, ShardSource
from trailsift.engine.surveying import sql_surveys
from trailsift.engine.surveying.held import Piler
from trailsift.engine.surveying.job import PortionResult, SurveyedSession, Task
from trailsift.engine.surveying.profile import SurveyProfile
from trailsift.engine.surveying.storing import WorkerStoring
from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.format import Note
from trailsift.snapshot.parallel.workers import rare_collections
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.rows import SessionRow
from trailsift.snapshot.tables.shard import Shard
from trailsift.snapshot.unsure import could_pass, why_unsure
from trailsift.surveys import Summary
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.records.evidence import redact, redact_json
from trailsift.surveys.records.summary import summary_of
from trailsift.surveys.session import blind_spots
from trailsift.surveys.session.hidden import why_hidden
from trailsift.surveys.session.reader import SessionReader, Shared


@rare_collections()
def survey_portion(task: Task) -> bytes:
    """A `PortionResult` as MessagePack: plain data, and quicker to pass on than a pickle."""
    return msgspec.msgpack.encode(_Worker(task).run())


class _Worker:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._job = task.job
        self._out = PortionResult()
        self._results = Piler()
        self._scan = Scan([])
        # By rule, the sessions of the scan that it may match.
        self._possible: dict[str, Set[Hashable] | None] = {}
        # What a rule reads before it fails must be known of a gate and of a stored result, and is timed by a profile.
        job = task.job
        may_skip = task.portion.shards and not (job.write or job.profile or job.code.streams)
        skippable = {
            each.name: each.definition for each in job.code.surveys if may_skip and each.name not in job.watched
        }
        self._rules = {name: definition.rule for name, definition in skippable.items() if definition.rule}
        self._needing_captures = {name for name, definition in skippable.items() if definition.needs_captures}
        self._finding = {each.name for each in job.code.surveys if each.definition.finds}
        self._stored = WorkerStoring(task, task.job.key, self._out) if task.job.key else None

    def run(self) -> PortionResult:
        job, out = self._job, self._out
        for shards in open_portion(self._task.portion, job.facts, job.filter, self._hear, self._exclude):
            wanted = {shard: rows for shard in shards if (rows := self._filtered(shard))}
            # A shard that no survey applies to is never read.
            scan = Scan(
                [shard for shard, rows in wanted.items() if any(self._is_asked(summary) for _, summary in rows)]
            )
            self._scan, self._possible = scan, {}
            for shard, rows in wanted.items():
                for row, summary in rows[: None if job.limit is None else job.limit - self._results.count]:
                    with scan.session(shard, row, summary) as source:
                        self._results.add(self._survey(shard, row, source))
            scan.close()
            for shard in shards:
                shard.close()
        if self._stored:
            self._stored.finish()
        out.piles = self._results.piles()
        return out

    def _hear(self, said: Unreadable | Note) -> None:
        self._out.notes.append(said) if isinstance(said, Note) else self._out.unreadable.append(said)

    def _exclude(self, session_id: str, path: str | None) -> None:
        if not (filtered := self._out.filtered) or filtered[-1][0] != path:
            filtered.append((path, []))
        filtered[-1][1].append(session_id)

    def _filtered(self, shard: Shard) -> list[tuple[SessionRow, Summary]]:
        passing, filter, ids = [], self._job.filter or None, self._job.passing_sql
        for row in shard.sessions:
            if (filter is None or filter.matches(row)) and (ids is None or row["session_id"] in ids):
                passing.append((row, summary_of(row, shard.path(row["session_id"]))))
            else:
                self._exclude(row["session_id"], None if self._task.portion.shards else shard.path(row["session_id"]))
                if (reason := why_unsure(row["gaps"])) and (filter is None or could_pass(filter, row)):
                    self._out.unjudged[row["session_id"]] = redact(reason)
        return passing

    def _is_asked(self, summary: Summary) -> bool:
        return any(applies(each.survey, summary, self._job.targets) for each in self._job.code.surveys)

    def _survey(self, shard: Shard, row: SessionRow, source: ShardSource) -> SurveyedSession:
        job, summary = self._job, source.summary
        result = SessionResult(summary if source.redacted else _redacted(summary), [], [], [], [], "", [], [])
        reusable = self._stored.turn_to(row, shard.fingerprint(row), source.directory) if self._stored else {}
        surveyed, shared = SurveyedSession(result, detail=1 if row["detail"] is None else row["detail"]), None
        is_bare = bool(self._needing_captures) and row["captured"] == []
        is_sound = row["gaps"] == "[]" and (is_bare or bool(self._rules)) and source.id not in shard.problems
        for selected in job.code.surveys:
            name, survey, _ = selected
            if not applies(survey, summary, job.targets):
                result.skipped += [name] * (name in self._finding)
                if (reason := why_unsure(row["gaps"])) and may_apply(survey, summary, job.targets):
                    result.inconclusive.append(Inconclusive(name, redact(f"it may apply, but {reason}")))
            elif name in reusable and name in self._finding:
                _reuse(name, reusable[name], source, surveyed)
            elif is_sound and is_bare and name in self._needing_captures:
                continue
            elif name in self._finding and not (
                is_sound and name in self._rules and self._is_ruled_out(name, shard, source.id)
            ):
                shared = shared or self._with_streams(source, result)
                (self._profiled if job.profile else self._find)(selected, shared, surveyed)
        problems = shard.problems_in(source.id, source.tables_read)
        result.problems = [Problem(each["file"], each["kind"], each["message"], each["line"]) for each in problems]
        result.inputs = shard.fingerprint(row) if job.fingerprints else row["fingerprint"] or ""
        if job.watched:
            surveyed.captures = blind_spots.captures_of(source, source.tables_read)
        if job.write and self._stored:
            telling = {
                *blind_spots.KNOWN_ONCE_READ,
                *(table for each in problems for table in each.get("concerns") or ()),
            }
            by_survey = ((name, sorted(telling.intersection(tables))) for name, tables in surveyed.telling.items())
            surveyed.telling = {name: tables for name, tables in by_survey if tables}
            self._stored.write(surveyed)
        return surveyed

    def _is_ruled_out(self, name: str, shard: Shard, session_id: str) -> bool:
        if name not in self._possible:
            self._possible[name] = possible_sessions(self._rules[name], self._scan)
        possible = self._possible[name]
        return possible is not None and (shard, session_id) not in possible

    def _with_streams(self, source: ShardSource, result: SessionResult) -> Shared:
        shared = Shared(source)
        result.errors += [SurveyError(*failure) for failure in derive_streams(self._job.code.streams, shared)]
        return shared

    def _profiled(self, selected: Selected, shared: Shared, surveyed: SurveyedSession) -> None:
        assert isinstance(shared.source, ShardSource)
        profile = self._out.profiles.setdefault(selected.name, SurveyProfile())
        shared.source.observer, started = profile.saw, time.perf_counter()
        self._find(selected, shared, surveyed)
        profile.seconds += time.perf_counter() - started

    def _find(self, selected: Selected, shared: Shared, surveyed: SurveyedSession) -> None:
        name, survey, _ = selected
        definition = definition_of(survey)
        reader, result, source = SessionReader(shared, definition.phases), surveyed.result, shared.source
        assert isinstance(source, ShardSource)
        source.touched.clear()
        if definition.sql is None:
            findings, errors, raised = run_handler(survey, reader, partial(self._log, name), name)
            result.findings += findings
            messages = [*map(redact, errors), *([describe(raised, definition.handler)] if raised else [])]
        else:
            messages = self._find_by_sql(selected, reader, result)
        if messages:
            result.errors += [SurveyError(name, jsonio.whole_characters(message)) for message in messages]
        if reader.aside:
            surveyed.asides[name] = reader.aside
        if reader.inconclusive:
            result.inconclusive += [Inconclusive(name, redact(reason)) for reason in reader.inconclusive]
        if self._job.write:
            surveyed.telling[name] = list(source.touched)
        if self._job.write or name in self._job.watched:
            unseen = blind_spots.unseen(source, reader.captures_asked())
            if not any(finding.survey == name for finding in result.findings):
                unseen.cut_off += why_hidden(source, reader.searched)
            if unseen.lacking or unseen.cut_off:
                lacking = {capture: redact(reason) for capture, reason in unseen.lacking.items()}
                surveyed.unseen[name] = blind_spots.Unseen(lacking, list(map(redact, unseen.cut_off)))

    def _find_by_sql(self, selected: Selected, reader: SessionReader, result: SessionResult) -> list[str]:
        name, survey, _ = selected
        rows, error = self._task.sql_rows.get(reader.source.id, {}).get(name) or sql_surveys.SqlRows()
        try:
            found = sql_surveys.findings_from(reader, str(selected.definition.sql), self._job.read_by_sql[name], rows)
            result.findings += [reported(finding, survey, name, reader.source.id) for finding in found]
        except FATAL_ERRORS:
            raise
        except AUTHOR_ERRORS as raised:
            error = describe(raised)
        return [error] if error else []

    def _log(self, name: str, message: str) -> None:
        self._out.log.append(jsonio.whole_characters(f"[{name}] {message}"))


def _reuse(name: str, stored: Current, source: ShardSource, surveyed: SurveyedSession) -> None:
    surveyed.result.findings += stored.findings
    surveyed.result.inconclusive += [Inconclusive(name, reason) for reason in stored.inconclusive]
    surveyed.reused.append(name)
    surveyed.telling[name] = stored.telling
    if not stored.saw_all:
        surveyed.unseen[name] = blind_spots.Unseen()
    for table in stored.telling:
        source.gaps_in(table)


def _redacted(summary: Summary) -> Summary:
    """Reports are shared, so a summary is redacted whatever it was read from."""
    return msgspec.structs.replace(
        summary,
        title=summary.title and redact(summary.title),
        failure_reason=summary.failure_reason and redact(summary.failure_reason),
        stack_trace=summary.stack_trace and redact(summary.stack_trace),
        metadata=redact_json(summary.metadata),
        tags=redact_json(summary.tags),
    )

"""The part of a run that a worker does: a lot of sessions in, their results out, one session at a time."""

import hashlib
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from trailsift.engine.inputs import Lot, open_lot
from trailsift.engine.scan.source import Scan, ShardSource
from trailsift.engine.surveying import entries, sql_surveys
from trailsift.engine.surveying.finding import (
    AUTHOR_ERRORS,
    FATAL_ERRORS,
    Targets,
    applies,
    describe,
    reported,
    run_handler,
)
from trailsift.engine.surveying.profile import SurveyProfile
from trailsift.engine.surveying.report import Excluded, Inconclusive, Problem, SessionResult, StoreFailure, SurveyError
from trailsift.engine.surveying.selection import Selected
from trailsift.engine.surveying.shelves import DirectoryShelf, Place, ResultsGroup, Shelf, StoreShelf
from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import Facts
from trailsift.snapshot.discovery import Unreadable
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.redaction import STANDARD
from trailsift.snapshot.shard import Shard
from trailsift.snapshot.workers import rare_collections
from trailsift.surveys import EventStream, Session, Summary
from trailsift.surveys.evidence import hidden
from trailsift.surveys.session import Shared
from trailsift.surveys.summary import summary_of


class Code(NamedTuple):
    surveys: Sequence[Selected]
    # Each after those it depends on.
    streams: Sequence[EventStream]


class Job(msgspec.Struct):
    """What is the same for every lot of a run."""

    code: Code
    targets: Targets
    generated_at: str
    facts: Facts = msgspec.field(default_factory=Facts)
    filter: SessionFilter | None = None
    # Without a key, nothing is reused or written.
    key: bytes | None = None
    reusable: frozenset[str] = frozenset()
    write: bool = False
    profile: bool = False
    limit: int | None = None


class Task(NamedTuple):
    job: Job
    lot: Lot
    results: Sequence[ResultsGroup] = ()
    answers: Mapping[str, Mapping[str, sql_surveys.Answer]] = {}


class Written(msgspec.Struct, array_like=True):
    """What the parent needs to add a session's labels to its entries."""

    directory: str | None
    inputs: str
    # The labels that each survey's entry has now, if any.
    labels: dict[str, Any]


class Surveyed(msgspec.Struct, array_like=True):
    result: SessionResult
    reused: list[str]
    written: Written | None = None
    # By survey. They are no part of the report, and are never stored.
    asides: dict[str, bytes] = {}


class LotResult(msgspec.Struct):
    sessions: list[Surveyed] = []
    excluded: list[Excluded] = []
    unreadable: list[Unreadable] = []
    store_errors: list[StoreFailure] = []
    # How many sessions `write` passed over, by reason.
    unwritten: dict[str, int] = {}
    log: list[str] = []
    profiles: dict[str, SurveyProfile] = {}


def shelf_for(lot: Lot, groups: Sequence[ResultsGroup]) -> Shelf:
    if not lot.shards:
        return DirectoryShelf()
    return StoreShelf(lot.shards[0].storage, groups, {each for shard in lot.shards for each in shard.session_ids})


@rare_collections()
def survey_lot(task: Task) -> bytes:
    """A `LotResult` as JSON: plain data, and quicker to pass on than a pickle."""
    return msgspec.json.encode(_Worker(task).run())


class _Worker:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._job = task.job
        self._out = LotResult(unwritten=Counter())
        self._asides: dict[str, bytes] = {}
        self._shelf = shelf_for(task.lot, task.results)
        self._redactions = {each.id: each.redaction for shard in task.lot.shards for each in shard.entry.sessions}

    def run(self) -> LotResult:
        job, out = self._job, self._out
        for shards in open_lot(self._task.lot, job.facts, job.filter, out.unreadable.append, self._exclude):
            wanted = {shard: rows for shard in shards if (rows := self._filtered(shard))}
            # A shard that no survey applies to is never read.
            scan = Scan(
                [shard for shard, rows in wanted.items() if any(self._is_asked(summary) for _, summary in rows)]
            )
            for shard, rows in wanted.items():
                for row, summary in rows[: None if job.limit is None else job.limit - len(out.sessions)]:
                    with scan.session(shard, row, summary) as source:
                        out.sessions.append(self._survey(shard, row, source))
        self._shelf.finish()
        return out

    def _exclude(self, session_id: str, path: str) -> None:
        self._out.excluded.append(Excluded(session_id, path))

    def _filtered(self, shard: Shard) -> list[tuple[dict[str, Any], Summary]]:
        passing, filter = [], self._job.filter or None
        for row in shard.sessions:
            if filter is None or filter.matches(row):
                passing.append((row, summary_of(row, shard.path(row["session_id"]))))
            else:
                self._exclude(row["session_id"], shard.path(row["session_id"]))
        return passing

    def _is_asked(self, summary: Summary) -> bool:
        return any(applies(each.survey, summary, self._job.targets) for each in self._job.code.surveys)

    def _survey(self, shard: Shard, row: dict[str, Any], source: ShardSource) -> Surveyed:
        job, summary = self._job, source.summary
        problems = [Problem(**each) for each in shard.problems.get(source.id, ())]
        result = SessionResult(
            summary if source.redacted else _hidden(summary), [], [], [], [], row["fingerprint"], [], problems
        )
        place = Place(source.id, row["fingerprint"], source.directory) if job.key else None
        stamp = entries.Stamp(job.key, job.generated_at, self._inputs(row)) if job.key else None
        stored = self._shelf.read(place) if place and job.reusable else {}
        shared, reused = None, []
        for name, survey, _ in job.code.surveys:
            if not survey._finds:
                continue
            if not applies(survey, summary, job.targets):
                result.skipped.append(name)
            elif (
                stamp
                and name in job.reusable
                and (found := entries.current(stored.get(name), source.id, name, survey, stamp))
            ):
                result.findings += found.findings
                result.inconclusive += [Inconclusive(name, reason) for reason in found.inconclusive]
                reused.append(name)
            else:
                shared = shared or self._with_streams(source, result)
                (self._profiled if job.profile else self._find)(Selected(name, survey), shared, result)
        surveyed, self._asides = Surveyed(result, reused, asides=self._asides), {}
        if job.write and place and stamp:
            self._write(surveyed, place, stamp, stored)
        return surveyed

    def _inputs(self, row: dict[str, Any]) -> str:
        streams = [(stream.name, stream.version or self._job.generated_at) for stream in self._job.code.streams]
        seen = row["fingerprint"], row["tags"], row["kept"], self._redactions.get(row["session_id"]), sorted(streams)
        return hashlib.sha256(msgspec.json.encode(seen)).hexdigest()

    def _with_streams(self, source: ShardSource, result: SessionResult) -> Shared:
        shared = Shared(source)
        for stream in self._job.code.streams:
            try:
                stream.derive_into(shared)
            except FATAL_ERRORS:
                raise
            except AUTHOR_ERRORS as error:
                stream.fail_in(shared)
                result.errors.append(SurveyError(f"stream:{stream.name}", describe(error, stream._derive)))
        return shared

    def _profiled(self, selected: Selected, shared: Shared, result: SessionResult) -> None:
        assert isinstance(shared.source, ShardSource)
        profile = self._out.profiles.setdefault(selected.name, SurveyProfile())
        shared.source.observer, started = profile.saw, time.perf_counter()
        self._find(selected, shared, result)
        profile.seconds += time.perf_counter() - started

    def _find(self, selected: Selected, shared: Shared, result: SessionResult) -> None:
        name, survey, _ = selected
        session = Session(shared, survey._phases)
        if survey._sql is None:
            findings, errors, raised = run_handler(survey, session, partial(self._log, name), name)
            result.findings += findings
            messages = [*map(hidden, errors), *([describe(raised, survey._handler)] if raised else [])]
        else:
            messages = self._find_by_sql(selected, session, result)
        if messages:
            result.errors += [SurveyError(name, jsonio.whole_characters(message)) for message in messages]
        if session._aside:
            self._asides[name] = session._aside
        if session._doubts:
            result.inconclusive += [Inconclusive(name, hidden(reason)) for reason in session._doubts]

    def _find_by_sql(self, selected: Selected, session: Session, result: SessionResult) -> list[str]:
        name, survey, _ = selected
        rows, error = self._task.answers.get(session.id, {}).get(name) or sql_surveys.Answer()
        try:
            found = sql_surveys.findings_from(session, str(survey._sql), rows)
            result.findings += [reported(finding, survey, name, session.id) for finding in found]
        except FATAL_ERRORS:
            raise
        except AUTHOR_ERRORS as raised:
            error = describe(raised)
        return [error] if error else []

    def _log(self, name: str, message: str) -> None:
        self._out.log.append(jsonio.whole_characters(f"[{name}] {message}"))

    def _write(self, surveyed: Surveyed, place: Place, stamp: entries.Stamp, stored: Mapping[str, Any]) -> None:
        """Stores findings at once, so that an interrupted run loses little. Labels follow when the batch is done."""
        result = surveyed.result
        if self._task.lot.sources and (place.directory is None or result.session.ended_at_ms is None):
            self._out.unwritten["in archives" if place.directory is None else "still running"] += 1
            return
        fresh = {
            name: entries.entry_of(result, name, survey, stamp)
            for name, survey, _ in self._job.code.surveys
            if name not in surveyed.reused
        }
        # A survey that was skipped, or has only a label phase, need not be written again by every run.
        idle = {*result.skipped, *(each.name for each in self._job.code.surveys if not each.survey._finds)}
        fresh = {name: entry for name, entry in fresh.items() if name not in idle or not _same(entry, stored.get(name))}
        kept = {name: jsonio.members(stored[name]).get("labels") for name in stored.keys() - fresh.keys()}
        try:
            if fresh:
                self._shelf.write(place, fresh)
            surveyed.written = Written(
                place.directory, stamp.inputs, {name: each for name, each in kept.items() if each}
            )
        except (OSError, StoreError) as error:
            self._out.store_errors.append(StoreFailure(place.session_id, str(error)))


def _same(entry: entries.Entry, stored: Any) -> bool:
    return all(entry.get(field) == jsonio.members(stored).get(field) for field in ("inputs", "version", "skipped"))


def _hidden(summary: Summary) -> Summary:
    """Reports are shared, so a summary is redacted whatever it was read from."""
    return msgspec.structs.replace(
        summary,
        title=summary.title and hidden(summary.title),
        failure_reason=summary.failure_reason and hidden(summary.failure_reason),
        metadata=jsonio.loads(STANDARD.json(jsonio.dumps(summary.metadata))),
        tags=jsonio.loads(STANDARD.json(jsonio.dumps(summary.tags))),
    )

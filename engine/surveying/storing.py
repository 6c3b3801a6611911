"""Reusing and storing results. Workers write findings as they go, and the parent adds labels and commits."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from trailsift.engine.inputs.portions import Portion
from trailsift.engine.results import entries
from trailsift.engine.results.document import ReportedLabel, StoreFailure
from trailsift.engine.results.storage import (
    DirectoryResults,
    ResultsGroup,
    ResultsIndex,
    ResultStorage,
    SessionPlace,
    StoreResults,
)
from trailsift.engine.surveying.held import in_id_order
from trailsift.engine.surveying.job import Job, Pile, PortionResult, SurveyedSession, Task, WrittenEntries
from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.jsonio import Json, JsonView, members
from trailsift.snapshot.rows import SessionRow
from trailsift.snapshot.store.commits import Commit, ResultsEntry, write_commit
from trailsift.snapshot.store.state import StoreState
from trailsift.surveys import Survey
from trailsift.surveys.define.definition import definition_of

_BySurvey = dict[str, list[ReportedLabel]]


def _storage_for(portion: Portion, groups: Sequence[ResultsGroup]) -> ResultStorage:
    return StoreResults(portion.shards[0].storage, groups, portion.stored_ids) if portion.shards else DirectoryResults()


class WorkerStoring:
    """A worker's side: the stored results of one portion, a session at a time."""

    def __init__(self, task: Task, key: bytes, out: PortionResult) -> None:
        self._job = task.job
        self._portion = task.portion
        self._key = key
        self._out = out
        self._storage = _storage_for(task.portion, task.results)
        self._redactions = {
            each: copy.redaction for shard in task.portion.shards for copy in shard.entries for each in copy.session_ids
        }

    def turn_to(self, row: SessionRow, fingerprint: str, directory: str | None) -> dict[str, entries.Current]:
        """Moves on to a session, and returns its results that can be reused, by survey."""
        job, session_id = self._job, row["session_id"]
        streams = sorted((stream.name, stream.version or job.generated_at) for stream in job.code.streams)
        seen = fingerprint, row["tags"], row["kept"], self._redactions.get(session_id), streams
        self._place = SessionPlace(session_id, fingerprint, directory)
        self._stamp = entries.Stamp(self._key, job.generated_at, hashlib.sha256(msgspec.json.encode(seen)).hexdigest())
        self._stored = self._storage.read(self._place)
        self._up_to_date = self._current(self._stored)
        return self._current(self._storage.drafts(self._place)) | self._up_to_date

    def _current(self, stored: JsonView) -> dict[str, entries.Current]:
        return {
            name: found
            for name, survey, _ in self._job.code.surveys
            if name in self._job.reusable and name in stored
            if (found := entries.current(stored[name], self._place.session_id, name, survey, self._stamp))
            # A gate must say what it could not see, which takes running it.
            if found.saw_all or name not in self._job.watched
        }

    def write(self, surveyed: SurveyedSession) -> None:
        place, result, stored = self._place, surveyed.result, self._stored
        if self._portion.sources and (place.directory is None or result.session.ended_at_ms is None):
            reason = "in archives" if place.directory is None else "still running"
            self._out.unwritten[reason] = self._out.unwritten.get(reason, 0) + 1
            return
        fresh = {}
        for name, survey, _ in self._job.code.surveys:
            if name not in surveyed.reused or name not in self._up_to_date:
                entry = _entry_of(surveyed, name, survey, self._stamp)
                # A survey that was skipped, or has only a label phase, need not be written again by every run.
                if (definition_of(survey).finds and name not in result.skipped) or not _same(entry, stored.get(name)):
                    fresh[name] = entry
        try:
            if fresh:
                self._storage.write(place, fresh)
        except (OSError, StoreError) as error:
            self._out.store_errors.append(StoreFailure(place.session_id, str(error)))
            return
        outdated = entries.outdated_by(fresh, stored)
        # None never equals a list of labels, so an entry that was just removed is written again.
        labels = {
            name: None if name in outdated else members(stored[name]).get("labels")
            for name, _, _ in self._job.code.surveys
            if name in stored and name not in fresh
        }
        surveyed.written = WrittenEntries(
            place.directory, self._stamp.inputs, {k: v for k, v in labels.items() if v != []}
        )

    def finish(self) -> None:
        self._out.results = self._storage.finish()


def _entry_of(
    surveyed: SurveyedSession,
    name: str,
    survey: Survey[Any],
    stamp: entries.Stamp,
    labels: Iterable[ReportedLabel] = (),
) -> entries.Entry:
    telling, saw_all = surveyed.telling.get(name, []), name not in surveyed.unseen
    return entries.entry_of(surveyed.result, name, survey, stamp, labels, telling=telling, saw_all=saw_all)


def _same(entry: entries.Entry, stored: Json) -> bool:
    return all(entry.get(field) == members(stored).get(field) for field in ("inputs", "version", "skipped"))


class ParentStoring:
    """The parent's side. Each store gets one commit, last, so it shows all of a run's results or none."""

    def __init__(self, job: Job, states: Sequence[StoreState]) -> None:
        self._job = job
        self._storages = {state.storage.location: state.storage for state in states}
        self._commits = {location: Commit.new() for location in self._storages}
        self._indexes = {
            state.storage.location: ResultsIndex(state, with_drafts=bool(job.reusable)) for state in states if job.key
        }

    def groups_for(self, portion: Portion) -> list[ResultsGroup]:
        index = self._indexes.get(portion.shards[0].storage.location) if portion.shards else None
        return index.groups_of(portion.stored_ids) if index else []

    def add(self, portion: Portion, results: ResultsEntry | None) -> None:
        if results:
            location = portion.shards[0].storage.location
            self._commits[location].results.append(results)
            self._indexes[location].add([results])

    def finish(
        self,
        portions: Sequence[tuple[Portion, list[Pile]]],
        counting: Mapping[str, str],
        labels: Sequence[ReportedLabel],
    ) -> list[StoreFailure]:
        """`counting` has the path of the copy that counts, for each session that has several."""
        narrowed, failures = _by_session(labels), []

        def counts(surveyed: SurveyedSession) -> bool:
            session = surveyed.result.session
            return counting.get(session.id, session.path) == session.path

        for portion, piles in portions:
            failures += self._write_labels(portion, filter(counts, in_id_order(piles)), narrowed)
        for location, commit in self._commits.items():
            if commit.results:
                write_commit(self._storages[location], commit)
        return failures

    def _write_labels(
        self, portion: Portion, sessions: Iterable[SurveyedSession], labels: dict[str, _BySurvey]
    ) -> list[StoreFailure]:
        storage, failures = None, []
        for surveyed in sessions:
            session_id = surveyed.result.session.id
            if surveyed.written and (changed := self._changed_entries(surveyed, labels.get(session_id, {}))):
                storage = storage or _storage_for(portion, self.groups_for(portion))
                try:
                    storage.write(SessionPlace(session_id, surveyed.result.inputs, surveyed.written.directory), changed)
                except (OSError, StoreError) as error:
                    failures.append(StoreFailure(session_id, str(error)))
        self.add(portion, storage.finish() if storage else None)
        return failures

    def _changed_entries(self, surveyed: SurveyedSession, labels: _BySurvey) -> dict[str, entries.Entry]:
        job, written = self._job, surveyed.written
        assert job.key and written
        stamp = entries.Stamp(job.key, job.generated_at, written.inputs)
        return {
            name: _entry_of(surveyed, name, survey, stamp, labels.get(name, ()))
            for name, survey, _ in job.code.surveys
            if msgspec.to_builtins(labels.get(name, [])) != written.labels.get(name, [])
        }


def _by_session(labels: Sequence[ReportedLabel]) -> dict[str, _BySurvey]:
    narrowed: dict[str, _BySurvey] = {}
    for label in labels:
        parts = {run: msgspec.structs.replace(label, runs=[run], findings=[]) for run in label.runs}
        for cited in label.findings:
            parts[cited.session].findings.append(cited)
        for run, part in parts.items():
            narrowed.setdefault(run, {}).setdefault(label.survey, []).append(part)
    return narrowed

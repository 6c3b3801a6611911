"""A store as it was at one moment, ready to be served: its batch, its tables, and each run when it is opened."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import urlencode

import msgspec

from trailsift.engine.loading import Surveys
from trailsift.engine.report.batch import BatchListing
from trailsift.engine.report.overview import older_note, positions_of, read_batch
from trailsift.engine.report.questions import Questions
from trailsift.engine.report.run_parts import PARTS, RunParts
from trailsift.engine.report.session_rows import OpenShard, SessionRows, key_of, open_container
from trailsift.engine.report.sessions import Sessions, open_sessions
from trailsift.engine.report.surveyed import Surveyed, survey_batch
from trailsift.engine.sql.sandbox import Sandbox
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.privacy.redaction import Redaction

_SHARDS_HELD = 2
_ANSWERS_HELD = 64


class NotFoundError(UsageError):
    """The page asked for something that this reading lacks."""


class MediaLink(msgspec.Struct):
    url: str


class Runs:
    """Opens runs one at a time, since a shard's readers are not for several threads."""

    def __init__(
        self, batch: BatchListing, sessions: Sessions, surveyed: Surveyed, redaction: Redaction | None
    ) -> None:
        self._positions = positions_of(batch.runs)
        self._containers = sessions.containers
        self._surveyed = surveyed
        self._redaction = redaction
        self._lock = threading.Lock()
        self._shards: dict[tuple[str, str], OpenShard] = {}
        self._parts = lru_cache(maxsize=1)(self._open)

    def _position(self, session_id: str) -> int:
        if session_id not in self._positions:
            raise NotFoundError("This run is not in the store now, or no longer among the runs that are served.")
        return self._positions[session_id]

    def _open(self, session_id: str) -> RunParts:
        cited = self._surveyed.cited_lines(self._position(session_id))
        if (container := self._containers.get(session_id)) is None:
            raise NotFoundError("Nothing was recorded of this run but its result.")
        key = key_of(container)
        shard = self._shards[key] = (
            self._shards.pop(key) if key in self._shards else open_container(container, self._redaction)
        )
        if len(self._shards) > _SHARDS_HELD:
            del self._shards[next(iter(self._shards))]
        return RunParts(SessionRows(shard, session_id), cited)

    def part_json(self, session_id: str, name: str) -> bytes:
        if name == "findings":
            return msgspec.json.encode(self._surveyed.findings.get(self._position(session_id), []))
        if name == "media":
            return msgspec.json.encode(self._media_links(session_id))
        if name not in PARTS:
            raise NotFoundError("A run has no such part.")
        with self._lock:
            return msgspec.json.encode(self._parts(session_id).part(name))

    def _media_links(self, session_id: str) -> dict[str, MediaLink]:
        with self._lock:
            return {
                reference: MediaLink(f"api/media?{urlencode({'session': session_id, 'name': file})}")
                for reference, file in self._parts(session_id).media_files.items()
            }

    def media(self, session_id: str, name: str) -> bytes:
        with self._lock:
            parts = self._parts(session_id)
            if name not in parts.media_files.values() or (content := parts.file(name)) is None:
                raise NotFoundError("The run has no such screenshot or video.")
            return content


class ReadOptions(msgspec.Struct):
    surveys: Surveys | None
    warnings: bool
    filter: SessionFilter | None
    redaction: Redaction | None
    jobs: int | None


class Reading:
    def __init__(self, store: str, sessions: Sessions, options: ReadOptions) -> None:
        # Tells a page whether an answer comes from the reading that it shows, across restarts too.
        self.id = secrets.token_hex(8)
        self.sessions = sessions
        self.batch = read_batch("server", [store], sessions, options.redaction)
        unreadable = list(map(str, self.batch.problems))
        self.surveyed = survey_batch(
            self.batch,
            sessions,
            options.surveys,
            warnings=options.warnings,
            redaction=options.redaction,
            jobs=options.jobs,
        )
        self.problems = [*unreadable, *self.surveyed.problems]
        self.notes = [*sessions.notes, *older_note(self.batch), *self.surveyed.notes]
        self.batch_json = msgspec.json.encode(self.batch)
        self.runs = Runs(self.batch, sessions, self.surveyed, options.redaction)
        self.answer = lru_cache(maxsize=_ANSWERS_HELD)(Questions(self.batch, sessions).answer)
        self.sandbox = Sandbox(sessions.selected)


@contextmanager
def read_store(store: str, options: ReadOptions) -> Iterator[Reading]:
    with open_sessions(store, options.filter, options.redaction, jobs=options.jobs) as sessions:
        yield Reading(store, sessions, options)

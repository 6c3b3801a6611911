"""Keeps a server's reading of a store current through `pack`, `compact` and `prune`."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from trailsift.engine.report.served import Reading, ReadOptions, read_store
from trailsift.snapshot.errors import StoreError, TrailsiftError
from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.store.commits import commit_names

_Value = TypeVar("_Value")
# A store's commits, which every change adds to. None if they cannot be listed.
_Version = list[str] | None

# For this long requests wait for a new reading. After it they get the old one, and are told so.
PATIENCE_SECONDS = 3.0
# A store that could not be read may be mended with no new commit, as when a copy of it finishes.
RETRY_SECONDS = 10.0
_ATTEMPTS = 3


class Standing(msgspec.Struct):
    """How an answer stands to the store."""

    reading: str
    # Whether the store has changed since that reading.
    behind: bool
    # Why it could not be read again.
    error: str | None


@dataclass(eq=False)
class _Held:
    reading: Reading
    version: _Version
    closing: ExitStack
    # The follower is one, for as long as this is its latest.
    users: int = 1


class Follower:
    """Any thread may ask. The store is read again only when someone does, and on the thread that runs `follow`."""

    def __init__(self, store: str, options: ReadOptions) -> None:
        self._store, self._options = store, options
        self._storage = open_storage(store)
        self._change = threading.Condition()
        self._wanted = self._stopped = False
        self._patient_until = self._retry_at = 0.0
        self._tried: _Version = None
        self._error: str | None = None
        self._held = self._read(None)

    @property
    def latest(self) -> Reading:
        return self._held.reading

    @property
    def is_stopped(self) -> bool:
        return self._stopped

    def ask(self, work: Callable[[Reading], _Value]) -> tuple[_Value, Standing]:
        """Work that meets a file which was compacted away is done again on the next reading."""
        self._catch_up()
        for _ in range(_ATTEMPTS):
            with self._using() as held:
                try:
                    value = work(held.reading)
                except StoreError:
                    if self._version() == held.version:
                        raise
                else:
                    behind = self._version() != held.version
                    return value, Standing(held.reading.id, behind, self._error if behind else None)
            self._catch_up(outdated=held)
        raise StoreError("The store keeps changing while it is read. Try again.")

    def follow(self, on_read: Callable[[Reading], None], on_error: Callable[[str], None]) -> None:
        """Returns after `stop`."""
        while self._is_wanted():
            self._tried = self._version()
            try:
                if self._tried != self._held.version:
                    self._replace(self._read(self.latest))
                    on_read(self.latest)
                self._error = None
            except (TrailsiftError, OSError) as error:
                if str(error) != self._error:
                    on_error(str(error))
                self._error, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            with self._change:
                self._wanted = False
                self._change.notify_all()

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()

    def close(self) -> None:
        self._release(self._held)

    def _is_wanted(self) -> bool:
        with self._change:
            self._change.wait_for(lambda: self._wanted or self._stopped)
            return not self._stopped

    def _version(self) -> _Version:
        try:
            return commit_names(self._storage)
        except StoreError:
            return None

    def _catch_up(self, outdated: _Held | None = None) -> None:
        """Asks for a new reading if one is due. To get past an `outdated` one, it waits as long as that takes."""
        version = self._version()
        with self._change:
            just_failed = self._error and version == self._tried and time.monotonic() < self._retry_at
            if version != self._held.version and not (self._wanted or just_failed):
                self._wanted, self._patient_until = True, time.monotonic() + PATIENCE_SECONDS
                self._change.notify_all()
            patience = None if outdated else max(0.0, self._patient_until - time.monotonic())
            self._change.wait_for(lambda: not self._wanted or self._stopped, patience)
            if outdated is self._held and self._error:
                raise StoreError(f"The store has changed, and cannot be read as it is now. {self._error}")

    def _read(self, before: Reading | None) -> _Held:
        """What goes wrong while the store is changing may be that change's doing, until it goes wrong twice alike."""
        problems, failure = before.batch.problems if before else [], None
        while True:
            version = self._version()
            with ExitStack() as closing:
                try:
                    reading = closing.enter_context(read_store(self._store, self._options))
                except TrailsiftError as error:
                    if str(error) == failure or self._version() == version:
                        raise
                    failure = str(error)
                    continue
                if reading.batch.problems in ([], problems) or self._version() == version:
                    return _Held(reading, version, closing.pop_all())
                problems = reading.batch.problems

    def _replace(self, held: _Held) -> None:
        with self._change:
            old, self._held = self._held, held
        self._release(old)

    @contextmanager
    def _using(self) -> Iterator[_Held]:
        with self._change:
            held = self._held
            held.users += 1
        try:
            yield held
        finally:
            self._release(held)

    def _release(self, held: _Held) -> None:
        with self._change:
            held.users -= 1
            is_last = not held.users
        if is_last:
            held.closing.close()

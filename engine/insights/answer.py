"""What every answer has in common, and where its sessions come from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from trailsift.engine.insights.bounded import bounded_json
from trailsift.engine.sql import Database, open_database
from trailsift.engine.sql.opening import OpenStore, database_in, filtered
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import place_of

Sessions = OpenStore | Database | Input | Iterable[Input]


class Part(msgspec.Struct, rename="camel"):
    """A piece of an answer. Attributes are snake_case, and JSON keys camelCase."""


class Answer(Part, kw_only=True):
    """The result of a question.

    Attributes:
        notes: What was left out, and anything else that limits the answer.
        unreadable: Inputs that could not be read, and so had no say in it.
    """

    schema_version: int = 1
    notes: list[str] = []
    unreadable: list[Unreadable] = []

    def to_json(self, max_bytes: int | None = None) -> str:
        """What `--format json` prints. To fit `max_bytes`, lists and long texts are cut, as `leftOut` then says."""
        return bounded_json(self, max_bytes).decode()


class Share(Part):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count:,} of {self.of:,}"


class Citation(Part):
    """A record, in the terms that `trailsift show` takes. Without a file it is the session as a whole."""

    session: str
    file: str | None = None
    line: int | None = None
    text: str | None = None

    @property
    def place(self) -> str:
        return place_of(self.file or "", self.line)


@contextmanager
def opened(sessions: Sessions, filter: SessionFilter | None = None, keep: Iterable[str] = ()) -> Iterator[Database]:
    """Directories are redacted as a store would be, since answers get pasted into tickets and pull requests."""
    if isinstance(sessions, OpenStore | Database):
        yield filtered(database_in(sessions) if isinstance(sessions, OpenStore) else sessions, filter)
    else:
        with open_database(sessions, filter, keep=keep, redact=True) as database:
            yield database

"""What every answer has in common, and where its sessions come from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from trailsift.engine.insights.bounded import bounded_json
from trailsift.engine.output.pages import Block, Cell, Code, Items, PageTable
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


def cite(citation: Citation) -> Code:
    """The arguments that `trailsift show STORE` takes."""
    return Code(f"{citation.session} {citation.place}".rstrip())


def cited_table(
    headers: Sequence[str],
    rows: Sequence[tuple[Sequence[Cell], Citation]],
    limit: int,
    remarks: Sequence[Sequence[str]] = (),
) -> Iterator[Block]:
    """The first rows, numbered, with their remarks and examples below, as those are too wide for a cell."""
    shown = list(enumerate(rows[: limit or None], 1))
    filled = [at for at in range(len(headers)) if any(cells[at] != "" for _, (cells, _) in shown)]
    yield PageTable(
        ["#", *(headers[at] for at in filled)],
        [[number, *(cells[at] for at in filled)] for number, (cells, _) in shown],
    )
    if len(shown) < len(rows):
        yield f"… and {len(rows) - len(shown):,} more. --limit 0 shows all."
    lines: list[Sequence[str]] = []
    for number, (_, example) in shown:
        lines += [(f"[{number}] ", *remark) for remark in remarks[number - 1 : number]]
        lines.append((f"[{number}] Example: ", cite(example)))
    yield Items(lines)


@contextmanager
def opened(sessions: Sessions, filter: SessionFilter | None = None, keep: Iterable[str] = ()) -> Iterator[Database]:
    """Directories are redacted as a store would be, since answers get pasted into tickets and pull requests."""
    if isinstance(sessions, OpenStore | Database):
        yield filtered(database_in(sessions) if isinstance(sessions, OpenStore) else sessions, filter)
    else:
        with open_database(sessions, filter, keep=keep, redact=True) as database:
            yield database

"""The seam between trailsift and whatever a test runner writes. `known.py` lists the formats."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import msgspec

from trailsift.snapshot import ci, jsonio
from trailsift.snapshot.errors import StoreError, UnreadableError
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.inputs.folders import Folder
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.rows import RowView
from trailsift.snapshot.text import plural


class Note(NamedTuple):
    """Something the user should hear of. Equal notes are counted, and `{}` in the text becomes, say, `3 files`."""

    text: str
    noun: str = "file"
    times: int = 1
    # Where it is so. The first such place is given as an example.
    place: str = ""


def counted(notes: Iterable[Note]) -> list[str]:
    times: Counter[tuple[str, str]] = Counter()
    places: dict[tuple[str, str], str] = {}
    for note in notes:
        times[key := (note.text, note.noun)] += note.times
        places.setdefault(key, note.place)
    return [
        text.replace("{}", plural(count, noun), 1)
        + (f" {'See' if count == 1 else 'The first is'} {places[text, noun]}" if places[text, noun] else "")
        for (text, noun), count in times.items()
    ]


Reading = SessionRecords | Bundle | Unreadable | Note


class Identity(NamedTuple):
    """What tells, without a full reading, whether a store has a session or a bundle already."""

    id: str
    has_fingerprint: Callable[[str], bool]
    # See `SessionFiles.stamp`.
    stamp: str = ""


@dataclass
class Source(ABC):
    """Files that a format has claimed, not yet read. It can be sent to a worker."""

    # Whether its sessions have heavy parts and files of their own, which `--keep` could keep.
    has_parts: ClassVar[bool] = True
    # Whether its writer hid secrets behind marks of its own. Redacting it again turns them into ours.
    was_redacted: ClassVar[bool] = False

    path: str
    # Those that the user gave it, by `--tag` or `--tags-from`.
    tags: dict[str, str] = field(default_factory=dict, kw_only=True)

    @property
    def name(self) -> str:
        """What its session is called before it is read."""
        return os.path.basename(self.path).removesuffix(".zip")

    @property
    def weight(self) -> float:
        """How much work it is, where a session with all its captures is 1."""
        return 1

    @abstractmethod
    def read(self) -> Iterator[Reading]:
        """Raising UnreadableError gives up on the rest of it."""

    def skim(self) -> Iterator[Reading]:
        """As `read`, but a session may leave tables `unread`, for whoever needs only some."""
        return self.read()

    def take_stored_id(self, fingerprints: Callable[[Iterable[str]], Mapping[str, str]]) -> None:  # noqa: B027
        """For a session that a store may have under another id. `fingerprints` has those of the ids that it holds."""

    def identities(self) -> Sequence[Identity]:
        """One for everything that `read` would give, if that can be had cheaply. Otherwise it is always read."""
        return ()


class Discovered(msgspec.Struct):
    """What the inputs hold."""

    sources: list[Source] = []
    stores: list[str] = []
    skips: list[ci.Skip] = []
    facts: ci.Facts = msgspec.field(default_factory=ci.Facts)
    # By session id, the outcome and reason that a report beside the sessions gives a run that did not pass.
    reported: dict[str, tuple[str, str | None]] = {}
    unreadable: list[Unreadable] = []
    # Things that were passed over on purpose, which the user should still hear of.
    notes: list[str] = []

    @contextmanager
    def reading(self, path: str) -> Iterator[None]:
        """A file that cannot be read is listed, and the search goes on."""
        try:
            yield
        except (UnreadableError, StoreError, jsonio.BadJson) as error:
            self.unreadable.append(Unreadable(path, str(error)))
        except OSError as error:
            self.unreadable.append(Unreadable(path, f"it cannot be read ({error.strerror or error})"))


class Offer(NamedTuple):
    """A folder, or the root of an archive, as it is offered to each format in turn."""

    folder: Folder
    # What is still unclaimed in it.
    names: Sequence[str]
    # Whether `names` is one file that the user named as an input.
    is_named: bool = False


class Format(ABC):
    # As in `sessions.format`.
    name: ClassVar[str] = ""
    # What to look for, to complete "trailsift reads ...".
    looks_like: ClassVar[str]

    @abstractmethod
    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        """Adds what is its own to the batch, and returns the names that it took. The search goes on in the others."""

    def rerun_name(self, session: RowView) -> str:
        """What to give the runner to run a test again. `session` is a row of the view `sessions`."""
        return str(session["test"])

    def join(self, batch: Discovered) -> None:  # noqa: B027 (most formats have nothing to join)
        """Once the search is over, puts together the sources that tell of the same runs."""


def read_source(source: Source, *, skim: bool = False) -> Iterator[Reading]:
    """No source, whatever it holds, may stop a batch."""
    try:
        yield from source.skim() if skim else source.read()
    except MemoryError:
        raise
    except Exception as error:
        yield Unreadable(source.path, why_unreadable(error))


def why_unreadable(error: Exception) -> str:
    if isinstance(error, UnreadableError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return f"trailsift failed on it, which is a bug ({type(error).__name__}: {error})"

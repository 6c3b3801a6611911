"""What the search finds. Each stands in the batch until it is known which of them tell of the same attempts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from os import urandom

from trailsift.snapshot.formats.format import Reading, Source
from trailsift.snapshot.inputs.folders import File, Folder

TRACE_ZIP = re.compile(r"trace(-\d+)?\.zip")


class ReportKind(IntEnum):
    """Each has all that those before it have."""

    JUNIT = 1
    JSON = 2
    HTML = 3
    BLOB = 4


@dataclass(eq=False)
class Distinct(Source):
    """A source that is equal only to itself, and so can be a key."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__


class Artifact(Distinct):
    def read(self) -> Iterator[Reading]:
        raise AssertionError("an artifact is read through the attempts that joining finds in it")


@dataclass(eq=False)
class Report(Artifact):
    kind: ReportKind
    file: File
    # None if the report was named as an input, so that nothing beside it is read.
    folder: Folder | None
    # Lets a worker tell that it has parsed this report already.
    token: bytes = field(default_factory=lambda: urandom(8))


@dataclass(eq=False)
class ResultsFolder(Artifact):
    """The folder that one attempt left in `test-results`, or a trace on its own."""

    folder: Folder | None
    traces: list[File | Folder]
    # Screenshots and the error's context.
    others: list[str] = field(default_factory=list)

    @property
    def home(self) -> str:
        """The path of the attempt's folder."""
        return self.folder.path if self.folder else self.path.rpartition("/")[0]

    @property
    def folder_name(self) -> str:
        return self.home.rpartition("/")[2]

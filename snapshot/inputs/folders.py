"""Folders and files, the same whether they are on disk, in a zip or on S3. Each can be sent to a worker."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.snapshot import jsonio
from trailsift.snapshot.inputs.files import DirectoryFiles, HeldFiles, SessionFiles
from trailsift.snapshot.inputs.input_file import InputFile, ZipLocation


@dataclass(frozen=True)
class File(ABC):
    """Reading one raises UnreadableError, with a message that does not repeat its path."""

    # What to call it, which is not always where it is.
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def modified_ms(self) -> int: ...

    @abstractmethod
    def read(self) -> bytes:
        """All of it, up to the limit for a whole file."""

    @abstractmethod
    def chunks(self) -> Iterator[bytes]: ...

    @abstractmethod
    def head(self, length: int) -> bytes: ...

    @abstractmethod
    def as_zip(self) -> ZipLocation: ...


@dataclass(frozen=True)
class Folder(ABC):
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @abstractmethod
    def names(self) -> list[str]:
        """What it holds, in order."""

    @abstractmethod
    def child(self, name: str) -> "Folder | File": ...

    @abstractmethod
    def session_files(self) -> SessionFiles:
        """Everything under it, as the files of one session."""

    def names_in(self, name: str) -> list[str]:
        """What a child holds. A file holds nothing."""
        return child.names() if isinstance(child := self.child(name), Folder) else []

    @property
    def location(self) -> str | None:
        """Its path or URL, if it can be opened by one."""
        return None


@dataclass(frozen=True)
class LooseFile(File):
    """A file on disk or on S3."""

    input: InputFile

    @property
    def size(self) -> int:
        return self.input.identified().size

    @property
    def modified_ms(self) -> int:
        return self.input.modified_ms()

    def read(self) -> bytes:
        return self.input.read()

    def chunks(self) -> Iterator[bytes]:
        return self.input.chunks()

    def head(self, length: int) -> bytes:
        return next(self.input.chunks(length), b"")

    def as_zip(self) -> ZipLocation:
        return ZipLocation(self.input.identified())


@dataclass(frozen=True)
class DiskFolder(Folder):
    directory: str

    def names(self) -> list[str]:
        return sorted(os.listdir(self.directory))

    def child(self, name: str) -> Folder | File:
        return on_disk(os.path.join(self.directory, name), f"{self.path.rstrip('/')}/{name}")

    def session_files(self) -> SessionFiles:
        return DirectoryFiles(self.directory, self.path)

    @property
    def location(self) -> str:
        return self.directory


def on_disk(location: str, shown: str) -> Folder | File:
    shown = jsonio.whole_characters(shown)
    return DiskFolder(shown, location) if os.path.isdir(location) else LooseFile(shown, InputFile(location))


@dataclass(frozen=True)
class OneFile(Folder):
    """Stands in for the folder of a file that was named as an input, or was only compressed."""

    file: File

    def names(self) -> list[str]:
        return [self.file.name]

    def child(self, name: str) -> File:
        return self.file

    def session_files(self) -> SessionFiles:
        return HeldFiles(self.file.path, {self.file.name: self.file.read()})

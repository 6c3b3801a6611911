"""Where a store's files live. All a store asks is to list a folder, read a file, make one appear whole, and delete."""

import errno
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from trailsift.snapshot.errors import StoreError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")

COMMITS = "commits"
# A time, a random part, and the CRC-32 of the content.
COMMIT_NAME = re.compile(r"\d+-[0-9a-f]+(-[0-9a-f]{8})?\.json")
RECEIPTS = "receipts"
RECEIPT_NAME = re.compile(r"([0-9a-f]{20})\.txt")
WRITERS = "writers"
# A file's name starts with its writer's, which has this many characters.
WRITER_LENGTH = 8


class NotPublishedError(StoreError):
    """Certainly nothing was committed, which other errors leave open."""


def random_name() -> str:
    return os.urandom(10).hex()


def looks_like_store(names: Collection[str], names_in: Callable[[str], Sequence[str]]) -> bool:
    """Judges a folder by what it holds. A folder of something else may be called `commits` too."""
    if RECEIPTS in names and any(map(RECEIPT_NAME.fullmatch, names_in(RECEIPTS))):
        return True
    visible = [name for name in names_in(COMMITS) if not name.startswith(".")] if COMMITS in names else None
    return visible is not None and (not visible or any(map(COMMIT_NAME.match, visible)))


def write_whole(path: str | os.PathLike[str], chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Writes a file that appears in one step, with all its content, or not at all."""
    target = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            device.writelines(chunks)
        return
    temporary = f"{target}.{random_name()}.tmp"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            raise StoreError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from None
        raise


class Listed(NamedTuple):
    name: str
    bytes: int
    modified_ms: int


class Storage(ABC):
    """A store's place, which can be sent to a worker. Reading what is not there raises FileNotFoundError."""

    is_remote = False

    def __init__(self, location: str) -> None:
        self.location = location
        self.writer = random_name()[:WRITER_LENGTH]
        # From the moment that a commit may have appeared, this writer's files must stay.
        self.may_have_committed = False
        # While it may have files that no commit will name, its mark must stay too.
        self.has_leftovers = False
        self._is_marked = False

    def new_name(self) -> str:
        """An id for files that are about to be written. A mark tells them from those of a commit that was lost."""
        if not self._is_marked:
            self.write(f"{WRITERS}/{self.writer}.txt", b"")
            self._is_marked = True
        return self.writer + random_name()[WRITER_LENGTH:]

    def stop_writing(self) -> None:
        # A writer may have no right to delete. Clean-up removes what is left.
        with suppress(StoreError):
            if not self.has_leftovers:
                self.delete(f"{WRITERS}/{self.writer}.txt")
        self._is_marked = False

    def commit(self, name: str, data: bytes) -> None:
        before, self.may_have_committed = self.may_have_committed, True
        try:
            self.publish(name, data)
        except NotPublishedError:
            self.may_have_committed = before
            raise

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def each(self, request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Makes a request for each item, several at a time where they are slow."""
        return list(map(request, items))

    def is_store(self) -> bool:
        return looks_like_store(self.names("") or (), lambda folder: self.names(folder) or ())

    def create(self) -> None:
        """Makes the location a store, unless it is one. A folder that holds anything else is left alone."""
        in_use = any(name != "lost+found" and not name.startswith(".") for name in self.names("") or ())
        if not in_use:
            self.make_folder(COMMITS)
        elif not self.is_store():
            raise UsageError(f"{self.location} exists and is not a store. Name a new or empty folder.")

    @abstractmethod
    def names(self, folder: str) -> list[str] | None:
        """What a folder holds, in order, or None if there is no such folder."""

    @abstractmethod
    def files(self, folder: str) -> list[Listed]: ...

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def read_range(self, name: str, start: int, length: int) -> bytes:
        """Part of a file. Less comes back if it ends sooner."""

    @abstractmethod
    def make_folder(self, folder: str) -> None: ...

    @abstractmethod
    def write(self, name: str, data: bytes) -> None:
        """Writes a file that nothing names yet."""

    @abstractmethod
    def publish(self, name: str, data: bytes) -> None:
        """Makes a file appear whole, and makes it and all that was written before it last."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """A file that is gone already is no error."""

    @contextmanager
    def _doing(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FileNotFoundError) and verb == "read":
                raise
            raise StoreError(f"Cannot {verb} {self.path(name).rstrip('/')}: {self._cause(error)}.") from None

    @contextmanager
    def _before_publishing(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise NotPublishedError(str(error)) from None

    def _cause(self, error: OSError) -> str:
        return error.strerror or str(error)


class DiskStorage(Storage):
    def __init__(self, location: str) -> None:
        super().__init__(os.path.abspath(location))

    def create(self) -> None:
        if os.path.isfile(self.location):
            raise UsageError(f"{self.location} is a file, and a store is a folder. Name a new or empty folder.")
        super().create()

    def names(self, folder: str) -> list[str] | None:
        with self._doing("list", folder), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(os.listdir(self.path(folder)))
        return None

    def files(self, folder: str) -> list[Listed]:
        found = []
        for name in self.names(folder) or ():
            with self._doing("list", folder), suppress(FileNotFoundError):
                status = os.stat(self.path(f"{folder}/{name}"))
                found.append(Listed(f"{folder}/{name}", status.st_size, status.st_mtime_ns // 1_000_000))
        return found

    def read(self, name: str) -> bytes:
        with self._doing("read", name), open(self.path(name), "rb", buffering=0) as file:
            return file.readall()

    def read_range(self, name: str, start: int, length: int) -> bytes:
        with self._doing("read", name), open(self.path(name), "rb") as file:
            file.seek(start)
            return file.read(length)

    def make_folder(self, folder: str) -> None:
        with self._doing("create", folder):
            os.makedirs(self.path(folder), exist_ok=True)

    def write(self, name: str, data: bytes) -> None:
        self.make_folder(os.path.dirname(name))
        write_whole(self.path(name), [data])

    def publish(self, name: str, data: bytes) -> None:
        # After a power cut, a commit must not be there without the names of its files.
        with self._before_publishing():
            for folder in ("", *(self.names("") or ())):
                self._sync(folder)
            self.write(name, data)
        self._sync(os.path.dirname(name))

    def _sync(self, folder: str) -> None:
        # Windows and some network file systems cannot open or sync a folder.
        with self._doing("sync", folder), suppress(PermissionError, FileNotFoundError):
            descriptor = os.open(self.path(folder), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                    raise
            finally:
                os.close(descriptor)

    def delete(self, name: str) -> None:
        with self._doing("delete", name), suppress(FileNotFoundError):
            os.unlink(self.path(name))

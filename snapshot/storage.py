"""Where a store's files live. All a store asks is to list a folder, read a file, and make one appear whole."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from trailsift.snapshot.errors import StoreError, UsageError

COMMITS = "commits"
_COMMIT_NAME = re.compile(r"\d+-[0-9a-f]+\.json|\..*")


def random_name() -> str:
    return os.urandom(10).hex()


def is_store(location: str) -> bool:
    try:
        with os.scandir(os.path.join(location, COMMITS)) as entries:
            first = next(entries, None)
            return first is None or any(_COMMIT_NAME.fullmatch(entry.name) for entry in (first, *entries))
    except (FileNotFoundError, NotADirectoryError):
        return False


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
    except OSError as error:
        raise StoreError(f"Cannot write {os.fspath(path)}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            os.unlink(temporary)


class Storage:
    def __init__(self, location: str) -> None:
        self.location = os.path.abspath(location)

    def path(self, name: str) -> str:
        return f"{self.location}/{name}"

    def create(self) -> None:
        """Makes the location a store, unless it is one. A folder that holds anything else is left alone."""
        in_use = os.path.isfile(self.location) or (os.path.isdir(self.location) and os.listdir(self.location))
        if in_use and not is_store(self.location):
            raise UsageError(f"{self.location} exists and is not a store. Name a new or empty folder.")
        os.makedirs(self.path(COMMITS), exist_ok=True)

    def list(self, folder: str) -> list[str]:
        return sorted(os.listdir(self.path(folder)))

    def read(self, name: str) -> bytes:
        with open(self.path(name), "rb") as file:
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        os.makedirs(os.path.dirname(self.path(name)), exist_ok=True)
        write_whole(self.path(name), [data])

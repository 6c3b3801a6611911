"""One way to read files, whether they are in the working tree or in a commit."""

import os
import stat
from pathlib import Path
from typing import Protocol

MAX_FILE_BYTES = 20_000_000
TOO_LARGE = f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB"


class Files(Protocol):
    """Paths are absolute. `names` and `read` raise `OSError`; the others do not, for a path that is missing."""

    def real(self, path: Path) -> Path:
        """The path with its links and `..` resolved."""

    def is_file(self, path: Path) -> bool: ...

    def is_folder(self, path: Path) -> bool: ...

    def names(self, folder: Path) -> list[str]: ...

    def read(self, path: Path) -> bytes: ...


class Disk:
    def real(self, path: Path) -> Path:
        return Path(os.path.realpath(path)) if "\0" not in str(path) else path

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)

    def names(self, folder: Path) -> list[str]:
        return os.listdir(folder)

    def read(self, path: Path | str) -> bytes:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(TOO_LARGE)
        with open(path, "rb", buffering=0) as file:
            return file.read()


DISK = Disk()


def reason(error: Exception) -> str:
    """Why something failed, without the path that an `OSError` repeats."""
    return getattr(error, "strerror", None) or str(error)

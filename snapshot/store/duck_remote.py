"""The file system through which DuckDB reads a remote store."""

from datetime import datetime
from typing import Any

from fsspec import AbstractFileSystem

from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.blocks import BlockFile
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.store.checked import FileEntry, open_file
from trailsift.snapshot.times import EPOCH


class CheckedFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Holds the committed files it was told of, and nothing else."""

    protocol = "trailsift"
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, tuple[Storage, str, FileEntry]] = {}
        # DuckDB turns an exception into text, so they are kept here too.
        self.failures: list[StoreError] = []

    def _file(self, path: str) -> tuple[Storage, str, FileEntry]:
        if (found := self.files.get(self.unstrip_protocol(path))) is None:
            raise FileNotFoundError(path)
        return found

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        return {"name": path, "size": self._file(path)[2].bytes, "type": "file"}

    def modified(self, path: str) -> datetime:
        return EPOCH

    def glob(self, path: str, maxdepth: int | None = None, **kwargs: Any) -> list[str]:
        return [path] if self.exists(path) else []

    def _open(self, path: str, mode: str = "rb", **kwargs: Any) -> BlockFile:
        file = open_file(*self._file(path))
        fetch = file.fetch

        def remembering_failure(start: int, length: int) -> bytes:
            try:
                return fetch(start, length)
            except StoreError as error:
                self.failures.append(error)
                raise

        file.fetch = remembering_failure
        return file

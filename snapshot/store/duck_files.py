"""Stores' files as DuckDB is to read them: checked against their commit, and with no extension to download."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from trailsift.snapshot.errors import StoreError
from trailsift.snapshot.inputs.storage import Storage
from trailsift.snapshot.store.checked import FileEntry, read_file

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_REMOTE_ROOT = "trailsift://"


class CheckedFiles:
    """Serves one DuckDB connection, which would read a damaged page without noticing."""

    def __init__(self, connection: "DuckDBPyConnection", storages: Iterable[Storage]) -> None:
        # What all paths start with, for `allowed_directories`.
        self.roots = sorted({_REMOTE_ROOT if storage.is_remote else storage.path("") for storage in storages})
        self._checked: set[str] = set()
        self._remote: Any = None
        if _REMOTE_ROOT in self.roots:
            from trailsift.snapshot.store.duck_remote import CheckedFileSystem

            self._remote = CheckedFileSystem()
            connection.register_filesystem(self._remote)

    def path(self, storage: Storage, name: str, entry: FileEntry) -> str:
        """A path for `read_parquet`. A local file is checked now, and a remote one block by block as it is read."""
        if storage.is_remote:
            # Names are random, and the same name is the same content in any store.
            self._remote.files[_REMOTE_ROOT + name] = storage, name, entry
            return _REMOTE_ROOT + name
        path = storage.path(name)
        if path not in self._checked:
            read_file(storage, name, entry)
            self._checked.add(path)
        return path

    def failure(self, error: Exception) -> StoreError | None:
        """The fault in a remote file that is behind an error of DuckDB's, if there is one."""
        failures: list[StoreError] = self._remote.failures if self._remote else []
        return next((failure for failure in failures if str(failure) in str(error)), None)

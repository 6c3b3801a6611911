"""Stores and input archives on S3, through PyArrow's file system and the usual AWS settings."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pyarrow import fs

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.storage import Item, Listed, Result, Storage, random_name

_SCHEME = "s3://"
_TIMEOUT_SECONDS = 30
_REQUESTS_AT_ONCE = 16


@lru_cache(maxsize=4)
def _connect(settings: frozenset[tuple[str, str]]) -> Any:
    given = dict(settings)
    return fs.S3FileSystem(
        endpoint_override=given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL") or None,
        region=given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION") or None,
        request_timeout=_TIMEOUT_SECONDS,
        connect_timeout=_TIMEOUT_SECONDS / 3,
        # A small file is then one request, not three.
        allow_delayed_open=True,
    )


def _file_system() -> Any:
    return _connect(frozenset((name, os.environ[name]) for name in os.environ if name.startswith("AWS_")))


class S3Storage(Storage):
    is_remote = True

    def __init__(self, location: str) -> None:
        parts = location[len(_SCHEME) :].rstrip("/").split("/")
        if not location.lower().startswith(_SCHEME) or any(part in ("", ".", "..") for part in parts):
            raise UsageError(f"{location} is neither a path nor a URL like s3://BUCKET/FOLDER.")
        super().__init__(_SCHEME + "/".join(parts))

    def each(self, request: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            return list(threads.map(request, items))

    def _key(self, name: str) -> str:
        return self.path(name).removeprefix(_SCHEME).rstrip("/")

    def _cause(self, error: OSError) -> str:
        return (
            f"{str(error).rstrip('. ')}. Check the bucket's name, your AWS credentials, AWS_REGION and, "
            "for another service than Amazon's, AWS_ENDPOINT_URL"
        )

    def entries(self, folder: str) -> list[fs.FileInfo] | None:
        """PyArrow's description of everything in a folder, or None if there is no such folder."""
        with self._doing("list", folder), suppress(FileNotFoundError, NotADirectoryError):
            found = _file_system().get_file_info(fs.FileSelector(self._key(folder)))
            return sorted(found, key=lambda entry: entry.path)
        return None

    def entry(self, name: str) -> fs.FileInfo:
        with self._doing("find", name):
            return _file_system().get_file_info(self._key(name))

    def names(self, folder: str) -> list[str] | None:
        entries = self.entries(folder)
        return None if entries is None else [entry.base_name for entry in entries]

    def files(self, folder: str) -> list[Listed]:
        return [
            Listed(f"{folder}/{entry.base_name}", entry.size, entry.mtime_ns // 1_000_000)
            for entry in self.entries(folder) or ()
            if entry.is_file
        ]

    def read(self, name: str) -> bytes:
        return self.read_range(name, 0, -1)

    def read_range(self, name: str, start: int, length: int) -> bytes:
        with self._doing("read", name):
            try:
                with _file_system().open_input_file(self._key(name)) as file:
                    return bytes(file.read_at(file.size() if length < 0 else length, min(start, file.size())))
            except OSError:
                # A file that is deleted between two requests fails with no telling error.
                if not self.entry(name).is_file:
                    raise FileNotFoundError(self.path(name)) from None
                raise

    def make_folder(self, folder: str) -> None:
        # `create_dir` asks about the whole bucket, which a role that is limited to a prefix may not.
        self.write(f"{folder}/.keep", b"")

    def write(self, name: str, data: bytes) -> None:
        with self._doing("write", name), _file_system().open_output_stream(self._key(name), compression=None) as file:
            file.write(data)

    def publish(self, name: str, data: bytes) -> None:
        # PyArrow cannot abandon an upload: one that is interrupted is completed with what it has. A copy is one step.
        temporary = f"{name}.{random_name()}.tmp"
        with self._before_publishing():
            self.write(temporary, data)
        with self._doing("write", name):
            _file_system().copy_file(self._key(temporary), self._key(name))
        # A writer may have no right to delete. Clean-up removes what is left.
        with suppress(OSError):
            _file_system().delete_file(self._key(temporary))

    def delete(self, name: str) -> None:
        with self._doing("delete", name), suppress(FileNotFoundError):
            _file_system().delete_file(self._key(name))

"""Inputs on S3, as folders and files."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.inputs.folders import File, Folder, LooseFile
from trailsift.snapshot.inputs.input_file import InputFile
from trailsift.snapshot.inputs.s3 import S3Storage


@dataclass(frozen=True)
class S3Folder(Folder):
    @cached_property
    def _files(self) -> dict[str, File | None]:
        """None stands for a folder."""
        entries = (each for each in S3Storage(self.path).entries("") or () if each.base_name not in ("", ".", ".."))
        return {each.base_name: _file(f"{self.path}/{each.base_name}", each) for each in entries}

    def names(self) -> list[str]:
        return sorted(self._files)

    def child(self, name: str) -> Folder | File:
        return self._files.get(name) or S3Folder(f"{self.path}/{name}")

    def session_files(self) -> SessionFiles:
        raise UnreadableError("a session on S3 is read only from an archive; zip it")

    @property
    def location(self) -> str:
        return self.path


def _file(url: str, entry: Any) -> File | None:
    return LooseFile(url, InputFile(url, entry.size, entry.mtime_ns)) if entry.is_file else None


def on_s3(url: str) -> Folder | File | None:
    storage = S3Storage(url)
    if file := _file(storage.location, storage.entry("")):
        return file
    return None if storage.entries("") is None else S3Folder(storage.location)

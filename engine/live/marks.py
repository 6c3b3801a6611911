"""Marks: how far each capture file had got at some moment, kept in the session for other processes to find."""

import os
from pathlib import Path
from typing import Literal

import msgspec

from trailsift.snapshot.errors import UnreadableError, UsageError, unknown_name
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.growing.tail import Position, position_at
from trailsift.snapshot.inputs.files import digest
from trailsift.snapshot.inputs.storage import write_whole

WINDOWS = ("session", "trailhead", "trail")
# Names that start with `.trailsift` are left out of a session's fingerprint.
_FOLDER = ".trailsift-marks"


class Mark(msgspec.Struct, rename="camel", kw_only=True):
    schema_version: Literal[1] = 1
    name: str
    positions: dict[str, Position]


def _path(files: GrowingFiles, name: str) -> Path:
    path = Path(files.path, _FOLDER, f"{digest(name)}.json")
    if not files.contains(str(path)):
        raise UnreadableError(f"{path.parent} has a link that leads out of the session. Delete it.")
    return path


def write_mark(files: GrowingFiles, name: str) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable() or name in WINDOWS:
        raise UsageError(f"{name!r} cannot name a mark. Use printable text other than {', '.join(WINDOWS)}.")
    path = _path(files, name)
    try:
        # The sizes were all taken before any file is read, so that they are of one moment.
        positions = {file: position_at(files.path_of(file), files.sizes[file]) for file in files.captures}
        os.makedirs(path.parent, exist_ok=True)
    except OSError as error:
        raise UnreadableError(f"Cannot make mark {name!r}: {error.filename}: {error.strerror}.") from None
    write_whole(path, [msgspec.json.encode(Mark(name=name, positions=positions))])


def read_mark(files: GrowingFiles, name: str) -> Mark:
    path = _path(files, name)
    if not path.is_file():
        made = (_decoded(each) for each in path.parent.glob("*.json") if each.is_file() and not each.is_symlink())
        raise unknown_name("window or mark", name, [*WINDOWS, *sorted(mark.name for mark in made if mark)])
    if mark := _decoded(path):
        return mark
    raise UnreadableError(f"Mark {name!r} cannot be read from {path}. Make it again.")


def _decoded(path: Path) -> Mark | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Mark)
    except (OSError, ValueError):
        return None

"""Writing a report's files, each whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path
from secrets import token_hex

from trailsift.snapshot.errors import TrailsiftError, UsageError


def write_whole(path: Path, pieces: Iterable[bytes]) -> Path:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")
    partial = path.with_name(f".{token_hex(8)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines(pieces)
            os.replace(partial, path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TrailsiftError(f"{path} cannot be written: {error.strerror}.") from None
    return path

"""Writes files as a zip or a folder that appears whole, or not at all."""

import os
import re
import shutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from trailsift.snapshot.errors import StoreError, UsageError
from trailsift.snapshot.inputs.files import CHUNK_BYTES
from trailsift.snapshot.inputs.storage import random_name, write_whole

Files = Iterable[tuple[str, bytes]]


def write_zip(path: Path, files: Files) -> None:
    """Entries carry no time, so the same sessions give the same bytes."""
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write, such as run.zip.")
    with TemporaryFile() as scratch:
        with ZipFile(scratch, "w") as archive:
            for name, data in files:
                entry = ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, data, ZIP_DEFLATED)
        scratch.seek(0)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, iter(partial(scratch.read, CHUNK_BYTES), b""))


def write_folder(path: Path, files: Files, replaceable: re.Pattern[str]) -> None:
    """Takes the place of a folder only if the name of everything in it is `replaceable`."""
    target = path.resolve()
    is_free = not target.exists() or (
        target.is_dir() and all(each.is_file() and replaceable.fullmatch(each.name) for each in target.iterdir())
    )
    if not is_free or target == Path.cwd():
        raise UsageError(f"{path} is in use for something else. Name a new folder, or a file that ends in .zip.")
    new, old = (target.with_name(f".{target.name}.{random_name()}.tmp") for _ in range(2))
    try:
        new.mkdir(parents=True)
        for name, data in files:
            (new / name).write_bytes(data)
        if target.exists():
            os.replace(target, old)
        os.replace(new, target)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if old.exists() and not target.exists():
            os.replace(old, target)
        for each in (new, old):
            shutil.rmtree(each, ignore_errors=True)

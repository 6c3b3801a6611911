"""Finds trailmaps, and the targets that they define."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from trailsift.engine.loading.files import walk
from trailsift.snapshot.errors import UsageError
from trailsift.surveys.define.trailmaps import TRAILMAP_FILE, read_trailmap

_TRAILMAP_DEPTH = 5


def find_trailmaps(paths: Iterable[str]) -> Iterator[Path]:
    for path in paths:
        if not os.path.exists(path):
            raise UsageError(f"{path}: no such trailmap or folder.")
        files = walk(path, _TRAILMAP_DEPTH) if os.path.isdir(path) else [path]
        yield from (Path(file) for file in files if file == path or os.path.basename(file).lower() == TRAILMAP_FILE)


def read_targets(trailmaps: Iterable[Path], note: Callable[[str], None]) -> dict[str, list[str]]:
    """The app ids of each target."""
    targets: dict[str, list[str]] = {}
    for path in trailmaps:
        target, app_ids = read_trailmap(path)
        if target is None or not app_ids:
            continue
        if target in targets:
            note(f"{path} defines the target {target} again. The first definition counts.")
        else:
            targets[target] = list(app_ids)
    return targets

"""Finds the waypoint files under a folder and loads them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from trailsift.snapshot.errors import UsageError
from trailsift.surveys.define.trailmaps import TRAILMAP_FILE, read_trailmap
from trailsift.surveys.waypoints.definitions import Waypoint
from trailsift.surveys.waypoints.parsing import parse_waypoint

SUFFIXES = (".waypoint.yaml", ".waypoint.yml")

_SKIPPED_FOLDERS = {"node_modules", ".git", "build", "dist", ".gradle"}


def load_waypoints(directory: str | os.PathLike[str]) -> list[Waypoint]:
    """The waypoints of every `*.waypoint.yaml` under a folder (or of that one file), sorted by id.

    Files that share an id make one waypoint, as long as they cover different devices. Raises `UsageError`, naming
    the file and line of each, if any cannot be loaded.
    """
    top = Path(directory).expanduser()
    if not top.exists():
        raise UsageError(f"No such folder of waypoints: {top}")
    folder = Path(os.path.abspath(top if top.is_dir() else top.parent))
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    waypoints: dict[str, Waypoint] = {}
    app_ids: dict[Path, tuple[str, ...]] = {}
    problems = []
    for path in _waypoint_files(top):
        absolute = Path(os.path.abspath(path))
        try:
            if path.parent not in app_ids:
                app_ids[path.parent] = _trailmap_app_ids(absolute)
            waypoint = parse_waypoint(path, absolute.relative_to(root).as_posix(), app_ids[path.parent])
            waypoints[waypoint.id] = _merged(waypoints[waypoint.id], waypoint) if waypoint.id in waypoints else waypoint
        except UsageError as error:
            problems.append(str(error))
    if problems:
        raise UsageError("\n  ".join(["Cannot load the waypoints:", *problems]))
    return [waypoints[name] for name in sorted(waypoints)]


def _waypoint_files(top: Path) -> Iterator[Path]:
    if not top.is_dir():
        yield top
        return

    def refuse(error: OSError) -> None:
        raise UsageError(f"Cannot list the waypoints in {error.filename}: {error.strerror}")

    seen = set()
    for folder, subfolders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        # Inside `waypoints/` a folder called `build` is a part of the app, not build output.
        inside = "waypoints" in Path(os.path.abspath(folder)).parts
        subfolders[:] = sorted(name for name in subfolders if inside or name not in _SKIPPED_FOLDERS)
        # macOS leaves a `._` companion beside each file that it copies or zips.
        names = [name for name in names if name.lower().endswith(SUFFIXES) and not name.startswith("._")]
        yield from (Path(folder, name) for name in sorted(names))


def _merged(first: Waypoint, second: Waypoint) -> Waypoint:
    for classifier in second.blocks:
        if classifier in first.blocks:
            raise UsageError(
                f"{first.id} is defined for {classifier} in both {first.blocks[classifier].source} and "
                f"{second.source}; rename or remove one"
            )
    return replace(
        first,
        description=first.description or second.description,
        warnings=first.warnings + second.warnings,
        blocks={**first.blocks, **second.blocks},
    )


def _trailmap_app_ids(path: Path) -> tuple[str, ...]:
    """The target's app ids, from the nearest `trailmap.yaml` above a waypoint file."""
    trailmap = next((file for folder in path.parents if (file := folder / TRAILMAP_FILE).is_file()), None)
    return read_trailmap(trailmap).app_ids if trailmap else ()

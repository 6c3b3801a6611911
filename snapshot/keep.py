"""Which heavy parts a store keeps: names from `schema.PARTS`, and `files:GLOB` for some files only."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.schema import PARTS

_GLOB = "files:"


def parse_parts(given: str | Iterable[str]) -> frozenset[str]:
    parts: set[str] = set()
    for name in (name.strip() for each in ([given] if isinstance(given, str) else given) for name in each.split(",")):
        if name.lower() in ("all", *PARTS):
            parts.update(PARTS if name.lower() == "all" else [name.lower()])
        elif name.startswith(_GLOB):
            parts.add(name)
        elif name:
            raise unknown_name("part to keep", name, [*PARTS, "files:GLOB", "all"])
    return frozenset(parts)


def covers(kept: Collection[str], wanted: Iterable[str]) -> bool:
    return all(part in kept or (part.startswith(_GLOB) and "files" in kept) for part in wanted)


def keeps_file(kept: Collection[str], name: str) -> bool:
    return "files" in kept or any(fnmatchcase(name, part[len(_GLOB) :]) for part in kept if part.startswith(_GLOB))


def lists_files(kept: Iterable[str]) -> bool:
    """Whether the store knows which files the session had."""
    return any(part == "screenshots" or part.startswith("files") for part in kept)

"""Which heavy parts a store keeps: names from `schema.PARTS`, and `files:GLOB` for some files only."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from trailsift.snapshot.errors import DroppedDataError, UsageError, dropped_error, unknown_name
from trailsift.snapshot.schema import PARTS

IMAGE = re.compile(r"\.(png|webp|jpe?g|gif)\Z", re.IGNORECASE)
_GLOB = "files:"
# `lists_files`, for a row of `sessions`.
LISTS_FILES_SQL = "len(list_filter(kept, lambda _part: _part = 'screenshots' OR starts_with(_part, 'files'))) > 0"
_VIDEO_ENDINGS = (".webm", ".mp4", ".mov")


def parse_parts(given: str | Iterable[str]) -> frozenset[str]:
    parts: set[str] = set()
    for name in (name.strip() for each in ([given] if isinstance(given, str) else given) for name in each.split(",")):
        if name.lower() in ("all", *PARTS):
            parts.update(PARTS if name.lower() == "all" else [name.lower()])
        elif name.lower().startswith(_GLOB):
            if not (glob := name[len(_GLOB) :].strip().removeprefix("./")):
                raise UsageError("files: needs a glob, such as files:events/*.json. Plain `files` keeps them all.")
            parts.add(_GLOB + glob)
        elif name:
            raise unknown_name("part to keep", name, [*PARTS, "files:GLOB", "all"])
    return frozenset(parts)


def covers(kept: Collection[str], wanted: Iterable[str]) -> bool:
    return all(part in kept or (part.startswith(_GLOB) and "files" in kept) for part in wanted)


def keeps_file(kept: Collection[str], name: str) -> bool:
    """Whether a file other than an image is to be kept, provided that it is text."""
    if name.lower().endswith(_VIDEO_ENDINGS):
        return False
    return "files" in kept or any(fnmatchcase(name, part[len(_GLOB) :]) for part in kept if part.startswith(_GLOB))


def lists_files(kept: Iterable[str]) -> bool:
    """Whether the store knows which files the session had."""
    return any(part == "screenshots" or part.startswith("files") for part in kept)


def is_media(name: str) -> bool:
    return bool(IMAGE.search(name)) or name.lower().endswith(_VIDEO_ENDINGS)


def part_lacking(name: str, kept: Collection[str]) -> str | None:
    """The part that would have kept a file, if one would."""
    if not is_media(name):
        return None if keeps_file(kept, name) else "files"
    return None if "screenshots" in kept or name.lower().endswith(_VIDEO_ENDINGS) else "screenshots"


def file_refusal(name: str, session_id: str, kept: Collection[str], problem: str = "") -> DroppedDataError:
    """The error for a file that a store lacks. It advises `--keep` only if that would help."""
    if part := part_lacking(name, kept):
        return dropped_error(name, session_id, part)
    reason = problem or "a store keeps no videos, and no binary files but images"
    message = f"{name} of session {session_id} is not in the store ({reason}). Use the original files."
    return DroppedDataError(message, name, session_id)

"""The files of an export, each under a path that stays inside it on any system."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot import keep
from trailsift.snapshot.formats.exports.manifest import (
    MANIFEST,
    OWN_FOLDER,
    README,
    Manifest,
    ManifestFile,
    Membership,
    table_path,
)
from trailsift.snapshot.formats.exports.rows import as_lines
from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.formats.trailblaze.rebuilding import rebuilt_files
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DROPPED, SHARD_TABLES
from trailsift.snapshot.text import one_line, plural

UNREDACTED = "NOT REDACTED: packed with --no-redact, so it may hold passwords and tokens."
_NAME_BYTES = 200
_EXAMPLES = 3
# A step of a path that leads elsewhere, that Windows would take for a drive or a device, or that readers pass over.
_UNSAFE_STEP = re.compile(
    r"|.*[. ]|.*[\x00-\x1f\\:].*|(con|prn|aux|nul|com\d|lpt\d)(\..*)?|\._.*|__MACOSX|\.DS_Store",
    re.IGNORECASE | re.DOTALL,
)
_ABOUT = f"""Sessions exported by trailsift, one in each folder.

A folder has the files that the store kept, as it kept them, and others rebuilt from its tables where that can be done.
{OWN_FOLDER}/ in it has those tables as NDJSON, and a manifest that says which file is which.
Any trailsift command reads this zip. What the store dropped is refused there too.
"""


class Paths:
    """Gives out paths that differ even where letter case and the way of writing accents do not count."""

    def __init__(self, *reserved: str) -> None:
        self._files = set(map(_folded, reserved))
        self._folders: set[str] = set()

    def take(self, path: str) -> bool:
        steps = _folded(path).split("/")
        *folders, file = ("/".join(steps[:end]) for end in range(1, len(steps) + 1))
        is_unsafe = any(_UNSAFE_STEP.fullmatch(step) or len(step.encode()) > _NAME_BYTES for step in steps)
        if is_unsafe or file in self._folders or not self._files.isdisjoint([*folders, file]):
            return False
        self._files.add(file)
        self._folders.update(folders)
        return True


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def folder_names(session_ids: Iterable[str]) -> dict[str, str]:
    paths, names = Paths(README, OWN_FOLDER), {}
    for number, session_id in enumerate(session_ids, 1):
        plain = re.sub(r"[^A-Za-z0-9_.-]", "_", session_id).strip(".")[:120]
        while not paths.take(plain):
            plain = f"{number}-{plain[:120]}-"
        names[session_id] = plain
    return names


def readme(sessions: Iterable[tuple[str, bool, Sequence[str]]]) -> tuple[str, bytes]:
    """Takes each session's folder, whether it is redacted, and what it lacks."""
    lines = [_ABOUT]
    for folder, is_redacted, missing in sessions:
        said = ["Secrets were replaced by [redacted]." if is_redacted else UNREDACTED]
        said += [f"Missing: {one_line(each)}" for each in missing] or ["Nothing that the store read is missing."]
        lines += [folder, *(f"  {each}" for each in said), ""]
    return README, "\n".join(lines).encode()


def _is_kept(file: Row) -> bool:
    return DROPPED not in (file["text_ref"], file["image_ref"])


def missing_from(session: StoredSession) -> list[str]:
    """What the session had and its store does not."""
    missing = []
    for name, table in SHARD_TABLES.items():
        for column in (each for each in table.columns if each.part and name != "session_files"):
            if count := sum(row[column.ref_name] == DROPPED for row in session.tables[name]):
                missing.append(f"{name}.{column.name} in {plural(count, 'row')} (needs --keep {column.part})")
    if session.bundle:
        return [*missing, "the results file that it shared with other tests, which no store keeps"]
    if not keep.lists_files(kept := session.summary["kept"]):
        return [*missing, "its own files and screenshots (need --keep files,screenshots)"]
    absent: dict[str, list[str]] = {}
    for file in (each for each in session.tables["session_files"] if not _is_kept(each)):
        part = keep.part_lacking(file["file"], kept)
        absent.setdefault(f"needs --keep {part}" if part else "no store keeps these", []).append(file["file"])
    for why, names in absent.items():
        examples = ", ".join(names[:_EXAMPLES]) + ", …" * (len(names) > _EXAMPLES)
        missing.append(f"{plural(len(names), 'file')}: {examples} ({why})")
    return missing


def session_files(session: StoredSession, missing: list[str]) -> Iterator[tuple[str, bytes]]:
    """Each file of the session's folder, by its path there."""
    summary, paths, checksums = session.summary, Paths(OWN_FOLDER), {}
    files: dict[str, ManifestFile] = {}
    for number, row in enumerate(session.tables["session_files"]):
        listed = files[row["file"]] = ManifestFile(row["bytes"])
        if _is_kept(row):
            is_text = row["image_ref"] is None
            data = (
                session.payload("files", row["text_ref"])
                if is_text
                else session.payload("screenshots", row["image_ref"])
            )
            data = data.encode() if is_text else data
            listed.path = row["file"] if paths.take(row["file"]) else f"{OWN_FOLDER}/renamed/{number}"
            checksums[listed.path] = crc32(data)
            yield listed.path, data
    rebuilt = []
    absent = [name for name, listed in files.items() if listed.path is None]
    # Videos and pictures hold no records, so without them the files still tell the whole story.
    if not files or not all(map(keep.is_media, absent)):
        for path, data in rebuilt_files(session, missing):
            if paths.take(path):
                rebuilt.append(path)
                yield path, data
    for name, rows in {**session.tables, "sessions": [summary]}.items():
        if rows and name != "session_files":
            data = b"".join(as_lines(name, rows, session.payload))
            checksums[table_path(name)] = crc32(data)
            yield table_path(name), data
    manifest = Manifest(
        format="trailsift-export/1",
        session=session.id,
        redacted=summary["redacted"],
        kept=summary["kept"],
        missing=missing,
        file_count=session.file_count,
        opening=session.opening,
        membership=session.bundle and Membership(*session.bundle, int(session.id.rpartition("-")[2])),
        files=files,
        rebuilt=rebuilt,
        checksums=checksums,
    )
    yield MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"

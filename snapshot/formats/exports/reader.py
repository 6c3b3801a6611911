"""Reads an exported session as the rows that its store had. What that store dropped stays dropped."""

from collections.abc import Collection, Iterator
from typing import cast

import msgspec
from zlib_ng.zlib_ng import crc32

from trailsift.snapshot import keep
from trailsift.snapshot.columns import MEMBER, Records
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.exports.manifest import Manifest, Membership, table_path
from trailsift.snapshot.formats.exports.rows import from_lines
from trailsift.snapshot.formats.records import Bundle, SessionRecords
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.problems import Problems, decode_gaps
from trailsift.snapshot.rows import ProblemRow, Row
from trailsift.snapshot.schema import SHARD_TABLES

_CHANGED = "is missing, or has changed since it was exported"
_TABLES = [name for name in SHARD_TABLES if name not in ("session_files", "skipped")]
_NEEDED = ("session_id", "outcome", "fingerprint", "detail", "tags", "gaps", "metadata", "captured", "captured_streams")


def _checked(folder: SessionFiles, manifest: Manifest, path: str) -> Iterator[bytes]:
    """A line that was taken out must not pass for something that never happened."""
    checksum = 0
    for chunk in folder.chunks(path) if path in folder.sizes else ():
        checksum = crc32(chunk, checksum)
        yield chunk
    if path not in folder.sizes or checksum != manifest.checksums.get(path):
        raise UnreadableError(f"{path} {_CHANGED}")


class _ExportedFiles(SessionFiles):
    """Lists the files that the session had. Those that its store did not keep refuse to be read."""

    def __init__(self, folder: SessionFiles, manifest: Manifest) -> None:
        super().__init__(manifest.session, folder.path)
        self.sizes = {name: listed.bytes for name, listed in manifest.files.items()}
        self._folder, self._manifest = folder, manifest

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        if (path := self._manifest.files[name].path) is None:
            raise keep.file_refusal(name, self.name, self._manifest.kept)
        return _checked(self._folder, self._manifest, path)

    def opening(self) -> str:
        return self._manifest.opening

    @property
    def derived_streams(self) -> frozenset[str]:
        """Their list may not have been kept, and the rows say which are derived."""
        return frozenset()


class _ExportedRecords(SessionRecords):
    is_secondhand = True

    def __init__(self, files: SessionFiles, manifest: Manifest, summary: Row, tables: dict[str, list[Row]]) -> None:
        gaps = decode_gaps(summary["gaps"])
        problems = Problems.of(cast(list[ProblemRow], tables.pop("problems", [])), gaps)
        super().__init__(files, summary, summary["captured"], dict[str, Records](tables), problems)
        self.tags = msgspec.json.decode(summary["tags"], type=dict[str, str])
        self.detail = summary["detail"]
        self._manifest = manifest

    @property
    def file_count(self) -> int:
        return self._manifest.file_count

    def keepable(self, wanted: Collection[str]) -> Collection[str]:
        own = self._manifest.kept
        return {part for part in (*wanted, *own) if keep.covers(own, [part]) and keep.covers(wanted, [part])}

    def fingerprint(self) -> str:
        return str(self.summary["fingerprint"])


def read_export(folder: SessionFiles, manifest: Manifest) -> SessionRecords | Bundle:
    paths = {name: path for name in _TABLES if (path := table_path(name)) in manifest.checksums}
    tables = {
        name: from_lines(name, b"".join(_checked(folder, manifest, path)).split(b"\n")[:-1], path)
        for name, path in paths.items()
    }
    summaries = tables.get("sessions", [])
    if len(summaries) != 1 or any(summaries[0][name] is None for name in _NEEDED):
        raise UnreadableError(f"{table_path('sessions')} does not hold one whole session")
    if manifest.membership:
        return _bundle(folder, manifest.membership, tables)
    return _ExportedRecords(_ExportedFiles(folder, manifest), manifest, tables.pop("sessions")[0], tables)


def _bundle(folder: SessionFiles, place: Membership, tables: dict[str, list[Row]]) -> Bundle:
    """It goes back under its bundle's id, so that a store which has that bundle does not get the session twice."""
    if place.member >= place.size:
        raise UnreadableError("its manifest places it outside its bundle")
    summary = tables["sessions"][0]
    return Bundle(
        id=place.bundle,
        fingerprint=summary["fingerprint"],
        path=folder.path,
        input_bytes=sum(folder.sizes.values()),
        size=place.size,
        tables={
            table: {MEMBER: [place.member] * len(rows)}
            | {name: [row[name] for row in rows] for name in rows[0] if name != "session_id"}
            for table, rows in tables.items()
            if rows
        },
        tags=msgspec.json.decode(summary["tags"], type=dict[str, str]),
        detail=summary["detail"],
        build=summary["build"],
        is_secondhand=True,
    )

"""Exported sessions as a format."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.exports.manifest import MANIFEST, MANIFEST_NAME, OWN_FOLDER, README, Manifest
from trailsift.snapshot.formats.format import Discovered, Format, Note, Offer, Reading, Source
from trailsift.snapshot.inputs.folders import File, Folder

_UNREDACTED = (
    "Read {} exported from a store that was not redacted. Redaction cannot tell from an export what was typed into "
    "password fields, so pack the original files before sharing them."
)


@dataclass
class ExportSource(Source):
    folder: Folder
    manifest: Manifest

    @property
    def name(self) -> str:
        return self.manifest.session

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.exports.reader import read_export

        yield read_export(self.folder.session_files(), self.manifest)
        if not self.manifest.redacted:
            yield Note(_UNREDACTED, "session")


class RedactedExportSource(ExportSource):
    was_redacted = True


class Exports(Format):
    looks_like = "the zips of `trailsift export`"

    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        folder, names, _ = offer
        if OWN_FOLDER in names and _is_export(folder):
            _add(folder, batch)
            return names
        if README not in names:
            return ()
        children = {name: folder.child(name) for name in names}
        sessions = {name: each for name, each in children.items() if isinstance(each, Folder) and _is_export(each)}
        for each in sessions.values():
            _add(each, batch)
        return [README, *sessions]


def _is_export(folder: Folder) -> bool:
    """Either file is enough, so that what is left of a damaged export is not read as some runner's own files."""
    return OWN_FOLDER in folder.names() and not {MANIFEST_NAME, "sessions.ndjson"}.isdisjoint(
        folder.names_in(OWN_FOLDER)
    )


def _add(folder: Folder, batch: Discovered) -> None:
    with batch.reading(folder.path):
        own = folder.child(OWN_FOLDER)
        file = own.child(MANIFEST_NAME) if isinstance(own, Folder) and MANIFEST_NAME in own.names() else None
        if not isinstance(file, File):
            raise UnreadableError(f"it is an exported session that has lost {MANIFEST}. Export it again")
        try:
            manifest = msgspec.json.decode(file.read(), type=Manifest)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UnreadableError(f"{MANIFEST} is damaged, or is from a newer trailsift ({error})") from None
        batch.sources.append(
            (RedactedExportSource if manifest.redacted else ExportSource)(folder.path, folder, manifest)
        )

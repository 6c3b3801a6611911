"""Trailblaze's own `.json.gz` snapshots as a format."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.format import Discovered, Format, Offer, Reading, Source
from trailsift.snapshot.formats.lines import json_document
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.problems import Unreadable

_SNAPSHOT = re.compile(r"\d+\.json\.gz", re.IGNORECASE)
_INDEX = "index.json"
SNAPSHOT_FOLDER_FILE = re.compile(rf"{_SNAPSHOT.pattern}|{re.escape(_INDEX)}")


@dataclass
class SnapshotSource(Source):
    has_parts = False
    was_redacted = True

    file: File

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.snapshots.reader import SnapshotRecords

        yield SnapshotRecords(self.file)


class Snapshots(Format):
    looks_like = "Trailblaze's .json.gz snapshots"

    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        folder, names, is_named = offer
        files = {
            name: file
            for name in names
            if _SNAPSHOT.fullmatch(name) or (is_named and name.lower().endswith(".json.gz"))
            if isinstance(file := folder.child(name), File)
        }
        batch.sources += [SnapshotSource(file.path, file) for file in files.values()]
        if not (files and _INDEX in names and isinstance(index := folder.child(_INDEX), File)):
            return files
        with batch.reading(index.path):
            rows = jsonio.items(jsonio.members(json_document(index.read())).get("sessions"))
            listed = {jsonio.text(jsonio.members(row).get("file")) or _INDEX for row in rows}
            message = f"{_INDEX} lists it, but it is missing"
            batch.unreadable += [Unreadable(f"{folder.path}/{name}", message) for name in sorted(listed - {*names})]
        return [*files, _INDEX]

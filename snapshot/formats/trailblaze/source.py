"""Trailblaze as a format: session directories, and the skip records and CI reports that lie beside them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.format import Batch, Format, Identity, Offer, Reading, Source
from trailsift.snapshot.formats.lines import json_document
from trailsift.snapshot.formats.trailblaze import ci_files, layout
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.inputs.folders import File, Folder

_SKIP_FILE = re.compile(r"skip-[0-9a-f]+\.json", re.IGNORECASE)
_TEST_REPORT = re.compile(r"(trailblaze_)?test_report(_.*)?\.json", re.IGNORECASE)


@dataclass
class SessionSource(Source):
    folder: Folder

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.trailblaze.session import TrailblazeRecords

        yield TrailblazeRecords(self.folder.session_files())

    def skim(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.trailblaze.session import TrailblazeRecords

        yield TrailblazeRecords(self.folder.session_files(), skim=True)

    def identities(self) -> Sequence[Identity]:
        files = self.folder.session_files()

        def has_fingerprint(known: str) -> bool:
            # Content is read only as a last resort.
            return known.startswith(files.layout) and known in (files.fingerprint(), files.fingerprint(with_name=True))

        return [Identity(_likely_id(files), has_fingerprint, files.stamp())]


def _likely_id(files: SessionFiles) -> str:
    """A wrong guess costs only a full reading."""
    first_log = min(filter(layout.LOG_FILE.fullmatch, files.sizes), default=None)
    for name, key in ((files.by_lower_case.get("session_result.json"), "session_id"), (first_log, "session")):
        if name and (found := jsonio.text(jsonio.members(jsonio.parse_or_none(files.read(name))).get(key))):
            return found
    return files.name


class Trailblaze(Format):
    looks_like = "Trailblaze's session folders, with logs named like 001_TrailblazeToolLog.json"

    def claim(self, offer: Offer, batch: Batch) -> Collection[str]:
        folder, names, is_named = offer
        if not is_named and layout.is_session(folder, names, batch.notes.append):
            batch.sources.append(SessionSource(folder.path, folder))
            return names
        claimed = []
        for name in (name for name in names if _SKIP_FILE.fullmatch(name) or _TEST_REPORT.fullmatch(name)):
            if isinstance(file := folder.child(name), File):
                claimed.append(name)
                with batch.reading(file.path):
                    if _SKIP_FILE.fullmatch(name):
                        batch.skips.append(ci_files.read_skip(name.lower(), json_document(file.read())))
                    else:
                        ci_files.add_report(batch.facts, json_document(file.read()), for_all=is_named)
        return claimed

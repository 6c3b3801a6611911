"""Trailblaze as a format: session directories, and the skip records and CI reports that lie beside them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Discovered, Format, Identity, Offer, Reading, Source
from trailsift.snapshot.formats.lines import json_document
from trailsift.snapshot.formats.trailblaze import ci_files, layout
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.inputs.folders import File, Folder
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.rows import RowView

_SKIP_FILE = re.compile(r"skip-[0-9a-f]+\.json", re.IGNORECASE)
_TEST_REPORT = re.compile(r"((trailblaze_)?test_report|trailblaze_test_results)(_.*)?\.json", re.IGNORECASE)


class _PulledFiles(SessionFiles):
    """One run's share of a folder that was pulled from a device."""

    def __init__(self, session_id: str, path: str, folder: Folder, names: Sequence[str]) -> None:
        super().__init__(session_id, path)
        self._files = {name: file for name in names if isinstance(file := folder.child(name), File)}
        self.sizes = {name: file.size for name, file in self._files.items()}

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from self._files[name].chunks()
        except UnreadableError as error:
            self.failure = self.failure or f"{name}: {error}"
            raise


@dataclass
class TrailblazeSource(Source):
    folder: Folder
    # Its own files, if it shares the folder with other runs. Then `path` is the folder's, followed by its id.
    pulled: Sequence[str] = ()
    # How a test report says that it ended, if it did not pass.
    reported: ci_files.Reported | None = None

    def files(self) -> SessionFiles:
        return (
            _PulledFiles(self.name, self.path, self.folder, self.pulled) if self.pulled else self.folder.session_files()
        )

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.trailblaze.session import TrailblazeRecords

        yield TrailblazeRecords(self.files(), self.reported)

    def skim(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.trailblaze.session import TrailblazeRecords

        yield TrailblazeRecords(self.files(), self.reported, skim=True)

    def identities(self) -> Sequence[Identity]:
        files, mark = self.files(), self.reported.mark if self.reported else ""

        def has_fingerprint(known: str) -> bool:
            # Without its report, a session is the one that was packed with it. With one, it may be more.
            content = known.removesuffix(mark) if mark else known.partition(ci_files.MARK)[0]
            # Content is read only as a last resort.
            is_alike = known.startswith(files.layout) and known.endswith(mark)
            return is_alike and content in (files.fingerprint(), files.fingerprint(with_name=True))

        stamp = files.stamp()
        return [Identity(_likely_id(files), has_fingerprint, stamp and stamp + mark)]


def _likely_id(files: SessionFiles) -> str:
    """A wrong guess costs only a full reading."""
    first_log = min(filter(layout.LOG_FILE.fullmatch, files.sizes), default=None)
    for name, key in ((files.by_lower_case.get("session_result.json"), "session_id"), (first_log, "session")):
        if name and (found := jsonio.text(jsonio.members(jsonio.parse_or_none(files.read(name))).get(key))):
            return found
    return files.name


class Trailblaze(Format):
    name = "trailblaze"
    looks_like = "Trailblaze's session folders, with logs named like 001_TrailblazeToolLog.json"

    def rerun_name(self, session: RowView) -> str:
        return str(session["test_file"] or session["trail_id"] or session["test"])

    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        folder, names, is_named = offer
        if is_named:
            return _claim_ci_files(offer, batch)
        if layout.is_session(folder, names):
            batch.sources.append(TrailblazeSource(folder.path, folder))
            return set(names) - layout.others_inside(folder, names)
        claimed = _claim_ci_files(offer, batch)
        for session_id, own in layout.pulled_sessions(names).items():
            claimed += own
            if session_id in names:
                message = f"some logs of {session_id} lie beside its folder, such as {own[0]}; move them into it"
                batch.unreadable.append(Unreadable(folder.path, message))
            else:
                batch.sources.append(TrailblazeSource(f"{folder.path}/{session_id}", folder, own))
        if stray := layout.stray_captures(folder, names):
            message = f"it has captures ({', '.join(stray[:3])}), but not the logs of the one run that they belong to"
            batch.unreadable.append(Unreadable(folder.path, message))
        return claimed + stray

    def join(self, batch: Discovered) -> None:
        for source in batch.sources if batch.reported else ():
            if isinstance(source, TrailblazeSource):
                # CI names a session's zip `logs_<job>__<session>.zip`.
                for name in (source.name, source.name.partition("__")[2]):
                    if name in batch.reported:
                        source.reported = ci_files.Reported(name, *batch.reported[name])


def _claim_ci_files(offer: Offer, batch: Discovered) -> list[str]:
    claimed = []
    for name in (name for name in offer.names if _SKIP_FILE.fullmatch(name) or _TEST_REPORT.fullmatch(name)):
        if isinstance(file := offer.folder.child(name), File):
            claimed.append(name)
            with batch.reading(file.path):
                if _SKIP_FILE.fullmatch(name):
                    batch.skips.append(ci_files.read_skip(name.lower(), json_document(file.read())))
                else:
                    ci_files.add_report(batch, json_document(file.read()), for_all=offer.is_named)
    return claimed

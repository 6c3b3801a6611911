"""Finds the sessions, stores, skipped trails and CI reports among the inputs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Protocol

import msgspec

from trailsift.snapshot import ci, jsonio, limits
from trailsift.snapshot.errors import StoreError, UnreadableError, UsageError
from trailsift.snapshot.formats.lines import without_bom
from trailsift.snapshot.formats.snapshots.source import SnapshotSource
from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.inputs.files import DirectorySource, SessionFiles
from trailsift.snapshot.inputs.input_file import InputFile
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.inputs.storage import COMMIT_NAME, COMMITS, is_store, is_url
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import plural

if TYPE_CHECKING:
    from trailsift.snapshot.inputs.archives import ZipLocation


IGNORED_FOLDERS = frozenset({"node_modules", ".git", "build", "dist", ".gradle", "__MACOSX"})
_RUNNER_LOG = re.compile(r"[0-9a-f]+_[^/]*Log\.json")
_LOOSE_DEVICE_LOG = re.compile(r".*_\d{13}(_\d{10})?\.json")
_SKIP_FILE = re.compile(r"skip-[0-9a-f]+\.json", re.IGNORECASE)
_TEST_REPORT = re.compile(r"(trailblaze_)?test_report(_.*)?\.json", re.IGNORECASE)
_SNAPSHOT = re.compile(r"\d+\.json\.gz")
_SNAPSHOT_INDEX = "index.json"
_TAR_ENDINGS = (".tar.zst", ".tzst")


class Source(Protocol):
    """Where one session is. It can be sent to a worker."""

    @property
    def path(self) -> str: ...

    def open(self) -> SessionFiles: ...


class Batch(msgspec.Struct):
    """What the inputs hold."""

    sources: list[Source] = []
    stores: list[str] = []
    snapshots: list[Source] = []
    skips: list[ci.Skip] = []
    facts: ci.Facts = msgspec.field(default_factory=ci.Facts)
    unreadable: list[Unreadable] = []
    # Things that were passed over on purpose, which the user should still hear of.
    notes: list[str] = []


@contextmanager
def discover(inputs: Input | Iterable[Input], *, snapshots: bool = False) -> Iterator[Batch]:
    """The batch, which can be read until the block ends. Inputs that hold nothing at all are a UsageError."""
    paths = as_paths(inputs)
    with ExitStack() as scratch:
        walk = _Walk(scratch)
        for path in paths:
            walk.input(path)
        batch = walk.batch
        if walk.found() == len(walk.missing):
            raise UsageError(
                f"{', '.join(walk.missing)}: no such file or directory."
                if walk.missing
                else f"No sessions in {', '.join(paths) or 'the inputs'}. A session is a folder of logs named like "
                f"001_TrailblazeToolLog.json, at most {limits.FOLDER_DEPTH} folders down. "
                "Zips, .tar.zst archives and stores are read too."
            )
        if walk.too_deep:
            batch.notes.append(
                f"The search stopped {limits.FOLDER_DEPTH} folders down in {plural(len(walk.too_deep), 'place')}, "
                f"such as {walk.too_deep[0]}. Name such a folder as an input if it has sessions."
            )
        if batch.snapshots and not snapshots:
            advice = "it is a Trailblaze snapshot; pack it into a store first"
            batch.unreadable += [Unreadable(source.path, advice) for source in batch.snapshots]
            batch.snapshots = []
        yield batch


class _Walk:
    def __init__(self, scratch: ExitStack) -> None:
        self.batch = Batch()
        self.missing: list[str] = []
        self.too_deep: list[str] = []
        self._scratch = scratch
        self._seen: set[str] = set()
        # How much the archive being read may unpack to, with all those inside it, and how much it has.
        self._packed = self._unpacked = 0

    def input(self, path: str) -> None:
        found = self.found()
        if is_url(path):
            exists = self._remote_input(path)
        elif exists := os.path.exists(path):
            self._path(os.path.abspath(path), os.path.abspath(path), depth=0, nesting=0)
        if not exists:
            self.missing.append(path)
            self.batch.unreadable.append(Unreadable(jsonio.whole_characters(path), "no such file or directory"))
        elif self.found() == found and not _TEST_REPORT.fullmatch(os.path.basename(path)):
            self.batch.notes.append(f"{jsonio.whole_characters(path)} adds no sessions.")

    def found(self) -> int:
        batch = self.batch
        return len(batch.sources) + len(batch.snapshots) + len(batch.stores) + len(batch.skips) + len(batch.unreadable)

    def _is_new(self, path: str) -> bool:
        real = os.path.realpath(path) if os.path.islink(path) else path
        known = real in self._seen
        self._seen.add(real)
        return not known

    @contextmanager
    def _reading(self, shown: str) -> Iterator[None]:
        try:
            yield
        except (UnreadableError, StoreError, jsonio.BadJson) as error:
            self.batch.unreadable.append(Unreadable(shown, str(error)))
        except OSError as error:
            self.batch.unreadable.append(Unreadable(shown, f"it cannot be read ({error.strerror or error})"))

    def _path(self, path: str, shown: str, depth: int, nesting: int) -> None:
        shown = jsonio.whole_characters(shown)
        with self._reading(shown):
            if not self._is_new(path):
                return
            if os.path.isdir(path):
                self._directory(path, shown, depth, nesting)
            else:
                self._file(InputFile(path), shown, depth, nesting)

    def _file(self, file: InputFile, shown: str, depth: int, nesting: int) -> None:
        name = os.path.basename(file.location).lower()
        if name.startswith("._"):
            return
        if not name.endswith((".zip", *_TAR_ENDINGS)):
            self._side_file(name, shown, file.read, named=depth == 0)
            return
        from trailsift.snapshot.inputs.archives import ZipLocation

        file = file.identified()
        if not nesting:
            self._packed, self._unpacked = file.size, 0
        if name.endswith(".zip"):
            self._zip(ZipLocation(file), shown, nesting + 1)
        else:
            self._tar(file, shown, nesting + 1)

    def _directory(self, path: str, shown: str, depth: int, nesting: int) -> None:
        names = os.listdir(path)
        if COMMITS in names and is_store(path):
            self.batch.stores.append(path)
        elif self._is_session(names, shown, lambda name: _list_or_nothing(os.path.join(path, name))):
            self.batch.sources.append(DirectorySource(path, shown))
        elif depth < limits.FOLDER_DEPTH:
            self._check_snapshot_index(names, shown, InputFile(os.path.join(path, _SNAPSHOT_INDEX)).read)
            for name in sorted(set(names) - IGNORED_FOLDERS):
                self._path(os.path.join(path, name), f"{shown}/{name}", depth + 1, nesting)
        elif names:
            self.too_deep.append(shown)

    def _remote_input(self, url: str) -> bool:
        from trailsift.snapshot.inputs.s3 import S3Storage

        storage = S3Storage(url)
        entry = storage.entry("")
        if entry.is_file:
            with self._reading(storage.location):
                self._file(InputFile(storage.location, entry.size, entry.mtime_ns), storage.location, 0, 0)
        return bool(entry.is_file) or self._remote_folder(storage.location, 0)

    def _remote_folder(self, url: str, depth: int) -> bool:
        from trailsift.snapshot.inputs.s3 import S3Storage

        storage = S3Storage(url)
        if (entries := storage.entries("")) is None:
            return False
        names = [entry.base_name for entry in entries]
        if not self._is_new(url):
            pass
        elif COMMITS in names and storage.is_store():
            self.batch.stores.append(url)
        elif self._is_session(names, url, lambda name: ()):
            self.batch.unreadable.append(Unreadable(url, "a session on S3 is read only from an archive; zip it"))
        elif depth < limits.FOLDER_DEPTH:
            self._check_snapshot_index(names, url, partial(storage.read, _SNAPSHOT_INDEX))
            for entry in (entry for entry in entries if entry.base_name not in {*IGNORED_FOLDERS, "", ".", ".."}):
                with self._reading(child := storage.path(entry.base_name)):
                    if not entry.is_file:
                        self._remote_folder(child, depth + 1)
                    elif self._is_new(child):
                        self._file(InputFile(child, entry.size, entry.mtime_ns), child, depth + 1, 0)
        elif names:
            self.too_deep.append(url)
        return True

    def _is_session(self, names: Sequence[str], shown: str, children: Callable[[str], Iterable[str]]) -> bool:
        if any(map(_RUNNER_LOG.fullmatch, names)):
            return True
        logs = [name for name in names if LOG_FILE.fullmatch(name)]
        # Logs pulled from a device lie loose among the sessions until Trailblaze files them.
        if loose := [name for name in logs if _LOOSE_DEVICE_LOG.fullmatch(name)]:
            if not any(LOG_FILE.fullmatch(child) for name in names for child in children(name)):
                return True
            self.batch.notes.append(f"{shown} has {plural(len(loose), 'loose log')} outside any session, not read.")
            return False
        # A file such as `1046_findings.json` is named like a log, and must not hide the sessions beside it.
        return bool(logs) and not _holds_sessions(names, children)

    def _side_file(self, name: str, shown: str, read: Callable[[], bytes], *, named: bool = False) -> None:
        if _SKIP_FILE.fullmatch(name):
            self.batch.skips.append(ci.read_skip(name, _document(read)))
        elif _TEST_REPORT.fullmatch(name):
            self.batch.facts.add_report(_document(read), for_all=named)
        elif _SNAPSHOT.fullmatch(name) or (named and name.endswith(".json.gz")):
            self.batch.snapshots.append(SnapshotSource(shown, read))

    def _check_snapshot_index(self, names: list[str], shown: str, read: Callable[[], bytes]) -> None:
        if _SNAPSHOT_INDEX in names and any(map(_SNAPSHOT.fullmatch, names)):
            with self._reading(f"{shown}/{_SNAPSHOT_INDEX}"):
                rows = jsonio.items(jsonio.members(_document(read)).get("sessions"))
                listed = {jsonio.text(jsonio.members(row).get("file")) or _SNAPSHOT_INDEX for row in rows}
                message = f"{_SNAPSHOT_INDEX} lists it, but it is missing"
                self.batch.unreadable += [Unreadable(f"{shown}/{name}", message) for name in sorted(listed - {*names})]

    def _enter_archive(self, nesting: int) -> None:
        if nesting > limits.ARCHIVE_NESTING:
            raise UnreadableError(f"archives are nested deeper than the limit of {limits.ARCHIVE_NESTING}")

    def _count_unpacked(self, unpacked: int) -> None:
        """Archives that each stay within the limit can still multiply, so the limit holds for their sum."""
        from trailsift.snapshot.inputs.archives import check_expansion

        self._unpacked += unpacked
        check_expansion(self._unpacked, self._packed)

    def _left_out(self, shown: str, names: list[str]) -> None:
        message = "it is a link, or its path leads out of the archive"
        self.batch.unreadable += [Unreadable(jsonio.whole_characters(f"{shown}/{name}"), message) for name in names]

    def _tar(self, file: InputFile, shown: str, nesting: int) -> None:
        from tempfile import TemporaryDirectory

        from trailsift.snapshot.inputs.archives import unpack_tar

        self._enter_archive(nesting)
        scratch = self._scratch.enter_context(TemporaryDirectory(prefix="trailsift-"))
        name = os.path.basename(file.location).removesuffix(".zst").rsplit(".", 1)[0]
        os.mkdir(folder := os.path.join(scratch, name.strip(".") or "session"))
        self._left_out(shown, unpack_tar(file, folder, self._count_unpacked))
        self._directory(folder, shown, 0, nesting)

    def _zip(self, location: "ZipLocation", shown: str, nesting: int) -> None:
        from trailsift.snapshot.inputs.archives import ZipSource, open_zip, read_entry

        self._enter_archive(nesting)
        # Once the sum is over the limit, no more are opened.
        self._count_unpacked(0)
        archive = open_zip(location, os.getpid())
        self._count_unpacked(archive.unpacked_bytes)
        self._left_out(shown, archive.escaping)

        def children(prefix: str) -> list[str]:
            return list(dict.fromkeys(name[len(prefix) :].partition("/")[0] for name in archive.under(prefix)))

        def folder(prefix: str, depth: int) -> None:
            names, path = children(prefix), f"{shown}/{prefix}".rstrip("/")
            if self._is_session(names, path, lambda name: children(f"{prefix}{name}/")):
                name = os.path.basename(path) if prefix else os.path.basename(shown)[: -len(".zip")]
                self.batch.sources.append(ZipSource(location, prefix, name, path))
                return
            if COMMITS in names and any(map(COMMIT_NAME.fullmatch, children(f"{prefix}{COMMITS}/"))):
                self.batch.unreadable.append(Unreadable(path, "a store inside a zip is not read; unpack the zip first"))
                return
            self._check_snapshot_index(names, path, partial(read_entry, location, prefix + _SNAPSHOT_INDEX))
            if depth >= limits.FOLDER_DEPTH:
                self.too_deep.append(path)
                return
            for name in sorted(set(names) - IGNORED_FOLDERS):
                entry = prefix + name
                with self._reading(f"{shown}/{entry}"):
                    if entry not in archive.entries:
                        folder(f"{entry}/", depth + 1)
                    elif name.lower().endswith(".zip"):
                        self._zip(location._replace(nested=(*location.nested, entry)), f"{shown}/{entry}", nesting + 1)
                    elif name.lower().endswith(_TAR_ENDINGS):
                        raise UnreadableError("a .tar.zst inside a zip is not read; unpack the zip first")
                    else:
                        self._side_file(name.lower(), f"{shown}/{entry}", partial(read_entry, location, entry))

        folder("", 0)


def _holds_sessions(names: Iterable[str], children: Callable[[str], Iterable[str]]) -> bool:
    paths = list(names)
    for _ in range(limits.FOLDER_DEPTH + 1):
        for path in paths:
            name = path.rpartition("/")[2]
            if _RUNNER_LOG.fullmatch(name) or name.lower().endswith((".zip", *_TAR_ENDINGS)):
                return True
        paths = [f"{path}/{child}" for path in paths for child in children(path) if child not in IGNORED_FOLDERS]
    return False


def _document(read: Callable[[], bytes]) -> object:
    return jsonio.parse(without_bom(read()))[0]


def _list_or_nothing(path: str) -> list[str]:
    return os.listdir(path) if os.path.isdir(path) else []

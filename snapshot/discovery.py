"""Finds the sessions, stores, skipped trails and CI reports among the inputs."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import msgspec

from trailsift.snapshot import ci, jsonio, limits
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.files import DirectorySource, SessionFiles
from trailsift.snapshot.storage import is_store
from trailsift.snapshot.text import plural

Input = str | os.PathLike[str]

LOG_FILE = re.compile(r"[0-9a-f]+_[^/]*\.json", re.IGNORECASE)
IGNORED_FOLDERS = frozenset({"node_modules", ".git", "build", "dist", ".gradle", "__MACOSX"})
_LOOSE_DEVICE_LOG = re.compile(r".*_\d{13}(_\d{10})?\.json")
_SKIP_FILE = re.compile(r"skip-[0-9a-f]+\.json", re.IGNORECASE)
_TEST_REPORT = re.compile(r"(trailblaze_)?test_report(_.*)?\.json", re.IGNORECASE)
_TAR_ENDINGS = (".tar.zst", ".tzst")


class Source(Protocol):
    """Where one session is. It can be sent to a worker."""

    @property
    def path(self) -> str: ...

    def open(self) -> SessionFiles: ...


class Unreadable(msgspec.Struct, omit_defaults=True, rename="camel"):
    """An input that could not be read as a session."""

    path: str
    message: str
    conflicts_with: str | None = None

    @classmethod
    def conflict(cls, session_id: str, path: str, first_path: str) -> "Unreadable":
        return cls(path, f"session {session_id} is also at {first_path}, with other content", first_path)


class Batch(msgspec.Struct):
    """What the inputs hold."""

    sources: list[Source] = []
    stores: list[str] = []
    skips: list[ci.Skip] = []
    facts: ci.Facts = msgspec.field(default_factory=ci.Facts)
    unreadable: list[Unreadable] = []
    # Things that were passed over on purpose, which the user should still hear of.
    notes: list[str] = []


def as_paths(inputs: Input | Iterable[Input]) -> list[str]:
    return [os.fspath(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


@contextmanager
def discover(inputs: Input | Iterable[Input]) -> Iterator[Batch]:
    """The batch, which can be read until the block ends. Inputs that hold nothing at all are a UsageError."""
    paths = as_paths(inputs)
    with ExitStack() as scratch:
        walk = _Walk(scratch)
        for path in paths:
            walk.input(path)
        batch = walk.batch
        if not (batch.sources or batch.stores or batch.skips) and len(batch.unreadable) == len(walk.missing):
            raise UsageError(
                f"{', '.join(walk.missing)}: no such file or directory."
                if walk.missing
                else f"No sessions in {', '.join(paths) or 'the inputs'}. A session is a folder of logs named like "
                f"001_TrailblazeToolLog.json, at most {limits.FOLDER_DEPTH} folders down. "
                "Zips, .tar.zst archives and stores are read too."
            )
        yield batch


class _Walk:
    def __init__(self, scratch: ExitStack) -> None:
        self.batch = Batch()
        self.missing: list[str] = []
        self._scratch = scratch
        self._seen: set[str] = set()

    def input(self, path: str) -> None:
        if is_store(path):
            self._store(path)
        elif not os.path.exists(path):
            self.missing.append(path)
            self.batch.unreadable.append(Unreadable(path, "no such file or directory"))
        else:
            found = self._found()
            self._path(os.path.abspath(path), os.path.abspath(path), depth=0, nesting=0)
            if self._found() == found and not _TEST_REPORT.fullmatch(os.path.basename(path)):
                self.batch.notes.append(f"{path} adds no sessions.")

    def _found(self) -> int:
        batch = self.batch
        return len(batch.sources) + len(batch.stores) + len(batch.skips) + len(batch.unreadable)

    def _is_new(self, path: str) -> bool:
        real = os.path.realpath(path) if os.path.islink(path) else path
        known = real in self._seen
        self._seen.add(real)
        return not known

    def _store(self, path: str) -> None:
        if self._is_new(path if "://" in path else os.path.abspath(path)):
            self.batch.stores.append(path)

    @contextmanager
    def _reading(self, shown: str) -> Iterator[None]:
        try:
            yield
        except (UnreadableError, jsonio.BadJson) as error:
            self.batch.unreadable.append(Unreadable(shown, str(error)))
        except OSError as error:
            self.batch.unreadable.append(Unreadable(shown, f"it cannot be read ({error.strerror})"))

    def _path(self, path: str, shown: str, depth: int, nesting: int) -> None:
        shown, name = jsonio.whole_characters(shown), os.path.basename(path).lower()
        with self._reading(shown):
            if os.path.isdir(path):
                self._directory(path, shown, depth, nesting)
            elif not self._is_new(path) or name.startswith("._"):
                return
            elif name.endswith(".zip"):
                from trailsift.snapshot.archives import ZipLocation

                self._zip(ZipLocation.of(path), shown, nesting + 1)
            elif name.endswith(_TAR_ENDINGS):
                self._tar(path, shown, nesting + 1)
            else:
                self._side_file(name, Path(path).read_bytes, named=depth == 0)

    def _directory(self, path: str, shown: str, depth: int, nesting: int) -> None:
        names = os.listdir(path)
        if "commits" in names and is_store(path):
            self._store(path)
        elif not self._is_new(path):
            return
        elif self._is_session(names, shown, lambda name: _list_or_nothing(os.path.join(path, name))):
            self.batch.sources.append(DirectorySource(path, shown))
        elif depth < limits.FOLDER_DEPTH:
            for name in sorted(set(names) - IGNORED_FOLDERS):
                self._path(os.path.join(path, name), f"{shown}/{name}", depth + 1, nesting)

    def _is_session(self, names: Iterable[str], shown: str, children: Callable[[str], Iterable[str]]) -> bool:
        if any(LOG_FILE.fullmatch(name) and not _LOOSE_DEVICE_LOG.fullmatch(name) for name in names):
            return True
        loose = [name for name in names if LOG_FILE.fullmatch(name)]
        # Logs pulled from a device lie loose among the sessions until Trailblaze files them.
        if loose and any(LOG_FILE.fullmatch(child) for name in names for child in children(name)):
            self.batch.notes.append(f"{shown} has {plural(len(loose), 'loose log')} outside any session, not read.")
            return False
        return bool(loose)

    def _side_file(self, name: str, read: Callable[[], bytes], *, named: bool = False) -> None:
        if _SKIP_FILE.fullmatch(name):
            self.batch.skips.append(ci.read_skip(name, jsonio.parse(read())[0]))
        elif _TEST_REPORT.fullmatch(name):
            self.batch.facts.add_report(jsonio.parse(read())[0], for_all=named)

    def _check_nesting(self, nesting: int) -> None:
        if nesting > limits.ARCHIVE_NESTING:
            raise UnreadableError(f"archives are nested deeper than the limit of {limits.ARCHIVE_NESTING}")

    def _left_out(self, shown: str, names: list[str]) -> None:
        message = "it is a link, or its path leads out of the archive"
        self.batch.unreadable += [Unreadable(jsonio.whole_characters(f"{shown}/{name}"), message) for name in names]

    def _tar(self, path: str, shown: str, nesting: int) -> None:
        from tempfile import TemporaryDirectory

        from trailsift.snapshot.archives import unpack_tar

        self._check_nesting(nesting)
        scratch = self._scratch.enter_context(TemporaryDirectory(prefix="trailsift-"))
        folder = os.path.join(scratch, os.path.basename(path).removesuffix(".zst").rsplit(".", 1)[0] or "session")
        os.mkdir(folder)
        self._left_out(shown, unpack_tar(path, folder))
        self._directory(folder, shown, 0, nesting)

    def _zip(self, location: Any, shown: str, nesting: int) -> None:
        from trailsift.snapshot.archives import ZipSource, open_zip

        self._check_nesting(nesting)
        archive = open_zip(location, os.getpid())
        self._left_out(shown, archive.escaping)

        def children(prefix: str) -> list[str]:
            return list(dict.fromkeys(name[len(prefix) :].partition("/")[0] for name in archive.under(prefix)))

        def read(name: str) -> bytes:
            return b"".join(archive.chunks(name))

        def folder(prefix: str, depth: int) -> None:
            names, path = children(prefix), f"{shown}/{prefix}".rstrip("/")
            if self._is_session(names, path, lambda name: children(f"{prefix}{name}/")):
                name = os.path.basename(path) if prefix else os.path.basename(shown)[: -len(".zip")]
                self.batch.sources.append(ZipSource(location, prefix, name, path))
                return
            for name in sorted(set(names) - IGNORED_FOLDERS) if depth < limits.FOLDER_DEPTH else ():
                entry = prefix + name
                with self._reading(f"{shown}/{entry}"):
                    if entry not in archive.entries:
                        folder(f"{entry}/", depth + 1)
                    elif name.lower().endswith(".zip"):
                        self._zip(location._replace(nested=(*location.nested, entry)), f"{shown}/{entry}", nesting + 1)
                    elif name.lower().endswith(_TAR_ENDINGS):
                        raise UnreadableError("a .tar.zst inside a zip is not read; unpack the zip first")
                    else:
                        self._side_file(name, partial(read, entry))

        folder("", 0)


def _list_or_nothing(path: str) -> list[str]:
    return os.listdir(path) if os.path.isdir(path) else []

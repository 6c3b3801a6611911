"""An attempt's files: what is in its trace, and its attachments, wherever each of them lies."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import CHUNK_BYTES, SessionFiles, digest, inside
from trailsift.snapshot.inputs.folders import DiskFolder, File, Folder, LooseFile

# It has the page's text at a failure, and also what was in its password fields, which only a trace can tell.
ERROR_CONTEXT = "attachments/error-context.md"
# A trace's copies of the tests' source, which may spell out other tests' passwords, and of its attachments.
_LEFT_OUT = ("src/", "resources/src@", "attachments/")
NO_TRACE = "0" * 16


def unzipped(trace: File | Folder) -> Folder:
    from trailsift.snapshot.inputs.zips import ZipFolder

    return trace if isinstance(trace, Folder) else ZipFolder(trace.path, trace.as_zip())


def is_trace(names: Sequence[str]) -> bool:
    traces = [name.removesuffix(".trace") for name in names if name.endswith(".trace")]
    return "test" in traces or any(f"{name}.network" in names for name in traces)


def as_utf8(data: bytes) -> bytes:
    """PowerShell redirects output as UTF-16."""
    return data.decode("utf-16", "replace").encode() if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else data


def head_of(file: File, length: int = CHUNK_BYTES) -> bytes:
    if isinstance(file, LooseFile) and length < CHUNK_BYTES:
        with file.input.identified().open() as opened:
            return as_utf8(opened.read(length))
    return as_utf8(next(file.chunks(), b"")[:length])


def size_of(file: File | Folder) -> int | None:
    """None if it is not there to be read."""
    try:
        return file.size if isinstance(file, File) else None
    except (OSError, UnreadableError):
        return None


def shared_folders(path: str, other: str) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, path.split("/"), other.split("/"))))


def find(folder: Folder, path: str) -> File | None:
    """A file that a report names. Nothing outside the folder is found, through a link or otherwise."""
    if (plain := inside(path)) is None or "\0" in plain:
        return None
    found: File | Folder = folder
    for name in plain.split("/"):
        if not isinstance(found, Folder):
            return None
        found = found.child(name)
    if isinstance(folder, DiskFolder) and not Path(folder.directory, plain).resolve().is_relative_to(
        Path(folder.directory).resolve()
    ):
        return None
    return found if isinstance(found, File) and size_of(found) is not None else None


class AttemptFiles(SessionFiles):
    """The first trace is at the top, and any other in a folder named as its zip."""

    def __init__(self, path: str, traces: Sequence[SessionFiles], attachments: Mapping[str, File]) -> None:
        super().__init__("", path)
        self._traces = traces
        self._attachments = attachments
        self._in_traces = {
            f"{trace.name}/{name}" if at else name: (trace, name)
            for at, trace in enumerate(traces)
            for name in trace.sizes
            if not name.startswith(_LEFT_OUT)
        }
        self.sizes = {name: trace.sizes[inner] for name, (trace, inner) in self._in_traces.items()}
        self.sizes |= {name: file.size for name, file in attachments.items() if name != ERROR_CONTEXT}

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        if name in self._attachments:
            return self._attachments[name].chunks()
        trace, inner = self._in_traces[name]
        return trace.chunks(inner)

    def fingerprint(self, *, with_name: bool = False) -> str:
        """Attachments count by name and size, so that no video is read."""
        return self.layout + self.trace_fingerprint()

    def trace_fingerprint(self) -> str:
        return digest(repr([trace.fingerprint() for trace in self._traces])) if self._traces else NO_TRACE

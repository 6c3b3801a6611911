"""Asking git, and reading a commit's files straight from its objects. Nothing in the repository is written."""

import errno
import os
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from trailsift.engine.usages.document import WorkingTree
from trailsift.engine.usages.files import DISK, MAX_FILE_BYTES, TOO_LARGE
from trailsift.snapshot.errors import TrailsiftError, UsageError

_MAX_LINKS = 40
_FOLDER, _LINK, _SUBMODULE = b"40000", b"120000", b"160000"
# Git sets these for its hooks, and they would outrank the folder that a command is run in.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def _cannot_compare(why: str) -> TrailsiftError:
    return TrailsiftError(f"--changed-since cannot work: {why}. Do not conclude that nothing changed.")


def _start(folder: Path, *arguments: str, stderr: int = subprocess.PIPE) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=environment)
    except OSError as error:
        raise _cannot_compare(f"git did not start ({error.strerror}). Install it, or put it on PATH") from None


@dataclass(frozen=True)
class _Exited:
    code: int
    output: bytes
    complaint: str

    @property
    def line(self) -> str:
        return os.fsdecode(self.output.removesuffix(b"\n"))


def _ask(folder: Path, *arguments: str, stdin: bytes = b"") -> _Exited:
    with _start(folder, *arguments) as git:
        output, complaint = git.communicate(stdin)
    return _Exited(git.returncode, output, complaint.decode(errors="replace").strip())


class Repository:
    def __init__(self, inside: Path) -> None:
        answer = _ask(inside, "rev-parse", "--show-toplevel")
        if answer.code:
            raise UsageError(f"--changed-since needs a git repository around {inside}. Git says: {answer.complaint}")
        self.top = Path(answer.line).resolve()

    def commit(self, ref: str) -> str:
        # In two steps, because a suffix would become part of a ref such as `:/message`.
        named = _ask(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", ref)
        commit = named if named.code else _ask(self.top, "rev-parse", "--verify", "--quiet", f"{named.line}^{{commit}}")
        if commit.code or not commit.line.isalnum():
            raise UsageError(
                f"{ref!r} names no commit in {self.top}. In a shallow or single-branch clone, fetch it first."
            )
        return commit.line

    def working_tree(self) -> WorkingTree | None:
        head = _ask(self.top, "rev-parse", "--verify", "--quiet", "HEAD")
        status = _ask(self.top, "status", "--porcelain", "--untracked-files=no")
        return None if head.code or status.code else WorkingTree(head_sha=head.line, dirty=bool(status.output))

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Those of the paths that git ignores. Git answers for a submodule's files only from inside it."""
        by_repository: dict[Path, list[Path]] = {}
        for path in paths:
            if path.is_relative_to(self.top):
                owner = next((folder for folder in path.parents if os.path.exists(folder / ".git")), self.top)
                by_repository.setdefault(owner, []).append(path)
        ignored: set[Path] = set()
        for owner, owned in by_repository.items():
            # A checkout of its own can be ignored as a whole.
            if owner != self.top and _check_ignore(self.top, [owner]):
                ignored.update(owned)
            else:
                ignored.update(_check_ignore(owner, owned))
        return ignored


def _check_ignore(repository: Path, paths: list[Path]) -> list[Path]:
    answer = _ask(repository, "check-ignore", "--stdin", "-z", stdin=b"".join(bytes(path) + b"\0" for path in paths))
    if answer.code > 1:
        raise _cannot_compare(f"git could not say which scripts it ignores ({answer.complaint})")
    return [Path(os.fsdecode(path)) for path in answer.output.split(b"\0") if path]


@dataclass(frozen=True, slots=True)
class _Entry:
    mode: bytes
    object_id: str
    repository: Path


class CommitFiles(ExitStack):
    """A commit's files, at the paths they would have if it were checked out. Nothing outside it exists."""

    def __init__(self, top: Path, commit: str) -> None:
        super().__init__()
        self._top = top
        self._root = _Entry(_FOLDER, commit, top)
        self._readers: dict[Path, subprocess.Popen[bytes]] = {}
        self._folders: dict[_Entry, dict[str, _Entry]] = {}

    def real(self, path: Path) -> Path:
        return self._find(path)[0]

    def is_file(self, path: Path) -> bool:
        entry = self._find(path)[1]
        return entry is not None and entry.mode not in (_FOLDER, _SUBMODULE)

    def is_folder(self, path: Path) -> bool:
        entry = self._find(path)[1]
        return entry is not None and entry.mode in (_FOLDER, _SUBMODULE)

    def names(self, folder: Path) -> list[str]:
        return list(self._children(*self._existing(folder)))

    def read(self, path: Path) -> bytes:
        real, entry = self._existing(path)
        content = self._object(entry.repository, entry.object_id)
        if len(content) > MAX_FILE_BYTES:
            raise OSError(TOO_LARGE)
        with suppress(OSError):
            if content == DISK.read(real):
                return content
        # A checkout converts line endings and runs filters, and what it would write is what must be compared.
        relative = real.relative_to(entry.repository).as_posix()
        converted = _ask(entry.repository, "cat-file", "--filters", f"--path={relative}", entry.object_id)
        if converted.code:
            raise _cannot_compare(f"git could not read {relative} at the ref ({converted.complaint})")
        return converted.output

    def _existing(self, path: Path) -> tuple[Path, _Entry]:
        real, entry = self._find(path)
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, "it is not in that commit")
        return real, entry

    def _find(self, path: Path) -> tuple[Path, _Entry | None]:
        """Walks a path one name at a time, following links as the file system would."""
        pending = list(reversed(path.parts))
        walked: list[tuple[Path, _Entry | None]] = []
        links = 0
        while pending:
            name = pending.pop()
            if os.path.isabs(name):
                walked = [(Path(name), self._root if Path(name) == self._top else None)]
            elif name == "..":
                walked = walked[:-1] or walked
            else:
                folder, parent = walked[-1]
                here = folder / name
                entry = self._root if here == self._top else self._child(folder, parent, name)
                if entry is None or entry.mode != _LINK:
                    walked.append((here, entry))
                elif (links := links + 1) > _MAX_LINKS:
                    return path, None
                else:
                    pending += reversed(Path(os.fsdecode(self._object(entry.repository, entry.object_id))).parts)
        return walked[-1]

    def _child(self, folder: Path, entry: _Entry | None, name: str) -> _Entry | None:
        try:
            return self._children(folder, entry).get(name) if entry else None
        except OSError:
            return None

    def _children(self, folder: Path, entry: _Entry) -> dict[str, _Entry]:
        if entry.mode not in (_FOLDER, _SUBMODULE):
            raise NotADirectoryError(errno.ENOTDIR, "it is not a folder")
        if entry not in self._folders:
            repository = entry.repository
            if entry.mode == _SUBMODULE:
                repository = folder
                if not os.path.exists(folder / ".git") or _ask(folder, "cat-file", "-e", entry.object_id).code:
                    raise OSError(f"it is a submodule whose commit {entry.object_id[:12]} has not been fetched")
            tree = self._object(repository, f"{entry.object_id}^{{tree}}")
            self._folders[entry] = _tree_entries(tree, len(entry.object_id) // 2, repository)
        return self._folders[entry]

    def _object(self, repository: Path, name: str) -> bytes:
        if repository not in self._readers:
            started = _start(repository, "cat-file", "--batch", stderr=subprocess.DEVNULL)
            self._readers[repository] = self.enter_context(started)
        reader = self._readers[repository]
        assert reader.stdin is not None and reader.stdout is not None
        with suppress(BrokenPipeError):
            os.write(reader.stdin.fileno(), f"{name}\n".encode())
        header = reader.stdout.readline().split()
        if len(header) == 3 and len(content := reader.stdout.read(int(header[2]) + 1)) > int(header[2]):
            return content[:-1]
        raise _cannot_compare(f"object {name} of {repository} is missing or damaged. Fetch the ref again")


def _tree_entries(tree: bytes, id_bytes: int, repository: Path) -> dict[str, _Entry]:
    """A tree object is a run of `MODE NAME\\0ID`, with the id in binary."""
    entries, start = {}, 0
    while start < len(tree):
        end = tree.index(b"\0", start)
        mode, _, name = tree[start:end].partition(b" ")
        start = end + 1 + id_bytes
        entries[os.fsdecode(name)] = _Entry(mode.lstrip(b"0"), tree[end + 1 : start].hex(), repository)
    return entries

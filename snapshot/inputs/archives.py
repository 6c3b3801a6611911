"""Archives of any kind as folders, within the limits on their nesting and expansion."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.folders import DiskFolder, File, Folder, LooseFile, OneFile
from trailsift.snapshot.inputs.input_file import InputFile
from trailsift.snapshot.inputs.paths import HEAD_BYTES, archive_stem, is_package, kind_by_content, kind_by_name
from trailsift.snapshot.problems import Unreadable

_NOT_READ = ("7z", "rar", "lz4")


def archive_kind(file: File) -> str | None:
    """Judged by its first bytes, else by its name, so that a damaged archive is still taken for one."""
    if is_package(file.name):
        return None
    return kind_by_content(file.head(HEAD_BYTES)) or kind_by_name(file.name)


class Archives:
    """What it unpacks stays until `scratch` is closed."""

    def __init__(self, scratch: ExitStack, on_left_out: Callable[[Unreadable], None]) -> None:
        self._scratch = scratch
        self._on_left_out = on_left_out
        self._opened = 0
        # The size of the outermost archive, and how much it has unpacked to, with all those inside it.
        self._packed = self._unpacked = 0

    def open(self, file: File, kind: str, nesting: int) -> Folder:
        """A file that is only compressed comes as a `OneFile`."""
        if kind in _NOT_READ:
            raise UnreadableError(f"{kind} archives are not read; unpack it first")
        if nesting >= limits.ARCHIVE_NESTING:
            raise UnreadableError(f"archives are nested deeper than the limit of {limits.ARCHIVE_NESTING}")
        if not nesting:
            self._packed, self._unpacked = file.size, 0
        # Once the sum is over the limit, no more are opened.
        self._count(0)
        return self._zip(file) if kind == "zip" else self._unpacked_folder(file, kind)

    def _count(self, unpacked: int) -> None:
        """Archives that each stay within the limit can still multiply, so the limit holds for their sum."""
        from trailsift.snapshot.inputs.zips import check_expansion

        self._unpacked += unpacked
        check_expansion(self._unpacked, self._packed)

    def _leave_out(self, file: File, names: list[str]) -> None:
        for name in names:
            path = jsonio.whole_characters(f"{file.path}/{name}")
            self._on_left_out(Unreadable(path, "it is a link, or its path leads out of the archive"))

    def _zip(self, file: File) -> Folder:
        from trailsift.snapshot.inputs.zips import ZipFolder

        folder = ZipFolder(file.path, file.as_zip())
        self._count(folder.zip.unpacked_bytes)
        self._leave_out(file, folder.zip.escaping)
        return folder

    @cached_property
    def _root(self) -> str:
        from tempfile import TemporaryDirectory

        return self._scratch.enter_context(TemporaryDirectory(prefix="trailsift-"))

    def _unpacked_folder(self, file: File, kind: str) -> Folder:
        from trailsift.snapshot.inputs.unpacking import unpack

        self._opened += 1
        # A session at the root of an archive is named after it.
        directory = os.path.join(self._root, str(self._opened), archive_stem(file.name).strip(".") or "session")
        os.makedirs(directory)
        if (left_out := unpack(file, kind, directory, self._count)) is not None:
            self._leave_out(file, left_out)
            return DiskFolder(file.path, directory)
        [name] = os.listdir(directory)
        return OneFile(file.path, LooseFile(f"{file.path}/{name}", InputFile(os.path.join(directory, name))))

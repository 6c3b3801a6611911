"""`.tar.zst` archives, which have to be unpacked."""

import os
import shutil
from collections.abc import Callable
from typing import Any

from trailsift.snapshot import limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.inputs.files import inside
from trailsift.snapshot.inputs.input_file import InputFile


class _Counted:
    """A stream that reports how much is read from it."""

    def __init__(self, stream: Any, count: Callable[[int], None]) -> None:
        self._stream = stream
        self._count = count

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self._count(len(data))
        return data


def unpack_tar(archive: InputFile, into: str, count: Callable[[int], None]) -> list[str]:
    """Unpacks the regular files of a `.tar.zst`, and returns the names of the entries it left out."""
    import tarfile

    import zstandard

    left_out = []
    try:
        with (
            archive.open() as file,
            zstandard.ZstdDecompressor(max_window_size=limits.ZSTD_WINDOW_BYTES).stream_reader(
                file, read_across_frames=True
            ) as stream,
            tarfile.open(fileobj=_Counted(stream, count), mode="r|") as tar,  # type: ignore[call-overload]
        ):
            for entry in tar:
                name = inside(entry.name)
                source = inside(entry.linkname) if entry.islnk() else name
                if name is None or source is None or not (entry.isfile() or entry.islnk()):
                    left_out += [] if entry.isdir() else [entry.name]
                    continue
                target = os.path.join(into, name)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if entry.islnk():
                    os.link(os.path.join(into, source), target)
                    continue
                # The holes of a sparse file are not in the stream.
                count(entry.size if entry.issparse() else 0)
                with open(target, "wb") as out:
                    shutil.copyfileobj(tar.extractfile(entry), out)
            # A tar that stops between two entries looks finished, but for the blank blocks that should end it.
            if not tar.fileobj.read(1):
                raise EOFError("it has no end mark")
    except (tarfile.TarError, zstandard.ZstdError, EOFError) as error:
        raise UnreadableError(f"it is not a whole .tar.zst; it may have been cut off ({error})") from None
    return left_out

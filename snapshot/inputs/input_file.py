"""An input that is one file, on disk or on S3."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple, cast

from trailsift.snapshot import limits
from trailsift.snapshot.errors import StoreError, UnreadableError
from trailsift.snapshot.inputs.blocks import BlockFile
from trailsift.snapshot.inputs.files import CHUNK_BYTES
from trailsift.snapshot.inputs.locations import is_url, open_storage
from trailsift.snapshot.text import over_limit

_REMOTE_BLOCK_BYTES = 1 << 20


def check_whole(byte_count: int) -> None:
    if byte_count > limits.WHOLE_FILE_BYTES:
        raise UnreadableError(f"it is {over_limit(byte_count, limits.WHOLE_FILE_BYTES)}")


class InputFile(NamedTuple):
    location: str
    # Known from the listing on S3. With the time, it keeps a file that was replaced from being served from a cache.
    size: int = 0
    changed_ns: int = 0

    def identified(self) -> "InputFile":
        if is_url(self.location):
            return self
        if os.path.islink(self.location) and not os.path.exists(self.location):
            raise UnreadableError("it is a link to something that is not there")
        status = os.stat(self.location)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("it is not a regular file")
        return InputFile(self.location, status.st_size, status.st_ctime_ns)

    def open(self) -> IO[bytes]:
        if not is_url(self.location):
            return open(self.location, "rb")
        folder, _, name = self.location.rpartition("/")
        return cast(
            IO[bytes], BlockFile(self.size, _REMOTE_BLOCK_BYTES, partial(open_storage(folder).read_range, name))
        )

    def modified_ms(self) -> int:
        with _naming_failure():
            return (self.changed_ns if is_url(self.location) else os.stat(self.location).st_mtime_ns) // 1_000_000

    def read(self) -> bytes:
        with _naming_failure():
            check_whole(self.identified().size)
            with self.open() as file:
                return file.read()

    def chunks(self, length: int = CHUNK_BYTES) -> Iterator[bytes]:
        with _naming_failure(), self.identified().open() as file:
            yield from iter(partial(file.read, length), b"")


@contextmanager
def _naming_failure() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise UnreadableError(str(error)) from None
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror or 'it is gone'})") from None


class ZipLocation(NamedTuple):
    file: InputFile
    # The zips within it that lead to this one.
    nested: tuple[str, ...] = ()

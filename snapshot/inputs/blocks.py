"""A remote file read in blocks, so that only the parts that are needed are fetched."""

import io
from collections.abc import Callable
from typing import Any

_HELD_BYTES = 16 << 20


class BlockFile(io.RawIOBase):
    """`fetch(start, length)` is asked for whole blocks, and for neighbours in one call."""

    def __init__(self, size: int, block_bytes: int, fetch: Callable[[int, int], bytes]) -> None:
        self.size = size
        self._block_bytes = block_bytes
        self.fetch = fetch
        self._position = 0
        self._held: dict[int, bytes] = {}

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise OSError("the file is too short")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start, step = self._position, self._block_bytes
        end = self.size if size is None or size < 0 else min(self.size, start + size)
        if end <= start:
            return b""
        offsets = range(start - start % step, end, step)
        blocks = {offset: self._held.pop(offset) for offset in offsets if offset in self._held}
        if missing := [offset for offset in offsets if offset not in blocks]:
            first = missing[0]
            data = self.fetch(first, min(self.size, missing[-1] + step) - first)
            blocks.update({offset: data[offset - first : offset - first + step] for offset in missing})
        self._held.update(blocks)
        for offset in list(self._held)[: -max(1, _HELD_BYTES // step)]:
            del self._held[offset]
        self._position = end
        return b"".join(blocks[offset] for offset in offsets)[start - offsets[0] : end - offsets[0]]

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        memoryview(buffer).cast("B")[: len(data)] = data
        return len(data)

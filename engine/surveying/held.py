"""Sessions' results, held compressed until the run is over: as objects, millions of them would not fit in memory."""

import heapq
from collections.abc import Iterable, Iterator
from operator import attrgetter, itemgetter

import msgspec
import zstandard

from trailsift.engine.surveying.job import Pile, Surveyed

# Piles are merged with one block of each open.
_BLOCK_BYTES = 64 << 10
_PILE_BYTES = 16 << 20
_encode = msgspec.json.Encoder().encode
_decode_block = msgspec.json.Decoder(Surveyed).decode_lines
session_id_of = attrgetter("result.session.id")


class Piler:
    """A worker's side."""

    def __init__(self) -> None:
        self.count = 0
        self._piles: list[Pile] = []
        self._pending: list[tuple[str, bytes]] = []
        self._pending_bytes = 0

    def add(self, surveyed: Surveyed) -> None:
        self._pending.append((surveyed.result.session.id, encoded := _encode(surveyed)))
        self._pending_bytes += len(encoded)
        self.count += 1
        if self._pending_bytes >= _PILE_BYTES:
            self.piles()

    def piles(self) -> list[Pile]:
        blocks: list[list[bytes]] = []
        size = _BLOCK_BYTES
        for _, encoded in sorted(self._pending, key=itemgetter(0)):
            if size >= _BLOCK_BYTES:
                blocks.append([])
                size = 0
            blocks[-1].append(encoded)
            size += len(encoded)
        if blocks:
            compress = zstandard.ZstdCompressor(level=1).compress
            self._piles.append([compress(b"\n".join(block)) for block in blocks])
        self._pending, self._pending_bytes = [], 0
        return self._piles


def unpiled(pile: Pile) -> Iterator[Surveyed]:
    for block in pile:
        # Each is let go of as soon as it is handed on.
        sessions = _decode_block(zstandard.decompress(block))[::-1]
        while sessions:
            yield sessions.pop()


def in_id_order(piles: Iterable[Pile]) -> Iterator[Surveyed]:
    """New objects each time. Copies of one session come in the order in which they were surveyed."""
    return heapq.merge(*map(unpiled, piles), key=session_id_of)

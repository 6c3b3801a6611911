"""Sessions' results, held compressed until the run is over: as objects, millions of them would not fit in memory."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import attrgetter, itemgetter

import msgspec
import zstandard

from trailsift.engine.surveying.job import Pile, SurveyedSession

# Piles are merged with one block of each open.
_BLOCK_BYTES = 64 << 10
_PILE_BYTES = 4 << 20
_encode = msgspec.json.Encoder().encode
_decode_block = msgspec.json.Decoder(SurveyedSession).decode_lines
session_id_of = attrgetter("result.session.id")


class Piler:
    """A worker's side."""

    def __init__(self) -> None:
        self.count = 0
        self._piles: list[Pile] = []
        self._pending: list[tuple[str, bytes]] = []
        self._pending_bytes = 0

    def add(self, surveyed: SurveyedSession) -> None:
        self._pending.append((surveyed.result.session.id, encoded := _encode(surveyed)))
        self._pending_bytes += len(encoded)
        self.count += 1
        if self._pending_bytes >= _PILE_BYTES:
            self.piles()

    def piles(self) -> list[Pile]:
        blocks: list[tuple[str, list[bytes]]] = []
        size = _BLOCK_BYTES
        for session_id, encoded in sorted(self._pending, key=itemgetter(0)):
            if size + len(encoded) > _BLOCK_BYTES:
                blocks.append((session_id, []))
                size = 0
            blocks[-1][1].append(encoded)
            size += len(encoded)
        if blocks:
            compress = zstandard.ZstdCompressor(level=1).compress
            self._piles.append([(first_id, compress(b"\n".join(block))) for first_id, block in blocks])
        self._pending, self._pending_bytes = [], 0
        return self._piles


def _unopened(pile: Pile) -> Iterator[tuple[str, Callable[[], SurveyedSession]]]:
    """Each session's id, and a function that gives it. That must be called before the next is asked for.

    A block is opened only when its first session's turn has come, since that alone may have many findings.
    """
    rest: list[SurveyedSession] = []

    def first_of(block: bytes) -> SurveyedSession:
        rest.extend(reversed(_decode_block(zstandard.decompress(block))))
        return rest.pop()

    for first_id, block in pile:
        yield first_id, partial(first_of, block)
        while rest:
            yield rest[-1].result.session.id, rest.pop


def in_id_order(piles: Iterable[Pile]) -> Iterator[SurveyedSession]:
    """New objects each time. Copies of one session come in the order in which they were surveyed."""
    return (take() for _, take in heapq.merge(*map(_unopened, piles), key=itemgetter(0)))

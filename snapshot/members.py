"""The members of a bundle: their session ids, and sets of them as the bits of an integer.

A session that stands alone counts as a bundle of size 0, whose only member is bit 0 and has the bundle's own id.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable
from functools import cache


@cache
def _suffixes(width: int) -> list[str]:
    # Padded, so that ids sort in the order of their file.
    return [f"-{member:0{width}}" for member in range(10**width)]


def member_ids(bundle_id: str, size: int, members: Iterable[int]) -> list[str]:
    if not size:
        return [bundle_id for _ in members]
    suffixes = _suffixes(len(str(size - 1)))
    return [bundle_id + suffixes[member] for member in members]


def all_members(size: int) -> int:
    return (1 << max(size, 1)) - 1


def mask_of(members: Collection[int]) -> int:
    bits = bytearray(b"0") * (max(members, default=0) + 1)
    for member in members:
        bits[member] = ord("1")
    return int(bits[::-1], 2)


def members_in(mask: int) -> list[int]:
    return [member for member, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]


class SessionIds:
    """Session ids, ready to be looked for among bundles."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._sorted = sorted(ids)
        self._ids = set(self._sorted)

    def any_between(self, first: str, last: str) -> bool:
        at = bisect_left(self._sorted, first)
        return at < len(self._sorted) and self._sorted[at] <= last

    def mask_in(self, bundle_id: str, size: int) -> int:
        if not size:
            return int(bundle_id in self._ids)
        if not self.any_between(*member_ids(bundle_id, size, (0, size - 1))):
            return 0
        return mask_of([at for at, each in enumerate(member_ids(bundle_id, size, range(size))) if each in self._ids])

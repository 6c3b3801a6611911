"""Splits a log into its members without scanning a view tree that a recent log had too.

Trees are most of a session's bytes, and logs have equal ones while the screen stays as it is, or comes back.
Comparing bytes is many times faster than checking that they are JSON.
"""

import os
import re
from dataclasses import dataclass
from functools import cached_property

import msgspec

from trailsift.snapshot.formats.trailblaze.passwords import passwords_in
from trailsift.snapshot.trees import DRIVER_TREE, GENERIC_TREE

REMEMBERED_TREE_BYTES = 16 << 20
# Trees are looked up by how they open, and a shorter one is not worth remembering.
_OPENING_BYTES = 2048
# Bounds the comparisons that a new tree costs.
_ALIKE = 16
# Looking further for a tree would cost too much in a large log that has none.
_SEARCHED_BYTES = 2048
_KEYS = (DRIVER_TREE, GENERIC_TREE)
_TREE_KEY = re.compile(rf'"({"|".join(_KEYS)})"\s*:\s*'.encode())
# No log can hold this by chance.
_STAND_IN = msgspec.Raw(f'"{os.urandom(16).hex()}"'.encode())

top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass
class KnownTree:
    json: bytes

    @cached_property
    def passwords(self) -> list[str]:
        return passwords_in(self.json)


class KnownTrees:
    def __init__(self) -> None:
        self._by_opening: dict[bytes, list[KnownTree]] = {}
        self._bytes = 0

    def split(self, log: bytes) -> tuple[dict[str, msgspec.Raw], KnownTree | None]:
        """The members, of which a known tree is only a stand-in, and one of the trees: they all show one screen."""
        shortened, trees = self._without_known(log)
        members = top_level(shortened)
        if any(members.get(key) != _STAND_IN for key in trees):
            # It was inside another member, or its key came again.
            members, trees = top_level(log), {}
        for key in _KEYS:
            if key not in trees and len(members.get(key, b"")) > len("null"):
                trees[key] = self._remember(KnownTree(bytes(members[key])))
        return members, trees.get(DRIVER_TREE) or trees.get(GENERIC_TREE)

    def _without_known(self, log: bytes) -> tuple[bytes, dict[str, KnownTree]]:
        pieces, trees, done = list[bytes](), dict[str, KnownTree](), 0
        while (found := _TREE_KEY.search(log, done, done + _SEARCHED_BYTES)) and found[1].decode() not in trees:
            start = found.end()
            alike = self._by_opening.get(log[start : start + _OPENING_BYTES], ())
            if (tree := next((each for each in alike if log.startswith(each.json, start)), None)) is None:
                break
            trees[found[1].decode()] = tree
            pieces.append(log[done:start])
            done = start + len(tree.json)
        return bytes(_STAND_IN).join([*pieces, log[done:]]), trees

    def _remember(self, tree: KnownTree) -> KnownTree:
        # Only an object is sure to end where its bytes do.
        if _OPENING_BYTES <= len(tree.json) <= REMEMBERED_TREE_BYTES and tree.json.startswith(b"{"):
            opening = tree.json[:_OPENING_BYTES]
            if tree in (alike := self._by_opening.get(opening, [])):
                return alike[alike.index(tree)]
            if self._bytes + len(tree.json) > REMEMBERED_TREE_BYTES:
                self._by_opening, self._bytes, alike = {}, 0, []
            self._by_opening[opening] = [tree, *alike[: _ALIKE - 1]]
            self._bytes += len(tree.json) - sum(len(each.json) for each in alike[_ALIKE - 1 :])
        return tree

"""Keeps a report under a size: of all the blocks offered, it holds the best-ranked ones that fit."""

import heapq
import math

from trailsift.engine.report.page import block_size


class Budget:
    """A lower rank is better. Once a block is turned away or pushed out, so is everything that ranks no better."""

    def __init__(self, size: int) -> None:
        self.blocks: dict[str, bytes] = {}
        self._size = self._free = size
        self._cutoff = math.inf
        self._ranks: dict[str, float] = {}
        self._worst_first: list[tuple[float, str]] = []

    def wants(self, rank: float) -> bool:
        """Whether a block of this rank is still worth making."""
        return rank < self._cutoff

    def offer(self, rank: float, key: str, content: bytes) -> None:
        """A key that is offered again is held once, at the best of its ranks."""
        cost = block_size(key, content)
        # One huge block must not push out everything behind it and then not fit either.
        if rank >= self._ranks.get(key, self._cutoff) or cost > self._size / 2:
            return
        if key not in self.blocks:
            self.blocks[key] = content
            self._free -= cost
        self._ranks[key] = rank
        heapq.heappush(self._worst_first, (-rank, key))
        while self._free < 0:
            negated, worst = heapq.heappop(self._worst_first)
            if self._ranks.get(worst) == -negated:
                self._cutoff = self._ranks.pop(worst)
                self._free += block_size(worst, self.blocks.pop(worst))

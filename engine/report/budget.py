"""Keeps a report under a size: of all the blocks offered, it holds the best-ranked ones that fit."""

import heapq
import math

from trailsift.engine.report.page import block_size

_LARGEST_SHARE = 0.8


class Budget:
    """A lower rank is better. Once a block is pushed out, so is everything that ranks no better."""

    def __init__(self, size: int) -> None:
        self.blocks: dict[str, bytes] = {}
        self.used = 0
        self.cutoff = math.inf
        self._size = size
        self._ranks: dict[str, float] = {}
        self._worst_first: list[tuple[float, str]] = []

    def wants(self, rank: float) -> bool:
        """Whether a block of this rank is still worth making."""
        return rank < self.cutoff

    def offer(self, rank: float, key: str, content: bytes) -> None:
        """A key that is offered again is held once, at the best of its ranks."""
        cost = block_size(key, content)
        # One huge block must not push out everything behind it and then not fit either.
        if rank >= self._ranks.get(key, self.cutoff) or cost > self._size * _LARGEST_SHARE:
            return
        if key not in self.blocks:
            self.blocks[key] = content
            self.used += cost
        self._ranks[key] = rank
        heapq.heappush(self._worst_first, (-rank, key))
        self._shed()

    def merge(self, other: "Budget") -> None:
        """Takes in a worker's budget of the same size, as if all that it was offered had been offered here."""
        self.cutoff = min(self.cutoff, other.cutoff)
        self._shed()
        for key, rank in other._ranks.items():  # noqa: SLF001
            self.offer(rank, key, other.blocks[key])

    def _shed(self) -> None:
        while self._worst_first and (self.used > self._size or -self._worst_first[0][0] >= self.cutoff):
            negated, worst = heapq.heappop(self._worst_first)
            if self._ranks.get(worst) == -negated:
                self.cutoff = min(self.cutoff, self._ranks.pop(worst))
                self.used -= block_size(worst, self.blocks.pop(worst))

"""Sessions as tables: finding, reading, redacting and packing them."""

from typing import TYPE_CHECKING

from trailsift.snapshot.errors import DroppedDataError, StoreError, TrailsiftError, UnreadableError, UsageError
from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.snapshot.filters import SessionFilter
    from trailsift.snapshot.packing.packer import PackResult, pack
    from trailsift.snapshot.store.verification import VerifyResult, verify
    from trailsift.snapshot.upkeep.compaction import CompactResult, compact
    from trailsift.snapshot.upkeep.pruning import PruneResult, prune
else:
    __getattr__ = exports(
        __name__,
        {
            ".filters": ["SessionFilter"],
            ".packing.packer": ["PackResult", "pack"],
            ".upkeep.compaction": ["CompactResult", "compact"],
            ".upkeep.pruning": ["PruneResult", "prune"],
            ".store.verification": ["VerifyResult", "verify"],
        },
    )

__all__ = [
    "CompactResult",
    "DroppedDataError",
    "PackResult",
    "PruneResult",
    "SessionFilter",
    "StoreError",
    "TrailsiftError",
    "UnreadableError",
    "UsageError",
    "VerifyResult",
    "compact",
    "pack",
    "prune",
    "verify",
]

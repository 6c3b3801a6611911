"""Sessions as tables: finding, reading, redacting and packing them."""

from typing import TYPE_CHECKING

from trailsift.snapshot.errors import DroppedDataError, StoreError, TrailsiftError, UnreadableError, UsageError
from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.snapshot.filters import SessionFilter
    from trailsift.snapshot.packer import PackResult, pack
    from trailsift.snapshot.upkeep import CompactResult, PruneResult, compact, prune
    from trailsift.snapshot.verification import VerifyResult, verify
else:
    __getattr__ = exports(
        __name__,
        {
            ".filters": ["SessionFilter"],
            ".packer": ["PackResult", "pack"],
            ".upkeep": ["CompactResult", "PruneResult", "compact", "prune"],
            ".verification": ["VerifyResult", "verify"],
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

"""Sessions as tables: finding, reading, redacting and packing them."""

from typing import TYPE_CHECKING

from trailsift.snapshot.errors import DroppedDataError, StoreError, TrailsiftError, UnreadableError, UsageError
from trailsift.snapshot.lazy import exports

if TYPE_CHECKING:
    from trailsift.snapshot.filters import SessionFilter
    from trailsift.snapshot.packer import PackResult, pack
else:
    __getattr__ = exports(__name__, {".filters": ["SessionFilter"], ".packer": ["PackResult", "pack"]})

__all__ = [
    "DroppedDataError",
    "PackResult",
    "SessionFilter",
    "StoreError",
    "TrailsiftError",
    "UnreadableError",
    "UsageError",
    "pack",
]

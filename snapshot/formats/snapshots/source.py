"""Where Trailblaze's own `.json.gz` snapshots are. `upstream_reader` reads them."""

from collections.abc import Callable
from typing import NamedTuple

from trailsift.snapshot.inputs.files import HeldFiles, SessionFiles

CONTENT = "snapshot.json.gz"


class SnapshotSource(NamedTuple):
    path: str
    read: Callable[[], bytes]

    def open(self) -> SessionFiles:
        """The snapshot as a session's only file, which gives it a fingerprint."""
        return HeldFiles(self.path, {CONTENT: self.read()})

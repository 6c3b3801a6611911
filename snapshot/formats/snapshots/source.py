"""Where Trailblaze's own `.json.gz` snapshots are. `upstream_reader` reads them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from trailsift.snapshot.inputs.files import SessionFiles

CONTENT = "snapshot.json.gz"


class HeldFiles(SessionFiles):
    """Files that are in memory."""

    def __init__(self, path: str, contents: Mapping[str, bytes]) -> None:
        super().__init__("", path)
        self._contents = contents
        self.sizes = {name: len(data) for name, data in contents.items()}

    def _chunks(self, name: str) -> Iterator[bytes]:
        yield self._contents[name]


class SnapshotSource(NamedTuple):
    path: str
    read: Callable[[], bytes]

    def open(self) -> SessionFiles:
        """The snapshot as a session's only file, which gives it a fingerprint."""
        return HeldFiles(self.path, {CONTENT: self.read()})

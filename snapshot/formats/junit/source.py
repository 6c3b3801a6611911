"""JUnit XML as a format."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from trailsift.snapshot.ci import build_of
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Discovered, Format, Identity, Offer, Reading, Source
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.rows import RowView

# As much work as one session with all its captures, and the work of opening a file in the same terms.
_BYTES_PER_WEIGHT = 20_000
_FILE_WEIGHT = 0.02


@dataclass
class JUnitSource(Source):
    has_parts = False

    file: File
    # The `position` of each case that another format tells of. The other sessions keep their ids.
    without: frozenset[int] = frozenset()

    @property
    def weight(self) -> float:
        return _FILE_WEIGHT + self._size / _BYTES_PER_WEIGHT

    @cached_property
    def _size(self) -> int:
        try:
            return self.file.size
        except (OSError, UnreadableError):
            # Reading it will say why.
            return 0

    def read(self) -> Iterator[Reading]:
        from trailsift.snapshot.formats.junit.reading import read_file

        return read_file(self.file, self._size, build_of(self.tags, None, None), self.without)

    def identities(self) -> Sequence[Identity]:
        from trailsift.snapshot.formats.junit.reading import identities_of

        return identities_of(self.file, self._size, build_of(self.tags, None, None))


class JUnit(Format):
    name = "junit"
    looks_like = "JUnit XML"

    def rerun_name(self, session: RowView) -> str:
        from trailsift.snapshot.formats.junit.runners import rerun_name

        return rerun_name(session)

    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        """XML is told apart only when it is read, so that the search need not open it."""
        files = {
            name: file
            for name in offer.names
            if (is_xml := name.lower().endswith(".xml")) or offer.is_named
            if isinstance(file := offer.folder.child(name), File) and (is_xml or _starts_like_junit(file))
        }
        batch.sources += [JUnitSource(file.path, file) for file in files.values()]
        return files


def _starts_like_junit(file: File) -> bool:
    from trailsift.snapshot.formats.junit.reading import starts_like_junit

    return starts_like_junit(file)

"""Searches the inputs, and offers each folder to every format."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.formats.format import Discovered, Offer
from trailsift.snapshot.formats.known import FORMATS
from trailsift.snapshot.formats.path_tags import PathTags
from trailsift.snapshot.inputs.archives import Archives, archive_kind
from trailsift.snapshot.inputs.folders import File, Folder, OneFile, on_disk
from trailsift.snapshot.inputs.locations import is_url
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS, Input, archive_stem, as_paths
from trailsift.snapshot.inputs.storage import looks_like_store
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import plural

_EXAMPLES = 3
_FILE_MANAGERS = ("__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def discover(
    inputs: Input | Iterable[Input], *, tags: Mapping[str, str] | None = None, tags_from: str | None = None
) -> Iterator[Discovered]:
    """The batch, which can be read until the block ends. Inputs that hold nothing at all are a UsageError."""
    paths = as_paths(inputs)
    with ExitStack() as scratch:
        walk = _Walk(scratch, tags or {}, None if tags_from is None else PathTags(tags_from))
        for path in paths:
            walk.input(path)
        batch = walk.batch
        if walk.found() == len(walk.missing):
            raise UsageError(
                f"{', '.join(walk.missing)}: no such file or directory."
                if walk.missing
                else f"No sessions in {', '.join(paths) or 'the inputs'}. trailsift reads "
                f"{'; '.join(format.looks_like for format in FORMATS)}; archives of these; and stores."
            )
        batch.notes += walk.notes()
        for format in FORMATS:
            format.join(batch)
        yield batch


class _Place(NamedTuple):
    # The folders that lead here from the input. An archive counts as one.
    folders: tuple[str, ...] = ()
    # How many archives it is inside.
    nesting: int = 0


class _PassedOver:
    """Files or folders that are no test output: how many, and the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.examples: list[str] = []

    def add(self, path: str) -> None:
        self.count += 1
        self.examples += [path] * (self.count <= _EXAMPLES)

    def __str__(self) -> str:
        return ", ".join(self.examples) + (", …" if self.count > _EXAMPLES else "")


class _Walk:
    """Whatever is under an input ends up claimed by a format, unreadable, or counted as passed over."""

    def __init__(self, scratch: ExitStack, tags: Mapping[str, str], path_tags: PathTags | None) -> None:
        self.batch = Discovered()
        self.batch.facts.given = {jsonio.whole_characters(k): jsonio.whole_characters(str(v)) for k, v in tags.items()}
        self.missing: list[str] = []
        self._files, self._folders = _PassedOver(), _PassedOver()
        self._archives = Archives(scratch, self.batch.unreadable.append)
        self._path_tags = path_tags
        self._seen: set[str] = set()
        self._claims = 0

    def input(self, path: str) -> None:
        before = self.found() + self._claims
        if (found := _find(path)) is None:
            self.missing.append(path)
            self.batch.unreadable.append(Unreadable(jsonio.whole_characters(path), "no such file or directory"))
            return
        with self.batch.reading(found.path):
            if isinstance(found, Folder):
                self._folder(found, _Place())
            elif self._is_new(found.path):
                self._one_file(OneFile(found.path.rpartition("/")[0], found), _Place(), is_named=True)
        if self.found() + self._claims == before:
            self.batch.notes.append(f"{jsonio.whole_characters(path)} adds no sessions.")

    def found(self) -> int:
        batch = self.batch
        return len(batch.sources) + len(batch.stores) + len(batch.skips) + len(batch.unreadable)

    def notes(self) -> Iterator[str]:
        if files := self._files.count:
            are = "is" if files == 1 else "are"
            yield f"Passed over {plural(files, 'file')} that {are} not test output: {self._files}"
        if folders := self._folders.count:
            yield (
                f"Did not search {plural(folders, 'folder')} of packages or tools' files: {self._folders}. "
                "Name one as an input if it has runs."
            )

    def _is_new(self, location: str) -> bool:
        real = location if is_url(location) else os.path.realpath(location)
        known = real in self._seen
        self._seen.add(real)
        return not known

    def _one_file(self, holder: OneFile, place: _Place, *, is_named: bool = False) -> None:
        if self._offer(Offer(holder, holder.names(), is_named), place):
            self._unclaimed(holder.file, place, is_named=is_named)

    def _unclaimed(self, file: File, place: _Place, *, is_named: bool = False) -> None:
        if (kind := archive_kind(file)) is None:
            self._files.add(file.path)
        elif isinstance(folder := self._archives.open(file, kind, place.nesting), OneFile):
            self._one_file(folder, place._replace(nesting=place.nesting + 1), is_named=is_named)
        else:
            folders = place.folders if is_named else (*place.folders, archive_stem(file.name))
            self._folder(folder, _Place(folders, place.nesting + 1))

    def _folder(self, folder: Folder, place: _Place) -> None:
        if folder.location is not None and not self._is_new(folder.location):
            return
        # macOS keeps a file's attributes in a twin whose name starts with `._`.
        names = [name for name in folder.names() if not name.startswith("._") and name not in _FILE_MANAGERS]
        if names and len(place.folders) > limits.FOLDER_DEPTH:
            raise UnreadableError(f"it is past the limit of {limits.FOLDER_DEPTH} folders down; name it as an input")
        if looks_like_store(names, folder.names_in):
            if folder.location is None:
                raise UnreadableError("a store inside a zip is not read; unpack the zip first")
            self.batch.stores.append(folder.location)
            return
        for name in self._offer(Offer(folder, names), place):
            with self.batch.reading(jsonio.whole_characters(f"{folder.path}/{name}")):
                if isinstance(child := folder.child(name), File):
                    self._unclaimed(child, place)
                elif name in IGNORED_FOLDERS:
                    self._folders.add(child.path)
                else:
                    self._folder(child, place._replace(folders=(*place.folders, child.name)))

    def _offer(self, offer: Offer, place: _Place) -> Sequence[str]:
        """Returns the names that no format took."""
        sources, skips = len(self.batch.sources), len(self.batch.skips)
        for format in FORMATS:
            if offer.names and (claimed := set(format.claim(offer, self.batch))):
                offer = offer._replace(names=[name for name in offer.names if name not in claimed])
                self._claims += 1
        if len(self.batch.sources) > sources or len(self.batch.skips) > skips:
            self._tag(offer.folder, place, sources, skips)
        return offer.names

    def _tag(self, folder: Folder, place: _Place, first_source: int, first_skip: int) -> None:
        batch = self.batch
        from_path = self._path_tags.of(place.folders) if self._path_tags else {}
        if from_path is None:
            assert self._path_tags
            # Packed without its tags, it would pass for a run of another build.
            del batch.sources[first_source:], batch.skips[first_skip:]
            below = "/".join(place.folders) or "."
            message = f"its path below the input, {below}, does not fit --tags-from {self._path_tags.pattern}"
            batch.unreadable.append(Unreadable(folder.path, message))
            return
        for source in batch.sources[first_source:]:
            source.tags = from_path | batch.facts.given
        batch.skips[first_skip:] = [skip.tagged(from_path) for skip in batch.skips[first_skip:]]


def _find(path: str) -> Folder | File | None:
    if is_url(path):
        from trailsift.snapshot.inputs.s3_folders import on_s3

        return on_s3(path)
    return on_disk(os.path.abspath(path), os.path.abspath(path)) if os.path.exists(path) else None

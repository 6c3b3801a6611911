"""Searches the inputs, and offers each folder to every format."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError, UsageError
from trailsift.snapshot.formats.format import Batch, Offer
from trailsift.snapshot.formats.known import FORMATS
from trailsift.snapshot.formats.path_tags import PathTags
from trailsift.snapshot.inputs.folders import DiskFolder, File, Folder, LooseFile, OneFile, on_disk
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS, Input, archive_stem, as_paths, is_archive
from trailsift.snapshot.inputs.storage import is_url, looks_like_store
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import plural


@contextmanager
def discover(
    inputs: Input | Iterable[Input], *, tags: Mapping[str, str] | None = None, tags_from: str | None = None
) -> Iterator[Batch]:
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
                f"{'; '.join(format.looks_like for format in FORMATS)}; archives of these; and stores, at most "
                f"{limits.FOLDER_DEPTH} folders down."
            )
        if walk.too_deep:
            batch.notes.append(
                f"The search stopped {limits.FOLDER_DEPTH} folders down in {plural(len(walk.too_deep), 'place')}, "
                f"such as {walk.too_deep[0]}. Name such a folder as an input if it has sessions."
            )
        for format in FORMATS:
            format.join(batch)
        yield batch


class _Place(NamedTuple):
    # The folders that lead here from the input. An archive counts as one.
    folders: tuple[str, ...] = ()
    # How many of them are inside the innermost archive, and how many archives there are.
    depth: int = 0
    nesting: int = 0


class _Walk:
    def __init__(self, scratch: ExitStack, tags: Mapping[str, str], path_tags: PathTags | None) -> None:
        self.batch = Batch()
        self.batch.facts.given = {jsonio.whole_characters(k): jsonio.whole_characters(str(v)) for k, v in tags.items()}
        self.missing: list[str] = []
        self.too_deep: list[str] = []
        self._scratch = scratch
        self._path_tags = path_tags
        self._seen: set[str] = set()
        self._claims = 0
        # How much the archive being read may unpack to, with all those inside it, and how much it has.
        self._packed = self._unpacked = 0

    def input(self, path: str) -> None:
        before = self.found() + self._claims
        if (found := _find(path)) is None:
            self.missing.append(path)
            self.batch.unreadable.append(Unreadable(jsonio.whole_characters(path), "no such file or directory"))
            return
        with self.batch.reading(found.path):
            if isinstance(found, File) and not is_archive(found.name) and self._is_new(found):
                self._offer(Offer(OneFile(found.path.rpartition("/")[0], found), [found.name], True), _Place())
            else:
                self._visit(found, _Place())
        if self.found() + self._claims == before:
            self.batch.notes.append(f"{jsonio.whole_characters(path)} adds no sessions.")

    def found(self) -> int:
        batch = self.batch
        return len(batch.sources) + len(batch.stores) + len(batch.skips) + len(batch.unreadable)

    def _is_new(self, found: Folder | File) -> bool:
        location = found.input.location if isinstance(found, LooseFile) else getattr(found, "location", None)
        if not isinstance(location, str):
            return True
        real = os.path.realpath(location) if os.path.islink(location) else location
        known = real in self._seen
        self._seen.add(real)
        return not known

    def _visit(self, found: Folder | File, place: _Place) -> None:
        if isinstance(found, Folder) and self._is_new(found):
            self._folder(found, place)
        elif isinstance(found, File) and is_archive(found.name) and self._is_new(found):
            self._folder(self._opened(found, place.nesting), _Place(place.folders, 0, place.nesting + 1))

    def _folder(self, folder: Folder, place: _Place) -> None:
        # macOS keeps a file's attributes in a twin whose name starts with `._`.
        names = [name for name in folder.names() if not name.startswith("._")]
        if looks_like_store(names, folder.names_in):
            if folder.location is None:
                raise UnreadableError("a store inside a zip is not read; unpack the zip first")
            self.batch.stores.append(folder.location)
            return
        names = [name for name in self._offer(Offer(folder, names), place) if name not in IGNORED_FOLDERS]
        if names and place.depth >= limits.FOLDER_DEPTH:
            self.too_deep.append(folder.path)
            return
        for name in names:
            with self.batch.reading(jsonio.whole_characters(f"{folder.path}/{name}")):
                child = folder.child(name)
                called = child.name if isinstance(child, Folder) else archive_stem(child.name)
                self._visit(child, _Place((*place.folders, called), place.depth + 1, place.nesting))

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

    def _opened(self, file: File, nesting: int) -> Folder:
        if nesting >= limits.ARCHIVE_NESTING:
            raise UnreadableError(f"archives are nested deeper than the limit of {limits.ARCHIVE_NESTING}")
        if not nesting:
            self._packed, self._unpacked = file.size, 0
        return self._zip(file) if file.name.lower().endswith(".zip") else self._tar(file)

    def _count_unpacked(self, unpacked: int) -> None:
        """Archives that each stay within the limit can still multiply, so the limit holds for their sum."""
        from trailsift.snapshot.inputs.zips import check_expansion

        self._unpacked += unpacked
        check_expansion(self._unpacked, self._packed)

    def _left_out(self, shown: str, names: list[str]) -> None:
        message = "it is a link, or its path leads out of the archive"
        self.batch.unreadable += [Unreadable(jsonio.whole_characters(f"{shown}/{name}"), message) for name in names]

    def _tar(self, file: File) -> Folder:
        from tempfile import TemporaryDirectory

        from trailsift.snapshot.inputs.tars import unpack_tar

        if not isinstance(file, LooseFile):
            raise UnreadableError("a .tar.zst inside a zip is not read; unpack the zip first")
        scratch = self._scratch.enter_context(TemporaryDirectory(prefix="trailsift-"))
        os.mkdir(directory := os.path.join(scratch, archive_stem(file.name).strip(".") or "session"))
        self._left_out(file.path, unpack_tar(file.input.identified(), directory, self._count_unpacked))
        return DiskFolder(file.path, directory)

    def _zip(self, file: File) -> Folder:
        from trailsift.snapshot.inputs.zips import ZipFolder

        # Once the sum is over the limit, no more are opened.
        self._count_unpacked(0)
        folder = ZipFolder(file.path, file.as_zip())
        self._count_unpacked(folder.zip.unpacked_bytes)
        self._left_out(file.path, folder.zip.escaping)
        return folder


def _find(path: str) -> Folder | File | None:
    if is_url(path):
        from trailsift.snapshot.inputs.s3_folders import on_s3

        return on_s3(path)
    return on_disk(os.path.abspath(path), os.path.abspath(path)) if os.path.exists(path) else None

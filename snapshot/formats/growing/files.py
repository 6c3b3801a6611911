"""The files of a session that is still being written."""

import os
import stat
from collections.abc import Iterator

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.trailblaze import loss
from trailsift.snapshot.formats.trailblaze.events import stream_files
from trailsift.snapshot.formats.trailblaze.network import network_files
from trailsift.snapshot.inputs.files import CHUNK_BYTES, OUTSIDE, SessionFiles
from trailsift.snapshot.problems import Problems


class GrowingFiles(SessionFiles):
    """The session's root and its `events/`. It is listed at every poll, so only new names are looked at.

    `sizes` holds each file's size when it was first seen.
    """

    def __init__(self, directory: str) -> None:
        super().__init__(os.path.basename(directory), directory)
        # The captured files that records are appended to, each with its event stream. None is the network capture.
        self.captures: dict[str, str | None] = {}
        self._listed: set[str] = set()
        self._folders: set[str] = set()
        self.refresh()

    def path_of(self, name: str) -> str:
        return os.path.join(self.path, name)

    def contains(self, path: str) -> bool:
        return os.path.realpath(path).startswith(os.path.realpath(self.path) + os.sep)

    def refresh(self) -> bool:
        """Lists the session again, and says whether any file came or went."""
        try:
            names = set(os.listdir(self.path))
            self._folders.update(name for name in names - self._listed if self._is_events_folder(name))
            for folder in self._folders & names:
                names.update(f"{folder}/{name}" for name in os.listdir(self.path_of(folder)))
        except OSError as error:
            raise UnreadableError(f"Session {self.path} cannot be listed: {error.strerror}.") from None
        if names == self._listed:
            return False
        for name in self._listed - names:
            self.sizes.pop(name, None)
            self.refused.pop(name, None)
        for name in names - self._listed - self._folders:
            self._admit(name)
        self._listed = names
        streams = stream_files(self.sizes)
        self.captures = dict.fromkeys(network_files(self.sizes))
        self.captures.update((name, stream) for name, stream in streams.items() if stream not in self.derived_streams)
        return True

    def note_losses(self, problems: Problems) -> None:
        """Notes the files that say records were lost, and those that cannot be read."""
        loss.note_loss_markers(self, problems)
        loss.note_unread_files(self, problems)

    def _is_events_folder(self, name: str) -> bool:
        return name.lower() == "events" and stat.S_ISDIR(os.lstat(self.path_of(name)).st_mode)

    def _admit(self, name: str) -> None:
        path = self.path_of(name)
        try:
            if os.path.islink(path) and not self.contains(path):
                self.refused[name] = OUTSIDE
            elif stat.S_ISREG((found := os.stat(path)).st_mode):
                self.sizes[name] = found.st_size
            else:
                self.refused[name] = "it is not a regular file"
        except OSError as error:
            self.refused[name] = f"it cannot be listed ({error.strerror})"

    def raw_chunks(self, name: str) -> Iterator[bytes]:
        try:
            with open(self.path_of(name), "rb", buffering=0) as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise UnreadableError(f"it cannot be read ({error.strerror})") from None

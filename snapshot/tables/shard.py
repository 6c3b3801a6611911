"""Shards as the engine reads them: row groups whose columns are fetched one at a time, and heavy values by ref."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, Protocol

from trailsift.snapshot import keep
from trailsift.snapshot.errors import UnreadableError, dropped_error
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.schema import DROPPED, PART_TABLES, SHARD_TABLES
from trailsift.snapshot.store.commits import open_file, read_file
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables import parquet

_BLOCKS_HELD = 16


class RowGroup(Protocol):
    length: int
    weight: int

    def column(self, name: str) -> Any: ...

    def table(self) -> Any: ...


class ArrowRowGroup:
    def __init__(self, table: Any) -> None:
        self.length: int = len(table)
        self.weight: int = table.get_total_buffer_size()
        self._table = table

    def column(self, name: str) -> Any:
        return parquet.one_array(self._table.column(name))

    def table(self) -> Any:
        return self._table


class ParquetRowGroup:
    def __init__(self, file: Any, position: int) -> None:
        metadata = file.metadata.row_group(position)
        self.length: int = metadata.num_rows
        self.weight: int = metadata.total_byte_size
        self._file = file
        self._position = position

    def column(self, name: str) -> Any:
        return parquet.one_array(self._file.read_row_group(self._position, [name], use_threads=False).column(0))

    def table(self) -> Any:
        return self._file.read_row_group(self._position, use_threads=False)


class Shard(ABC):
    @abstractmethod
    def row_groups(self, table: str) -> Sequence[RowGroup]: ...

    @abstractmethod
    def payload(self, part: str, ref: int) -> Any:
        """A heavy value that was not dropped."""

    @abstractmethod
    def path(self, session_id: str) -> str: ...

    @abstractmethod
    def file_names(self, session_id: str) -> Sequence[str]: ...

    @abstractmethod
    def read_file(self, session_id: str, name: str) -> bytes | None:
        """A file's content, or None if the session never had it."""

    def directory(self, session_id: str) -> str | None:
        return None

    def rows(self, table: str) -> list[dict[str, Any]]:
        return [row for group in self.row_groups(table) for row in parquet.rows_of(group.table())]

    @cached_property
    def sessions(self) -> list[dict[str, Any]]:
        """The rows of `sessions` that count."""
        return self.rows("sessions")

    @cached_property
    def problems(self) -> dict[str, list[dict[str, Any]]]:
        by_session: dict[str, list[dict[str, Any]]] = {}
        for row in self.rows("problems"):
            by_session.setdefault(row.pop("session_id"), []).append(row)
        return by_session


class MemoryShard(Shard):
    def __init__(self) -> None:
        self.groups: dict[str, list[RowGroup]] = {}
        self.payloads: list[str | Callable[[], str]] = []
        self.files: dict[str, SessionFiles] = {}

    def row_groups(self, table: str) -> Sequence[RowGroup]:
        return self.groups.get(table, ())

    def payload(self, part: str, ref: int) -> Any:
        value = self.payloads[ref]
        return value() if callable(value) else value

    def path(self, session_id: str) -> str:
        return self.files[session_id].path

    def directory(self, session_id: str) -> str | None:
        path = self.path(session_id)
        return path if getattr(self.files[session_id], "directory", None) == path else None

    def file_names(self, session_id: str) -> Sequence[str]:
        return sorted(self.files[session_id].sizes)

    def read_file(self, session_id: str, name: str) -> bytes | None:
        files = self.files[session_id]
        try:
            if name in files.refused:
                raise UnreadableError(files.refused[name])
            return files.read(name) if name in files.sizes else None
        except UnreadableError as error:
            raise UnreadableError(f"{name} of session {session_id} cannot be read: {error}") from None


class StoredShard(Shard):
    """Opens a table's file only when it is first asked for."""

    def __init__(self, live: LiveShard) -> None:
        self._live = live
        self._groups: dict[str, list[RowGroup]] = {}
        self._blocks: dict[tuple[str, int], Any] = {}

    def row_groups(self, table: str) -> Sequence[RowGroup]:
        entry = self._live.entry
        if table not in self._groups and table in entry.files:
            storage = self._live.storage
            data = (open_file if storage.is_remote else read_file)(storage, entry.file_name(table), entry.files[table])
            file = parquet.open_file(SHARD_TABLES.get(table) or PART_TABLES[table], data)
            self._groups[table] = [ParquetRowGroup(file, position) for position in range(file.num_row_groups)]
        return self._groups.get(table, ())

    @cached_property
    def sessions(self) -> list[dict[str, Any]]:
        return [row for row in self.rows("sessions") if row["session_id"] in self._live.session_ids]

    def payload(self, part: str, ref: int) -> Any:
        groups = self.row_groups(part)
        starts = [0, *accumulate(group.length for group in groups)]
        position = bisect_right(starts, ref) - 1
        block = self._blocks.pop((part, position), None)
        self._blocks[part, position] = block = groups[position].column("content") if block is None else block
        if len(self._blocks) > _BLOCKS_HELD:
            del self._blocks[next(iter(self._blocks))]
        return block[ref - starts[position]].as_py()

    def path(self, session_id: str) -> str:
        return session_id

    @cached_property
    def _listings(self) -> dict[str, dict[str, dict[str, Any]]]:
        listings: dict[str, dict[str, dict[str, Any]]] = {
            copy.id: {} for copy in self._live.entry.sessions if keep.lists_files(copy.kept)
        }
        for row in self.rows("session_files"):
            listings[row["session_id"]][row["file"]] = row
        return listings

    def file_names(self, session_id: str) -> Sequence[str]:
        if session_id not in self._listings:
            raise dropped_error("The list of files", session_id, "files")
        return list(self._listings[session_id])

    def read_file(self, session_id: str, name: str) -> bytes | None:
        if session_id not in self._listings:
            raise keep.file_refusal(name, session_id, ())
        if (row := self._listings[session_id].get(name)) is None:
            if reason := self._why_unread(session_id, name):
                raise UnreadableError(f"{name} of session {session_id} cannot be read: {reason}")
            return None
        part, ref = ("files", row["text_ref"]) if row["image_ref"] is None else ("screenshots", row["image_ref"])
        if ref == DROPPED:
            kept = next(copy.kept for copy in self._live.entry.sessions if copy.id == session_id)
            raise keep.file_refusal(name, session_id, kept, self._why_unread(session_id, name))
        content = self.payload(part, ref)
        return content if isinstance(content, bytes) else str(content).encode()

    def _why_unread(self, session_id: str, name: str) -> str:
        problems = self.problems.get(session_id, ())
        return "; ".join(row["message"] for row in problems if (row["file"], row["line"]) == (name, None))

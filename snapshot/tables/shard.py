"""Shards as the engine reads them: row groups whose columns are fetched one at a time, and heavy values by ref."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, cast

import pyarrow as pa

from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.errors import DroppedDataError, UnreadableError
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.rows import ProblemRow, Row, SessionRow
from trailsift.snapshot.schema import Table
from trailsift.snapshot.tables import parquet

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


class RowGroup(Protocol):
    length: int
    weight: int

    def column(self, name: str) -> Array: ...

    def table(self) -> ArrowTable: ...


class ArrowRowGroup:
    def __init__(self, table: ArrowTable) -> None:
        self.length: int = len(table)
        self.weight: int = table.get_total_buffer_size()
        self._table = table

    def column(self, name: str) -> Array:
        return parquet.one_array(self._table.column(name))

    def table(self) -> ArrowTable:
        return self._table


class ParquetRowGroup:
    def __init__(self, table: Table, file: "ParquetFile", position: int) -> None:
        metadata = file.metadata.row_group(position)
        self.length: int = metadata.num_rows
        self.weight: int = metadata.total_byte_size
        self._schema = parquet.encoded_schema(table)
        self._file = file
        self._position = position

    def column(self, name: str) -> Array:
        read = self._file.read_row_group(self._position, [name], use_threads=False)
        return parquet.one_array(read.column(0)) if read.num_columns else self._added_later(name)

    def table(self) -> ArrowTable:
        read = self._file.read_row_group(self._position, use_threads=False)
        if (names := read.column_names) == self._schema.names:
            return read
        columns = [read.column(name) if name in names else self._added_later(name) for name in self._schema.names]
        return pa.Table.from_arrays(columns, self._schema.names)

    def _added_later(self, name: str) -> Array:
        return cast(Array, pa.nulls(self.length, self._schema.field(name).type))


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

    def redacted(self, session_id: str, text: str) -> str:
        """Text from `read_file`, redacted as the tables are. A store's files are so already."""
        return text

    def rows(self, table: str) -> list[Row]:
        return [row for group in self.row_groups(table) for row in parquet.rows_of(group.table())]

    @cached_property
    def sessions(self) -> list[SessionRow]:
        """The rows of `sessions` that count."""
        return cast(list[SessionRow], self.rows("sessions"))

    @cached_property
    def problems(self) -> dict[str, list[ProblemRow]]:
        by_session: dict[str, list[ProblemRow]] = {}
        for row in self.rows("problems"):
            by_session.setdefault(row.pop("session_id"), []).append(cast(ProblemRow, row))
        return by_session

    def problems_in(self, session_id: str, tables: Collection[str]) -> list[ProblemRow]:
        """The session's problems that whoever reads these tables would come across."""
        rows = self._problems_in(session_id, tables)
        return [
            row for row in rows if not (concerns := row.get("concerns")) or any(each in tables for each in concerns)
        ]

    def _problems_in(self, session_id: str, tables: Collection[str]) -> Sequence[ProblemRow]:
        return self.problems.get(session_id, ())

    def after_reading(self, row: SessionRow, table: str) -> SessionRow:
        """A row of `sessions`, with its `gaps` and `captured` complete as far as this table goes."""
        return row

    def fingerprint(self, row: SessionRow) -> str:
        """Cheapest when asked last, since every file that has been read has left its checksum."""
        return row["fingerprint"]

    def close(self) -> None:  # noqa: B027 (most shards hold nothing that needs it)
        """Frees now what would otherwise wait for the collector."""


class MemoryShard(Shard):
    def __init__(self) -> None:
        self.groups: dict[str, list[RowGroup]] = {}
        self.payloads: list[str | Callable[[], str]] = []
        self.paths: dict[str, str] = {}
        # Not every format has files for each session.
        self.files: dict[str, SessionFiles] = {}
        self.redact: Callable[[str, str], str] | None = None

    def redacted(self, session_id: str, text: str) -> str:
        return self.redact(session_id, text) if self.redact else text

    def row_groups(self, table: str) -> Sequence[RowGroup]:
        return self.groups.get(table, ())

    def payload(self, part: str, ref: int) -> Any:
        value = self.payloads[ref]
        return value() if callable(value) else value

    def path(self, session_id: str) -> str:
        return self.paths[session_id]

    def directory(self, session_id: str) -> str | None:
        path = self.path(session_id)
        return path if getattr(self.files.get(session_id), "directory", None) == path else None

    def file_names(self, session_id: str) -> Sequence[str]:
        return sorted(self._files_of(session_id).sizes)

    def _files_of(self, session_id: str) -> SessionFiles:
        if session_id not in self.files:
            message = f"Session {session_id} has no files of its own. It comes from {self.path(session_id)}."
            raise DroppedDataError(message, "files", session_id)
        return self.files[session_id]

    def read_file(self, session_id: str, name: str) -> bytes | None:
        files = self._files_of(session_id)
        try:
            if name in files.refused:
                raise UnreadableError(files.refused[name])
            return files.read(name) if name in files.sizes else None
        except UnreadableError as error:
            raise UnreadableError(f"{name} of session {session_id} cannot be read: {error}") from None

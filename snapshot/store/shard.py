"""A shard of a store, read from its files."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from trailsift.snapshot import keep
from trailsift.snapshot.errors import UnreadableError, dropped_error
from trailsift.snapshot.schema import DROPPED, PART_TABLES, SHARD_TABLES
from trailsift.snapshot.store.commits import open_file, read_file
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import ParquetRowGroup, RowGroup, Shard

_BLOCKS_HELD = 16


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

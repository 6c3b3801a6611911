"""A shard of a store, read from its files."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

from trailsift.snapshot import keep
from trailsift.snapshot.ci import Facts, skip_as_session, tagged
from trailsift.snapshot.errors import UnreadableError, UsageError, dropped_error
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.members import SessionIds
from trailsift.snapshot.rows import Row, SessionRow
from trailsift.snapshot.schema import DROPPED, PART_TABLES, SHARD_TABLES
from trailsift.snapshot.store.checked import open_file, read_file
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
            declared = SHARD_TABLES.get(table) or PART_TABLES[table]
            file = parquet.open_file(declared, data)
            self._groups[table] = [ParquetRowGroup(declared, file, at) for at in range(file.num_row_groups)]
        return self._groups.get(table, ())

    @cached_property
    def sessions(self) -> list[SessionRow]:
        return cast(list[SessionRow], self._counting(self.rows("sessions")))

    def _counting(self, rows: list[Row]) -> list[Row]:
        ids = None if self._live.is_whole else self._live.row_ids
        return rows if ids is None else [row for row in rows if row["session_id"] in ids]

    def matching(self, filter: SessionFilter, facts: Facts | None = None) -> LiveShard | None:
        """The sessions and skips that pass, once they have the tags of `facts`. A filter of ids reads no table."""
        if filter.where:
            raise UsageError("A SQL condition cannot be judged here. Query the ids, and pass them as session_ids.")
        live = self._live if filter.session_ids is None else self._live.only(SessionIds(filter.session_ids))
        if live is None or not replace(filter, session_ids=None):
            return live
        rows = [*cast(list[Row], self.sessions), *map(skip_as_session, self._counting(self.rows("skipped")))]
        if facts:
            tags = {each: copy.tags | facts.tags_for(copy.id) for copy in self._live.entries for each in copy.row_ids}
            rows = [tagged(row, tags[row["session_id"]]) for row in rows]
        return live.only(SessionIds(row["session_id"] for row in rows if filter.matches(row)))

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
    def _listings(self) -> dict[str, dict[str, Row]]:
        listings: dict[str, dict[str, Row]] = {
            copy.id: {} for copy in self._live.entries if keep.lists_files(copy.kept)
        }
        for row in self.rows("session_files"):
            listings.get(row["session_id"], {})[row["file"]] = row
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
            kept = next(copy.kept for copy in self._live.entries if copy.id == session_id)
            raise keep.file_refusal(name, session_id, kept, self._why_unread(session_id, name))
        content = self.payload(part, ref)
        return content if isinstance(content, bytes) else str(content).encode()

    def _why_unread(self, session_id: str, name: str) -> str:
        problems = self.problems.get(session_id, ())
        return "; ".join(row["message"] for row in problems if (row["file"], row["line"]) == (name, None))

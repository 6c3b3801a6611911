"""The heavy values of a shard that is being packed: dropped, or kept once each in the table of their part."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from trailsift.snapshot import keep
from trailsift.snapshot.errors import DroppedDataError, UnreadableError
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.keep import IMAGE
from trailsift.snapshot.rows import Row
from trailsift.snapshot.schema import DROPPED, PARTS
from trailsift.snapshot.tables.table_builder import TableBuilder

if TYPE_CHECKING:
    from trailsift.snapshot.privacy.sweep import Sweep


class Payloads:
    """`tables` has a builder for each part. A `sweep` is shown what is dropped, for the secrets in it."""

    def __init__(self, tables: Mapping[str, TableBuilder], sweep: "Sweep | None") -> None:
        # Cells, by `<table>.<column>`.
        self.dropped: Counter[str] = Counter()
        self._tables = tables
        self._sweep = sweep
        # For each part, the sessions that use each of the rows that have not been redacted yet.
        self._owners: dict[str, dict[int, set[str]]] = {part: {} for part in PARTS}
        self._rows: dict[tuple[str, bytes], int] = {}

    def start(self, records: SessionRecords, kept: Collection[str]) -> None:
        """Turns to a session, and gives it its rows of `session_files` if any files are kept."""
        self._records, self._kept = records, kept
        if keep.lists_files(kept):
            records.tables["session_files"] = [self._file_row(name) for name in sorted(records.files.sizes)]

    def refs(self, column: str, part: str, values: list[Any]) -> list[int | None]:
        """What to store for the cells of a heavy column."""
        refs: list[int | None]
        # Which files are kept was settled when their rows were made.
        if part in self._kept or part == "files":
            refs = [value if value is None or value == DROPPED else self._keep(part, value) for value in values]
        else:
            refs = [None if value is None else DROPPED for value in values]
            if self._sweep:
                self._sweep.witness(self._records.id, [value for value in values if type(value) is str])
        self.dropped[column] += refs.count(DROPPED)
        return refs

    def take_owners(self, part: str, count: int) -> list[set[str]]:
        owners = self._owners[part]
        return [owners.pop(row) for row in list(islice(owners, count))]

    def _keep(self, part: str, value: Any) -> int:
        try:
            content = value() if callable(value) else value
        except UnreadableError as error:
            reason = str(error).replace(f"{self._records.files.path}/", "")
            self._records.problems.note("unreadable", part, None, f"not kept: {reason}")
            return DROPPED
        if content is None:
            return DROPPED
        table, owners = self._tables[part], self._owners[part]
        content = content.encode() if isinstance(content, str) else content
        key = part, hashlib.sha256(content).digest()
        # A row that has been redacted was so without this session's secrets.
        if (row := self._rows.get(key, -1)) not in owners:
            row = self._rows[key] = table.rows
            owners[row] = set()
            table.add_content(content)
        owners[row].add(self._records.id)
        return row

    def _file_row(self, name: str) -> Row:
        row: Row = {"file": name, "bytes": self._records.files.sizes[name]}
        if IMAGE.search(name):
            row["image_ref"] = partial(self._bytes_of, name)
        elif keep.keeps_file(self._kept, name):
            row["text_ref"] = partial(self._text_of, name)
        else:
            row["text_ref"] = DROPPED
        return row

    def _bytes_of(self, name: str) -> bytes | None:
        try:
            return self._records.files.read(name)
        except DroppedDataError:
            # The store that it was exported from did not keep it either, and its problems say why.
            return None
        except UnreadableError as error:
            self._records.problems.note("unreadable", name, None, f"not kept: {error}")
            return None

    def _text_of(self, name: str) -> str | None:
        """None for a file that cannot be kept. A binary one would neither survive as text nor give up its secrets."""
        if (data := self._bytes_of(name)) is None:
            return None
        text = data.decode("utf-8-sig", "replace")
        if "\ufffd" in text and "\0" in text:
            return None
        if self._sweep and not self._records.can_redact(name, text):
            self._records.problems.note("unreadable", name, None, "not kept: its password field cannot be hidden")
            return None
        return text

"""Records held in memory, in tables that grow and say which of their rows changed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from trailsift.snapshot.formats.trailblaze.events import ColumnLists
from trailsift.snapshot.rows import Row


class GrowingTable(ABC):
    def __init__(self) -> None:
        # The position of each row, every time it is added or changed.
        self.changes: list[int] = []
        # What to sort each row by to get the order of a finished session.
        self.order: list[tuple[Any, ...]] = []
        # Rows that another has taken the place of.
        self.replaced: set[int] = set()

    @abstractmethod
    def __getitem__(self, column: str, /) -> Sequence[Any]: ...

    @abstractmethod
    def cells(self, column: str, positions: Iterable[int]) -> list[Any]: ...


class Events(GrowingTable):
    def __init__(self) -> None:
        super().__init__()
        self._columns: ColumnLists = {}

    def __getitem__(self, column: str, /) -> list[Any]:
        if column not in self._columns:
            self._columns[column] = [None] * len(self.order)
        return self._columns[column]

    def cells(self, column: str, positions: Iterable[int]) -> list[Any]:
        return list(map(self[column].__getitem__, positions))

    def add(self, block: ColumnLists) -> None:
        start, count = len(self.order), len(block["line"])
        for column in self._columns.keys() | block.keys():
            self[column].extend(block.get(column) or [None] * count)
        self.order += zip([time or 0 for time in block["time_ms"]], block["file"], block["line"], strict=True)
        self.changes += range(start, start + count)


class _Column(Sequence[Any]):
    def __init__(self, rows: list[Row], name: str) -> None:
        self._rows = rows
        self._name = name

    def __getitem__(self, at: Any) -> Any:
        return self._rows[at].get(self._name)

    def __len__(self) -> int:
        return len(self._rows)


class ByColumn(dict[str, Sequence[Any]]):
    """A list of rows seen by column, without a copy."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows

    def __missing__(self, column: str) -> Sequence[Any]:
        return self.setdefault(column, _Column(self._rows, column))

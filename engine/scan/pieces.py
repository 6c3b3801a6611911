"""A table's rows in pieces whose columns are read on first use, and become Python values only where touched."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot import stamps
from trailsift.snapshot.arrow_types import Array
from trailsift.snapshot.step_numbers import step_numbers
from trailsift.snapshot.tables import parquet
from trailsift.snapshot.tables.shard import RowGroup, Shard

# Row groups are merged up to this size, so that many small shards cost one query and not one each.
PIECE_BYTES = 8 << 20
# Merging copies the columns, which for a longer row group costs more than a query of its own.
_MERGED_ROWS = 8192
# Past this many distinct strings, a column's values are converted where they are used and not once for all.
_DISTINCT_CONVERTED = 4096
# Before a column's name, this asks for its text in lower case.
FOLDED = "folded_"
# Python, unlike DuckDB, can take these letters for ASCII ones when it ignores case. There are no others.
_LOOK_ALIKES = {"\u0130": "i", "\u0131": "i", "\u017f": "s", "\u212a": "k"}


class CacheBudget:
    """Empties the oldest of some caches once they hold too much. They fill again on demand."""

    def __init__(self, limit: int) -> None:
        self._left = limit
        self._held: dict[int, tuple[dict[str, Any], int]] = {}

    def charge(self, cache: dict[str, Any], amount: int) -> None:
        self._held[id(cache)] = cache, self._held.pop(id(cache), (None, 0))[1] + amount
        self._left -= amount
        while self._left < 0 and len(self._held) > 1:
            self.release(next(iter(self._held.values()))[0])

    def release(self, cache: dict[str, Any]) -> None:
        self._left += self._held.pop(id(cache), (None, 0))[1]
        cache.clear()

    def release_all(self) -> None:
        for cache, _ in list(self._held.values()):
            self.release(cache)


class Piece:
    """Consecutive row groups of one table."""

    def __init__(self, groups: list[tuple[Shard, RowGroup]], budget: CacheBudget) -> None:
        self.length = sum(group.length for _, group in groups)
        self._groups = groups
        self._budget = budget
        self._columns: dict[str, Array] = {}
        self._distinct: dict[str, list[Any]] = {}
        # What has been worked out for this piece, by the SQL that did it.
        self.selections: dict[str, Array] = {}
        self.verdicts: dict[str, Any] = {}

    def spans(self) -> Iterator[tuple[Shard, str, int, int]]:
        """Each session's first row and the row after its last."""
        offset = 0
        for shard, group in self._groups:
            ids = cast("pa.DictionaryArray[Any, Any]", group.column("session_id"))
            runs = pc.run_end_encode(ids.indices)
            ends = runs.run_ends.to_pylist()
            for session_id, start, end in zip(ids.dictionary.take(runs.values).to_pylist(), [0, *ends], ends):  # noqa: B905
                yield shard, str(session_id), offset + start, offset + end
            offset += group.length

    def column(self, name: str) -> Array:
        if (array := self._columns.get(name)) is None:
            if name.startswith(FOLDED):
                array = _folded(self.column(name.removeprefix(FOLDED)))
            elif name == "step_number":
                cells = (self.values(each, lambda array: array) for each in ("session_id", "prompt", "status"))
                array = pa.array(step_numbers(zip(*cells, strict=True)), pa.int64())
            else:
                array = parquet.one_array(pa.chunked_array([group.column(name) for _, group in self._groups]))
            self._budget.charge(self._columns, array.get_total_buffer_size())
            self._columns[name] = array
        return array

    def values(self, name: str, pick: Callable[[Array], Array]) -> list[Any]:
        """The column's values on the rows that `pick` takes from an array."""
        array = pick(self.column(name))
        if not isinstance(array, pa.DictionaryArray):
            return array.to_pylist()
        if array.null_count == len(array):
            return [None] * len(array)
        if array.null_count or len(array.dictionary) > _DISTINCT_CONVERTED:
            return array.dictionary_decode().to_pylist()
        if name not in self._distinct:
            self._distinct[name] = array.dictionary.to_pylist()
        return list(map(self._distinct[name].__getitem__, cast(list[int], array.indices.to_pylist())))

    def device_lines(self, pick: Callable[[Array], Array]) -> list[Any]:
        parts = (parquet.decoded(pick(self.column(name))) for name in ("layout", "stamp", "rest"))
        return stamps.join(*parts).to_pylist()


def _folded(texts: Array) -> Array:
    if isinstance(texts, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(texts.indices, _folded(texts.dictionary), safe=False)
    texts = pc.ascii_lower(texts)
    if not _is_ascii(texts.buffers()[2] or b""):
        for letter, plain in _LOOK_ALIKES.items():
            texts = pc.replace_substring(texts, letter, plain)
    return texts


def _is_ascii(buffer: Any) -> bool:
    """Ten times as fast as Arrow's test of each string."""
    data = memoryview(buffer)
    return all(bytes(data[start : start + (1 << 16)]).isascii() for start in range(0, len(data), 1 << 16))


def pieces_of(shards: Sequence[Shard], table: str, budget: CacheBudget) -> Iterator[Piece]:
    run: list[tuple[Shard, RowGroup]] = []
    weight = 0
    for shard in shards:
        for group in shard.row_groups(table):
            if run and (weight + group.weight > PIECE_BYTES or max(run[-1][1].length, group.length) > _MERGED_ROWS):
                yield Piece(run, budget)
                run, weight = [], 0
            run.append((shard, group))
            weight += group.weight
    if run:
        yield Piece(run, budget)


class PickedRows(dict[str, Any]):
    """Some rows of a piece, by column."""

    def __init__(self, piece: Piece, pick: Callable[[Array], Array], budget: CacheBudget, is_device_log: bool) -> None:
        self.piece = piece
        self.pick = pick
        self._budget = budget
        self._is_device_log = is_device_log
        self._once_read: set[str] = set()
        self._values_read_again = 0

    @property
    def thrashes(self) -> bool:
        """Whether the budget empties these rows so often that they cost more than converting each session's own."""
        return self._values_read_again > self.piece.length

    def __missing__(self, name: str) -> list[Any]:
        values = self._read(name)
        if name in self._once_read:
            self._values_read_again += len(values)
        self._once_read.add(name)
        self._budget.charge(self, len(values))
        self[name] = values
        return values

    def _read(self, name: str) -> list[Any]:
        if self._is_device_log and name == "text":
            return self.piece.device_lines(self.pick)
        return self.piece.values(name, self.pick)

    def containing(self, column: str, needle: str, among: range) -> list[int]:
        """Positions in `among` of at least every row whose text holds the needle, found by one search of them all."""
        key = f"joined {column} {among.start}"
        if (joined := self.get(key)) is None:
            texts = [text or "" for text in self[column][among.start : among.stop]]
            joined = self[key] = "".join(texts), list(accumulate(map(len, texts)))
        text, ends = joined
        found, start = [], 0
        while (start := text.find(needle, start)) >= 0:
            row = bisect_right(ends, start)
            found.append(among.start + row)
            start = ends[row]
        return found

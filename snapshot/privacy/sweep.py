"""Redacts the row groups of many sessions together, since a secret found in one table is hidden in all the others.

There are two passes over the distinct values: one for what the rules may find, and one for the values that they did
find. Python sees only the cells that a pass picks.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_text import cells_with
from trailsift.snapshot.arrow_types import ArrowTable
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.privacy.shapes import PRIVATE_KEY_START
from trailsift.snapshot.privacy.spans import SecretSpan, replaced
from trailsift.snapshot.privacy.values import Secrets, is_distinctive, needle_of
from trailsift.snapshot.schema import Column, Table

# A test's name must go on telling it from other tests, so these lose only what cannot be mistaken.
_NAMES = frozenset(("test_key", "trail_id", "test_method", "host", "capture_advice"))
# With more, RE2's automaton outgrows its memory, and it falls back on a far slower search.
_NEEDLES_AT_ONCE = 400
# Up to so many for each session, it is quicker to search its own rows for one after another than to use RE2.
_FEW_NEEDLES = 3
_SEARCHED_AT_ONCE = 8 << 20
_WITNESS_BYTES = 8 << 20
_KEY_LINE = re.compile(r"(?:^|\s)([A-Za-z0-9+/=]{4,})\s*$")
# Screens say "Forgot password" all the time. Plain words there are no reason to read a whole log or tree.
_CAPTION = (
    r'"(?:text|label|hintText|contentDescription|accessibilityText)": ?"(?:(?:[A-Z]?[a-z]+|PIN|OTP|CVV)[ ?.,!&/-]*)+"'
)
_KEY_LINES = 200


def rules_of(column: Column) -> str | None:
    return "json" if column.type == "JSON" else column.redact or ("name" if column.name in _NAMES else None)


@dataclass
class SweptRows:
    """Rows of one table. Those of kept payloads have no `session_id`, and `owners` lists the sessions that use each."""

    table: Table
    rows: ArrowTable
    owners: Sequence[Collection[str]] | None = None

    def owners_of(self, rows: list[int]) -> Sequence[Collection[str]]:
        if self.owners is not None:
            return [self.owners[row] for row in rows]
        return [(str(each),) for each in self.rows["session_id"].take(pa.array(rows, pa.int64())).to_pylist()]

    @cached_property
    def stretches(self) -> dict[str, tuple[int, int]]:
        """Each session's first row, and the one after its last."""
        if self.owners is not None:
            runs = [(each, row + 1) for row, owners in enumerate(self.owners) for each in owners]
            starts = [end - 1 for _, end in runs]
        else:
            ids = pc.dictionary_encode(self.rows["session_id"].combine_chunks())
            encoded = pc.run_end_encode(ids.indices)
            ends = encoded.run_ends.to_pylist()
            runs, starts = list(zip(ids.dictionary.take(encoded.values).to_pylist(), ends, strict=True)), [0, *ends]
        stretches: dict[str, tuple[int, int]] = {}
        for (each, end), start in zip(runs, starts, strict=False):
            stretches[each] = stretches.get(each, (start, end))[0], end
        return stretches


@dataclass
class _Cells:
    """One column of a group. `values` are its distinct ones if it has `indices`, and otherwise its cells."""

    group: SweptRows
    name: str
    rules: str
    values: Any
    indices: Any
    # By position in `values`, the text and what the rules found. By row, the text without the session's secrets too.
    found: dict[int, tuple[str, list[SecretSpan]]] = field(default_factory=dict)
    by_value: dict[int, str] = field(default_factory=dict)

    def rows_with(self, positions: list[int], start: int = 0, end: int | None = None) -> tuple[list[int], list[int]]:
        """The rows that hold the values at these positions, and the position for each."""
        if self.indices is None:
            return positions, positions
        indices = self.indices[start:end]
        rows = pc.indices_nonzero(pc.is_in(indices, pa.array(positions, pa.int32())))
        return [start + row for row in rows.to_pylist()], indices.take(rows).to_pylist()

    def texts(self, positions: list[int]) -> list[str]:
        return [self.values[at].as_py() for at in positions]

    def redacted(self) -> tuple[Any, int]:
        """The column, and how many of its cells changed."""
        changes = {at: replaced(text, spans) for at, (text, spans) in self.found.items()}
        if self.indices is None:
            return _with(self.values, changes | self.by_value), len(changes | self.by_value)
        changed = pc.is_in(self.indices, pa.array(list(changes), pa.int32()))
        count = changed.true_count + sum(not changed[row].as_py() for row in self.by_value)
        values, indices = _with(self.values, changes), self.indices
        if self.by_value:
            indices = _with(indices, {row: at for at, row in enumerate(self.by_value, len(values))})
            values = pa.concat_arrays([values, pa.array(list(self.by_value.values()), pa.string())])
            # A dictionary is written whole, with the values that no row uses any more.
            used = indices.dictionary_encode()
            values, indices = values.take(used.dictionary), used.indices
        # Different secrets have become equal markers.
        distinct = values.dictionary_encode()
        return pa.DictionaryArray.from_arrays(distinct.indices.take(indices), distinct.dictionary), count


def _with(values: Any, changes: dict[int, Any]) -> Any:
    """Only the chunks that change are copied."""
    if isinstance(values, pa.ChunkedArray):
        chunks, start, pending = [], 0, sorted(changes, reverse=True)
        for chunk in values.chunks:
            own = {}
            while pending and pending[-1] < start + len(chunk):
                own[pending[-1] - start] = changes[pending[-1]]
                pending.pop()
            chunks.append(_with(chunk, own))
            start += len(chunk)
        return pa.chunked_array(chunks, values.type)
    if not changes:
        return values
    positions = sorted(changes)
    mask = pc.is_in(pa.arange(0, len(values)), pa.array(positions, pa.int64()))  # type: ignore[attr-defined]
    return pc.replace_with_mask(values, mask, pa.array([changes[at] for at in positions], values.type))


def _joined(values: Any) -> Any:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _cells_of(group: SweptRows) -> Iterator[_Cells]:
    for column in group.table.stored:
        if (rules := rules_of(column)) and (cells := group.rows[column.name]).null_count < len(cells):
            if pa.types.is_dictionary(cells.type):
                whole = cast("pa.DictionaryArray[Any, Any]", cells.combine_chunks())
                yield _Cells(group, column.name, rules, whole.dictionary, whole.indices)
            else:
                yield _Cells(group, column.name, rules, cells, None)


def _matching(arrays: Sequence[Any], pattern: str, *, ignore_case: bool = False) -> Iterator[list[int]]:
    """For each array, the positions that match. Arrow compiles the pattern for every chunk, so they are joined."""
    joinable: list[list[Any]] = [[]]
    size = 0
    for chunk in (chunk.view(pa.binary()) for each in arrays for chunk in getattr(each, "chunks", [each])):
        if size >= _SEARCHED_AT_ONCE:
            joinable.append([])
            size = 0
        joinable[-1].append(chunk)
        size += chunk.nbytes
    joined = (pa.concat_arrays(chunks) for chunks in joinable if chunks)
    found = [pc.match_substring_regex(each, pattern, ignore_case=ignore_case) for each in joined]
    matches = pa.chunked_array(found, pa.bool_())
    start = 0
    for each in arrays:
        yield pc.indices_nonzero(matches.slice(start, len(each))).to_pylist() if len(each) else []
        start += len(each)


class Sweep:
    """`given` are values that are secret in every session."""

    def __init__(self, redaction: Redaction, given: Sequence[str] = ()) -> None:
        self.redacted_values = 0
        self.redaction = redaction
        self._finder = redaction.finder
        self._given = Secrets(given=given)
        self._secrets: dict[str, Secrets] = {}
        self._witnesses: list[tuple[str, Any]] = []
        self._witness_bytes = 0

    def secrets_of(self, session_ids: Collection[str]) -> Secrets:
        """Complete once their rows have been read or redacted."""
        known = [self._secrets[each] for each in session_ids if each in self._secrets]
        if len(known) > 1:
            return Secrets((value for each in known for value in each.values), list(self._given.values))
        return known[0] if known else self._given

    def learn(self, session_id: str, values: Iterable[str]) -> None:
        if values := list(values):
            if session_id not in self._secrets:
                self._secrets[session_id] = Secrets(given=list(self._given.values))
            self._secrets[session_id].add(values)

    def witness(self, session_id: str, texts: list[str]) -> None:
        """Texts that are not among the rows, such as bodies that are dropped, still tell which values are secret."""
        if texts:
            self._witnesses.append((session_id, array := pa.array(texts, pa.string())))
            self._witness_bytes += array.get_total_buffer_size()
            if self._witness_bytes >= _WITNESS_BYTES:
                self.read(())

    def read(self, groups: Iterable[SweptRows]) -> list[_Cells]:
        """Learns the secrets in the rows."""
        columns = [cells for group in groups for cells in _cells_of(group)]
        witnesses, self._witnesses, self._witness_bytes = self._witnesses, [], 0
        arrays = [*(texts for _, texts in witnesses), *(cells.values for cells in columns)]
        suspects = _matching(arrays, self._finder.trigger, ignore_case=True)
        for (session_id, told), positions in zip(witnesses, suspects, strict=False):
            spans = (span for at in positions for span in self._finder.find(told[at].as_py(), "text"))
            self.learn(session_id, (value for span in spans for value in span.values))
        picked = [(cells, positions) for cells, positions in zip(columns, suspects, strict=True) if positions]
        texts = [cells.values.take(pa.array(positions, pa.int64())) for cells, positions in picked]
        without_captions = [
            pc.replace_substring_regex(_joined(each), _CAPTION, '""') if cells.rules == "json" else each
            for (cells, _), each in zip(picked, texts, strict=True)
        ]
        still = _matching(without_captions, self._finder.trigger, ignore_case=True)
        for (cells, positions), kept in zip(picked, still, strict=True):
            self._read_cells(cells, [positions[at] for at in kept])
        return columns

    def _read_cells(self, cells: _Cells, positions: list[int]) -> None:
        told: dict[int, list[str]] = {}
        for at, text in zip(positions, cells.texts(positions), strict=True):
            if spans := self._finder.find(text, cells.rules, is_suspect=True):
                cells.found[at] = text, spans
                if values := [value for span in spans for value in span.values if is_distinctive(value)]:
                    told[at] = values
            elif cells.name == "rest" and PRIVATE_KEY_START.search(text):
                told[at] = list(_key_lines(cells.values[at + 1 : at + _KEY_LINES].to_pylist()))
        if told:
            rows, held = cells.rows_with(list(told))
            owned = zip(cells.group.owners_of(rows), held, strict=True)
            for session_id, at in {(each, at) for owners, at in owned for each in owners}:
                self.learn(session_id, told[at])

    def redact(self, groups: Sequence[SweptRows]) -> None:
        """Gives each group its redacted rows. A session's secrets are remembered for later groups."""
        columns = self.read(groups)
        if self._given.values:
            self._hide_values(columns, None)
        present = {each for group in groups for each in group.stretches} if self._secrets else ()
        for session_ids in self._neighbours(present):
            self._hide_values(columns, session_ids)
        for cells in columns:
            if cells.found or cells.by_value:
                column, count = cells.redacted()
                rows = cells.group.rows
                cells.group.rows = rows.set_column(rows.schema.get_field_index(cells.name), cells.name, column)
                self.redacted_values += count

    def _neighbours(self, present: Collection[str]) -> Iterator[list[str]]:
        """The sessions that have secrets, neighbours together."""
        together, needles = list[str](), 0
        for session_id in sorted(each for each in self._secrets if each in present):
            if together and needles + len(self._secrets[session_id].values) > _NEEDLES_AT_ONCE:
                yield together
                together, needles = [], 0
            together.append(session_id)
            needles += len(self._secrets[session_id].values)
        if together:
            yield together

    def _hide_values(self, columns: list[_Cells], session_ids: list[str] | None) -> None:
        """With no sessions, hides the given values in every row."""
        secrets = [self._given] if session_ids is None else [self._secrets[each] for each in session_ids]
        needles = sorted({needle_of(value) for each in secrets for value in each.values})
        if session_ids and all(needles) and sum(len(each.values) for each in secrets) <= _FEW_NEEDLES * len(secrets):
            for cells in columns:
                if cells.indices is None:
                    self._hide_few_values(cells, session_ids)
            columns = [cells for cells in columns if cells.indices is not None]
        searched = [found for cells in columns if (found := _stretch(cells, session_ids))]
        hits: list[set[int]] = [set() for _ in searched]
        for first in range(0, len(needles), 2 * _NEEDLES_AT_ONCE):
            pattern = "|".join(needles[first : first + 2 * _NEEDLES_AT_ONCE])
            for own, positions in zip(hits, _matching([each[-1] for each in searched], pattern), strict=True):
                own.update(positions)
        for (cells, start, end, places, _), own in zip(searched, hits, strict=True):
            if own:
                self._hide_in(cells, sorted(places[at] for at in own), start, end)

    def _hide_few_values(self, cells: _Cells, session_ids: list[str]) -> None:
        rows: set[int] = set()
        for session_id in session_ids:
            if stretch := cells.group.stretches.get(session_id):
                needles = {needle_of(value).encode() for value in self._secrets[session_id].values}
                rows.update(stretch[0] + at for at in cells_with(cells.values[stretch[0] : stretch[1]], needles))
        if rows:
            self._hide_in(cells, sorted(rows), 0, len(cells.values))

    def _hide_in(self, cells: _Cells, positions: list[int], start: int, end: int) -> None:
        texts = dict(zip(positions, cells.texts(positions), strict=True))
        rows, held = cells.rows_with(positions, start, end)
        hidden: dict[tuple[int, tuple[str, ...]], str | None] = {}
        for row, at, owners in zip(rows, held, cells.group.owners_of(rows), strict=True):
            if (key := (at, tuple(owners))) not in hidden:
                known = cells.found[at][1] if at in cells.found else []
                spans = self.secrets_of(owners).find(texts[at], cells.rules, known)
                hidden[key] = replaced(texts[at], [*known, *spans]) if spans else None
            if (text := hidden[key]) is not None:
                cells.by_value[row] = text


def _stretch(cells: _Cells, session_ids: list[str] | None) -> tuple[_Cells, int, int, Sequence[int], Any] | None:
    """The rows that span the sessions, and the values in them, each with its position among the column's."""
    start, end = 0, len(cells.group.rows)
    if session_ids is not None:
        if not (own := [stretch for each in session_ids if (stretch := cells.group.stretches.get(each))]):
            return None
        start, end = min(first for first, _ in own), max(last for _, last in own)
    if cells.indices is None:
        return cells, start, end, range(start, end), cells.values[start:end]
    if 2 * (end - start) > len(cells.indices):
        return cells, start, end, range(len(cells.values)), cells.values
    used = cells.indices[start:end].unique().drop_null()
    return cells, start, end, used.to_pylist(), cells.values.take(used)


def _key_lines(lines: list[str]) -> Iterator[str]:
    """A log has a row for each line of a private key, and only the first says what they are."""
    for line in lines:
        if "-----END" in line:
            return
        if (found := _KEY_LINE.search(line)) and (len(found[1]) >= 24 or found[1].endswith("=")):
            yield found[1]

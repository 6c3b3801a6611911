"""The records of one session at a time, out of shards."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

from trailsift.engine.scan.narrowing import NARROWER, Narrowing, plan_of
from trailsift.engine.scan.pieces import CacheBudget, PickedRows, Piece, pieces_of
from trailsift.engine.scan.verdicts import needs_session, sql_verdicts
from trailsift.snapshot.captures import CAPTURES, captured_in
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.privacy.redaction import QUOTED_MARKER
from trailsift.snapshot.problems import Gap, decode_gaps
from trailsift.snapshot.rows import SessionRow
from trailsift.snapshot.schema import TABLES
from trailsift.snapshot.tables.shard import Shard
from trailsift.surveys.query.queries import Query, query_for
from trailsift.surveys.records.source import SQL_VERDICT, Rows
from trailsift.surveys.records.summary import Summary

_ARROW_BYTES = 160 << 20
_PYTHON_VALUES = 600_000
# A session's rows are converted this many at a time. A session with more is worth a pass of DuckDB for any query.
_WINDOW_ROWS = 16_384
# Rows that a condition selects are converted for all sessions at once if they are at most this share of the piece.
_SPARSE_SHARE = 1 / 4
_STORED_IN = {name: table.stored_in for name, table in TABLES.items()}


class _Span(NamedTuple):
    piece: Piece
    start: int
    end: int


class _Selection(NamedTuple):
    """The rows of a piece that passed a condition."""

    positions: Sequence[int]
    # Those rows alone, or None if they are most of the piece.
    rows: PickedRows | None


class Scan:
    """Shards that are worked on as one. Nothing is read from a table until a query asks for it."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._arrow = CacheBudget(_ARROW_BYTES)
        self.values = CacheBudget(_PYTHON_VALUES)
        self._spans: dict[str, dict[tuple[Shard, str], list[_Span]]] = {}
        self._selections: dict[tuple[Piece, str | None], _Selection] = {}

    @contextmanager
    def session(self, shard: Shard, row: SessionRow, summary: Summary) -> Iterator["ShardSource"]:
        NARROWER.session_count += 1
        source = ShardSource(self, shard, row, summary)
        try:
            yield source
        finally:
            source.release()

    def close(self) -> None:
        """Frees what was read now. The caches refer to their budgets, so otherwise it waits for the collector."""
        self.values.release_all()
        self._arrow.release_all()
        self._spans.clear()
        self._selections.clear()

    def spans(self, table: str) -> Mapping[tuple[Shard, str], Sequence[_Span]]:
        if table not in self._spans:
            spans: dict[tuple[Shard, str], list[_Span]] = {}
            for piece in pieces_of(self._shards, table, self._arrow):
                for home, each, start, end in piece.spans():
                    spans.setdefault((home, each), []).append(_Span(piece, start, end))
            self._spans[table] = spans
        return self._spans[table]

    def sessions_with_candidates(self, query: Query) -> set[Hashable]:
        """Each as its shard and id. In no other session can the query match or refuse a record."""
        plan, found = plan_of(query), set[Hashable]()
        # Where it does run, it can share these selections.
        plan.is_steady = True
        if (condition := plan.whole.condition) is None:
            return set(self.spans(plan.table))
        for session, spans in self.spans(plan.table).items():
            for piece, start, end in spans:
                passed = self.selection(piece, plan.table, condition).positions
                if (at := bisect_left(passed, start)) < len(passed) and passed[at] < end:
                    found.add(session)
        return found

    def selection(self, piece: Piece, table: str, condition: str) -> _Selection:
        if (selection := self._selections.get((piece, condition))) is None:
            passed = NARROWER.passing_rows(piece, table, condition)
            positions = memoryview(passed.buffers()[1])[: 8 * len(passed)].cast("Q") if len(passed) else ()  # type: ignore[arg-type]
            sparse = len(passed) <= min(piece.length * _SPARSE_SHARE, 4 * _WINDOW_ROWS)
            rows = PickedRows(piece, methodcaller("take", passed), self.values, table == "device_log")
            selection = self._selections[piece, condition] = _Selection(positions, rows if sparse else None)
        return selection


class _Window(PickedRows):
    """Consecutive rows of one session."""

    def __init__(self, source: "ShardSource", collection: str, span: _Span, budget: CacheBudget) -> None:
        pick = methodcaller("slice", span.start, span.end - span.start)
        super().__init__(span.piece, pick, budget, collection == "device_log")
        self._source = source
        self._collection = collection
        self._span = span

    def _read(self, name: str) -> list[Any]:
        if not name.startswith(SQL_VERDICT):
            return super()._read(name)
        condition, (piece, start, end) = name.removeprefix(SQL_VERDICT), self._span
        judge = partial(sql_verdicts, self._collection, condition, payload=self._source.payload, source=self._source)
        key = f"{self._collection} {condition}"
        if key not in piece.verdicts and NARROWER.is_steady(key) and not needs_session(self._collection, condition):
            try:
                piece.verdicts[key] = judge(piece.column)
            except UsageError:
                # One session's rows must not fail another's query.
                piece.verdicts[key] = None
        if verdicts := piece.verdicts.get(key):
            return verdicts[start:end]  # type: ignore[no-any-return]
        return judge(lambda column: self.pick(piece.column(column)))


class ShardSource:
    final = True

    def __init__(self, scan: Scan, shard: Shard, row: SessionRow, summary: Summary) -> None:
        self.id: str = row["session_id"]
        self.redacted: bool = row["redacted"]
        self.summary = summary
        self.captured_streams: Sequence[str] = row["captured_streams"]
        # The stored tables that have been asked for.
        self.tables_read: set[str] = set()
        # The same, for whoever last emptied it.
        self.touched: set[str] = set()
        self._row = row
        self._gaps = _gaps_of(row)
        self.capture_advice: str | None = row["capture_advice"]
        self._scan = scan
        self._shard = shard
        self._windows: dict[tuple[str, Piece, int], _Window] = {}
        # Set by a profile, to hear of each query and how it was narrowed.
        self.observer: Any = None

    @property
    def gaps(self) -> Sequence[Gap]:
        for capture in CAPTURES:
            self.gaps_in(capture)
        return self._gaps

    def gaps_in(self, collection: str) -> Sequence[Gap]:
        self.touched.add(table := _STORED_IN[collection])
        if table not in self.tables_read:
            if (row := self._shard.after_reading(self._row, table)) is not self._row:
                self._row, self._gaps = row, _gaps_of(row)
            self.tables_read.add(table)
        return self._gaps

    @property
    def captured(self) -> Collection[str]:
        return captured_in(self._row)

    @property
    def directory(self) -> str | None:
        return self._shard.directory(self.id)

    def payload(self, part: str, ref: Any) -> str:
        return self._shard.payload(part, ref)  # type: ignore[no-any-return]

    def file_names(self) -> Sequence[str]:
        return self._shard.file_names(self.id)

    def read_file(self, name: str) -> bytes | None:
        return self._shard.read_file(self.id, name)

    def release(self) -> None:
        for window in self._windows.values():
            self._scan.values.release(window)
        self._windows.clear()

    def every_row(self, collection: str, backwards: bool = False) -> Iterable[tuple[Rows, Sequence[int]]]:
        return self.candidates(query_for(collection, {}), backwards)

    def candidates(self, query: Query, backwards: bool = False) -> Iterator[tuple[Rows, Sequence[int]]]:
        plan = plan_of(query)
        narrowing = NARROWER.narrowing(plan)
        if self.observer:
            self.observer(query, plan)
        if plan.table not in self.touched:
            self.gaps_in(plan.table)
        spans = self._scan.spans(plan.table).get((self._shard, self.id), ())
        for span in reversed(spans) if backwards else spans:
            used = plan.whole if span.end - span.start > _WINDOW_ROWS else narrowing
            selection = self._scan.selection(span.piece, plan.table, used.condition) if used.condition else None
            if selection and selection.rows is not None and not selection.rows.thrashes and not plan.has_sql:
                passed = selection.positions
                if among := range(bisect_left(passed, span.start), bisect_left(passed, span.end)):
                    yield selection.rows, self._searched(selection.rows, among, used) if used.searches else among
            else:
                yield from self._in_windows(query.collection, span, selection, used, backwards)

    def _in_windows(
        self, collection: str, span: _Span, selection: _Selection | None, narrowing: Narrowing, backwards: bool
    ) -> Iterator[tuple[Rows, Sequence[int]]]:
        starts = range(span.start, span.end, _WINDOW_ROWS)
        for start in reversed(starts) if backwards else starts:
            end = min(start + _WINDOW_ROWS, span.end)
            if (window := self._windows.get(key := (collection, span.piece, start))) is None:
                window = self._windows[key] = _Window(
                    self, collection, _Span(span.piece, start, end), self._scan.values
                )
            every = range(end - start)
            positions = self._searched(window, every, narrowing) if narrowing.searches else every
            if selection:
                passed = selection.positions[bisect_left(selection.positions, start) :]
                passed = passed[: bisect_left(passed, end)]
                if len(passed) < len(every) and positions is every:
                    positions = [at - start for at in passed]
                elif len(passed) < len(every):
                    positions = [at for at in positions if _is_among(passed, at + start)]
            if positions:
                yield window, positions

    def _searched(self, rows: PickedRows, among: range, narrowing: Narrowing) -> Sequence[int]:
        """Narrows by a value that differs from session to session, such as the id in a join."""
        atom = max(narrowing.searches, key=lambda atom: len(atom.needle or ""))
        found = rows.containing(atom.columns[0], atom.needle or "", among)
        if not self.redacted:
            return found
        key = f"markers {atom.columns[0]} {among.start}"
        if (markers := rows.get(key)) is None:
            markers = rows[key] = rows.containing(atom.columns[0], QUOTED_MARKER, among)
        return sorted({*found, *markers}) if markers else found


def _gaps_of(row: SessionRow) -> Sequence[Gap]:
    return () if row["gaps"] == "[]" else decode_gaps(row["gaps"])


def _is_among(ordered: Sequence[int], value: int) -> bool:
    at = bisect_left(ordered, value)
    return at < len(ordered) and ordered[at] == value

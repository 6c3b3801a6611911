"""Remembers which rows match a query, so that a poll tests only those that are new or changed."""

from collections.abc import Collection
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from trailsift.snapshot.errors import FinishedSessionRequiredError
from trailsift.snapshot.formats.growing.tables import GrowingTable
from trailsift.surveys.query.matching import has_function, text_test
from trailsift.surveys.query.queries import COLLECTIONS, Query, frozen, query_for
from trailsift.surveys.records.source import RecordSource, Rows

_STEPS_HELD = 4096


class _Step:
    """The rows that pass the first so many fields of a query. Queries that start alike share their steps."""

    def __init__(self) -> None:
        self.matches: set[int] = set()
        # Matches that raise before they get this far. The matcher has to meet them, whatever later fields say.
        self.refusing: set[int] = set()
        self.in_order: list[int] | None = None
        # How many of the table's changes it has taken in.
        self.seen = 0
        self.next: dict[Any, _Step] = {}


class Found(NamedTuple):
    positions: list[int]
    # A row that was left out only because it has no time to compare with the cutoff.
    untimed: int | None


class LiveNarrowing:
    """One collection within one window. It never calls an author's function: the matcher does, on what is left."""

    def __init__(
        self, collection: str, table: GrowingTable, rows: Rows, source: RecordSource, cutoff: float | None
    ) -> None:
        self._collection = collection
        self._table = table
        self._rows = rows
        self._record = partial(COLLECTIONS[collection].record, source, rows)
        self._cutoff = cutoff
        self._untimed: set[int] = set()
        self._window = _Step()
        self._steps = 0

    def find(self, query: Query) -> Found:
        if self._steps > _STEPS_HELD:
            self._window.next, self._steps = {}, 0
        step = self._window
        if changed := self._take_changes(step):
            step.matches.update(self._in_window(changed))
        for name, expected in query.fields:
            if not has_function(expected):
                step = self._advance(step, name, expected)
        untimed = step.matches & self._untimed
        if step.in_order is None:
            step.in_order = sorted(
                step.matches - untimed if untimed else step.matches, key=self._table.order.__getitem__
            )
        return Found(step.in_order, min(untimed, default=None))

    def _take_changes(self, step: _Step) -> set[int]:
        """The rows that changed since the step last looked, which it now forgets."""
        changed = set(self._table.changes[step.seen :])
        step.seen = len(self._table.changes)
        if not step.matches.isdisjoint(changed):
            step.matches -= changed
            step.refusing -= changed
            step.in_order = None
        return changed

    def _in_window(self, changed: set[int]) -> list[int]:
        table, positions = self._table, list(changed - self._table.replaced)
        self._window.in_order = None
        if self._collection == "analytics":
            positions = list(compress(positions, table.cells("name", positions)))
        if (cutoff := self._cutoff) is None:
            return positions
        timed = list(
            zip(positions, table.cells("time_ms", positions), table.cells("clock_shift_ms", positions), strict=True)
        )
        self._untimed -= changed
        self._untimed.update(at for at, time, _ in timed if time is None)
        return [at for at, time, shift in timed if time is None or time + (shift or 0) >= cutoff]

    def _advance(self, before: _Step, name: str, expected: Any) -> _Step:
        if (step := before.next.get(key := (name, frozen(expected)))) is None:
            step = before.next[key] = _Step()
            self._steps += 1
            step.seen, untested = len(self._table.changes), before.matches
        else:
            untested = self._take_changes(step) & before.matches
        if untested:
            refusing = untested & before.refusing
            passing = self._passing(name, expected, untested - refusing if refusing else untested, refusing)
            if passing or refusing:
                step.matches.update(passing, refusing)
                step.refusing |= refusing
                step.in_order = None
        return step

    def _passing(self, name: str, expected: Any, positions: Collection[int], refusing: set[int]) -> list[int]:
        if COLLECTIONS[self._collection].fields[name].rule == "text":
            # These are plain columns with few distinct values, so no record need be built.
            cells = self._table.cells(name, positions)
            wanted = {expected} if isinstance(expected, str) else set(filter(text_test(expected), set(cells)))
            return list(compress(positions, map(wanted.__contains__, cells)))
        (test,), passing = query_for(self._collection, {name: expected}).tests, []
        for at in positions:
            try:
                if test(self._record(at)):
                    passing.append(at)
            except FinishedSessionRequiredError:
                refusing.add(at)
        return passing

"""Decides which of a query's tests are worth a pass over a whole piece, and makes those passes."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.engine.scan.atoms import Atom, atoms_of, condition_of, is_set
from trailsift.engine.scan.pieces import FOLDED, Piece
from trailsift.engine.scan.selectors import Selecting
from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.schema import TABLES
from trailsift.snapshot.sqltext import words_in
from trailsift.surveys.query.queries import Query

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

# A test is steady once this share of sessions has asked for it. One that differs in every session never gets there.
_STEADY_SHARE = 1 / 8
_TESTS_COUNTED = 50_000
# DuckDB returns a column of this many rows for each condition that it is given at once.
_CONDITIONS_PER_PASS = 64


class Narrowing(NamedTuple):
    condition: str | None
    # Atoms left out of the condition, which can still be looked for as text in one session's rows.
    searches: tuple[Atom, ...] = ()


class Plan:
    def __init__(self, query: Query) -> None:
        table = TABLES[query.collection]
        self.table = table.stored_in
        self.atoms = atoms_of(query)
        # Analytics are the events that have a name. Unlike the query's own tests, no matcher repeats this one.
        self.view_atoms = [Atom(("name",), is_set("name"))] if table.condition else []
        self.tests = [atom.test for atom in self.atoms if atom.test]
        self.has_sql = any(name == "sql" for name, _ in query.fields)
        self.is_steady = False

    @cached_property
    def whole(self) -> Narrowing:
        return self.without(frozenset())

    def without(self, tests: frozenset[str | None]) -> Narrowing:
        condition = condition_of(self.view_atoms + self.atoms, tests)
        searches, unsure = [], set[tuple[str, ...]]()
        for atom in self.atoms:
            if atom.unknown:
                unsure.add(atom.columns)
            # A search keeps the rows with a marker in its own column, but knows nothing of other columns.
            if atom.needle and atom.test in tests and unsure <= {atom.columns}:
                searches.append(atom)
        return Narrowing(condition, tuple(searches))


def plan_of(query: Query) -> Plan:
    if (plan := query.plans.get(Plan)) is None:
        plan = query.plans[Plan] = Plan(query)
    return plan


class Narrower(threading.local):
    """What a worker has learnt about the queries it is asked. It changes how long they take, never their answers."""

    def __init__(self) -> None:
        self.session_count = 0
        # For each test: the first and the last session that asked for it, and how many did.
        self._asked: dict[str, list[int]] = {}
        # For each table, the conditions that its latest piece was asked for. The next will be asked for them too.
        self._recent: dict[str, set[str]] = {}
        self._connection: DuckDBPyConnection | None = None

    def is_steady(self, test: str) -> bool:
        now = self.session_count
        if (asked := self._asked.get(test)) is None:
            if len(self._asked) >= _TESTS_COUNTED:
                self._asked.clear()
            asked = self._asked[test] = [now, now, 1]
        elif asked[1] != now:
            asked[1:] = now, asked[2] + 1
        # Two sessions in a row prove little once many have passed.
        return asked[2] >= (2 if asked[0] <= 2 else 4) and asked[2] >= (now - asked[0]) * _STEADY_SHARE

    def narrowing(self, plan: Plan) -> Narrowing:
        """The query's condition, less the tests that are not steady in combination with those before them."""
        if plan.is_steady or not plan.tests or self.is_steady(" AND ".join(plan.tests)):
            plan.is_steady = True
            return plan.whole
        kept, left_out = plan.table, set()
        for test in plan.tests:
            if self.is_steady(f"{kept} {test}"):
                kept = f"{kept} {test}"
            else:
                left_out.add(test)
        return plan.without(frozenset(left_out))

    def passing_rows(self, piece: Piece, table: str, condition: str) -> Array:
        """The positions of the piece's rows that meet the condition, as an Arrow array."""
        if isinstance(condition, Selecting):
            return condition.select(piece.column, None)
        if condition not in piece.selections:
            wanted = set[str]() if piece.selections else self._recent.pop(table, set())
            self._select(piece, table, sorted(wanted | {condition}))
        self._recent.setdefault(table, set()).add(condition)
        return piece.selections[condition]

    def _select(self, piece: Piece, table: str, conditions: list[str]) -> None:
        stored = [prefix + column.name for column in TABLES[table].stored for prefix in ("", FOLDED)]
        for start in range(0, len(conditions), _CONDITIONS_PER_PASS):
            some = conditions[start : start + _CONDITIONS_PER_PASS]
            rows = pa.table(
                {name: piece.column(name) for name in words_in(" ".join(some)).intersection(stored) or ["line"]}
            )
            # Only inside a CASE does DuckDB skip a test on rows that have failed an earlier one.
            outputs = ", ".join(
                f"CASE WHEN {condition} THEN true END AS test_{at}" for at, condition in enumerate(some)
            )
            passed = self.relation(rows).project(outputs).to_arrow_table()
            for condition, column in zip(some, passed.columns, strict=True):
                piece.selections[condition] = pc.indices_nonzero(column)

    def relation(self, rows: ArrowTable) -> "DuckDBPyRelation":
        """An Arrow table as a DuckDB relation."""
        from trailsift.engine.sql.duck import ArrowStream, connect

        self._connection = self._connection or connect(threads=1)
        return self._connection.from_arrow(ArrowStream(rows))


NARROWER = Narrower()

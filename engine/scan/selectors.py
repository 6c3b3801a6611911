"""Tests that Arrow can make by itself. Each is still SQL, so that DuckDB can judge a condition that has others.

Arrow tests a column's distinct strings where DuckDB would test its rows, and one search of a column's bytes stands in
for a search of each row. A run that needs nothing else also saves loading DuckDB.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from trailsift.snapshot.arrow_types import Array

# Given a piece's columns and some positions, or None for all: those that pass. Both are ascending Arrow arrays.
Selector = Callable[[Callable[[str], Array], Array | None], Array]
# Searched at once, while it is in the cache.
_CHUNK_BYTES = 256 << 10
# If more rows than this share hold the text, testing each row is quicker than stepping from one to the next.
_HITS_SHARE = 1 / 16
_COMPARISONS = {"=": "equal", "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal"}


class Selecting(str):
    """SQL, and a selector that passes at least the same rows."""

    select: Selector


def _selecting(sql: str, select: Selector) -> Selecting:
    test = Selecting(sql)
    test.select = select
    return test


def on_column(sql: str, column: str, function: str) -> Selecting:
    """A test by the Arrow function of that name."""
    return _selecting(sql, partial(_where, column, getattr(pc, function)))


def compared(sql: str, column: str, operator: str, value: str | int) -> str:
    if not isinstance(value, str | bool) and abs(value) >= 2**63:
        return sql
    # Naming the type spares Arrow a slow guess.
    kind = pa.string() if isinstance(value, str) else pa.bool_() if isinstance(value, bool) else pa.int64()
    return _selecting(sql, partial(_where, column, partial(_compare, _COMPARISONS[operator], value, kind)))


def _compare(function: str, value: str | int, kind: Any, values: Any) -> Any:
    return pc.call_function(function, [values, pa.scalar(value, kind)])


def among(sql: str, column: str, options: Sequence[str]) -> Selecting:
    return _selecting(sql, partial(_where, column, lambda values: pc.is_in(values, pa.array(options, pa.string()))))


def holding(sql: str, column: str, needle: str) -> Selecting:
    return _selecting(sql, partial(_where, column, partial(_contains, needle)))


def joined(sql: str, tests: Sequence[str], *, every: bool) -> str:
    """The test that all of these hold, or any."""
    selectors = [test.select for test in tests if isinstance(test, Selecting)]
    if not selectors or len(selectors) < len(tests):
        return sql
    return _selecting(sql, partial(_all_of if every else _any_of, selectors))


def _all_of(selectors: Sequence[Selector], columns: Callable[[str], Array], rows: Array | None) -> Array:
    for select in selectors:
        if not len(rows := select(columns, rows)):
            break
    assert rows is not None
    return rows


def _any_of(selectors: Sequence[Selector], columns: Callable[[str], Array], rows: Array | None) -> Array:
    found = [select(columns, rows) for select in selectors]
    some = [each for each in found if len(each)] or found[:1]
    return some[0] if len(some) == 1 else pa.concat_arrays(some).unique().sort()


def _where(column: str, test: Callable[[Any], Any], columns: Callable[[str], Array], rows: Array | None) -> Array:
    values = columns(column)
    values = values if rows is None else values.take(rows)
    if not isinstance(values, pa.DictionaryArray):
        passed = test(values)
    elif len(values) < len(values.dictionary) or not len(values.dictionary):
        passed = test(values.dictionary_decode())
    elif (distinct := test(values.dictionary)).true_count == 1:
        passed = pc.equal(values.indices, pc.indices_nonzero(distinct)[0].cast(values.indices.type))
    else:
        passed = distinct.take(values.indices)
    return pc.indices_nonzero(passed) if rows is None else rows.filter(passed)


def _contains(needle: str, texts: Any) -> Any:
    """Also true of a row in which the needle only starts, and runs on into the next."""
    _, offsets, data = texts.buffers()
    if data is None or not len(texts) or not needle:
        return pc.match_substring(texts, needle)
    starts = memoryview(offsets).cast("B")[4 * texts.offset : 4 * (texts.offset + len(texts) + 1)].cast("i")
    text, wanted, flags = memoryview(data), needle.encode(), bytearray(len(texts))
    spare = int(len(texts) * _HITS_SHARE)
    for first in range(starts[0], starts[-1], _CHUNK_BYTES):
        chunk, at = bytes(text[first : min(first + _CHUNK_BYTES + len(wanted) - 1, starts[-1])]), 0
        while (at := chunk.find(wanted, at)) >= 0:
            if (spare := spare - 1) < 0:
                return pc.match_substring(texts, needle)
            row = bisect_right(starts, first + at) - 1
            flags[row], at = 1, starts[row + 1] - first
    return pa.Array.from_buffers(pa.uint8(), len(texts), [None, pa.py_buffer(flags)]).cast(pa.bool_())

"""A query's rows as CSV, JSON, Parquet or text."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Literal

from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from trailsift.snapshot.sqltext import identifier, literal

FileFormat = Literal["csv", "json", "parquet"]
_COPY_OPTIONS = {
    "csv": "FORMAT csv, HEADER",
    "json": "FORMAT json, ARRAY",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
}
# What a spreadsheet would run as a formula, unless it is only a number.
_FORMULA = r"^(?:[\t\r]|\s*[=+\-@])"
_NUMBER = r"[+-]?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"
_UP_TO_NAN = r"""((?:"(?:[^"\\]|\\.)*"|[^"NI-]|-\d)*)(?:NaN|-?Infinity)"""
_NUMERIC_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
_PARALLEL_ROWS = 50_000
_CHUNK_BYTES = 1 << 20


def is_numeric(column_type: DuckDBPyType) -> bool:
    return _NUMERIC_TYPE.fullmatch(column_type.id) is not None


def unique_names(names: Sequence[str]) -> list[str]:
    """The names, with `_1`, `_2`, ... after each that repeats an earlier one."""
    unique: dict[str, str] = {}
    for name in names:
        candidate, repeat = name, 0
        while candidate.lower() in unique:
            candidate = f"{name}_{(repeat := repeat + 1)}"
        unique[candidate.lower()] = candidate
    return list(unique.values())


def write_rows(result: DuckDBPyRelation, format: FileFormat, path: str, limit: int | None = None) -> int:
    """Returns how many rows it wrote."""
    names = unique_names([_inert(name) for name in result.columns] if format == "csv" else result.columns)
    cells = [_cell(f"#{position}", column_type, format) for position, column_type in enumerate(result.types, 1)]
    columns = ", ".join(f"{cell} AS {identifier(name or '_')}" for cell, name in zip(cells, names, strict=True))
    rows = f"SELECT {columns} FROM _result" + ("" if limit is None else f" LIMIT {limit}")
    written = result.query("_result", f"COPY ({rows}) TO {literal(path)} ({_COPY_OPTIONS[format]})")
    assert written is not None
    return int(written.fetchall()[0][0])


def export(connection: DuckDBPyConnection, result: DuckDBPyRelation, format: FileFormat) -> Iterator[bytes]:
    """The file's content. The query ends before the first byte is given, so a refusal leaves no partial output."""
    with TemporaryDirectory(prefix="trailsift-") as scratch:
        path = os.path.join(scratch, "rows")
        # Several threads keep rows in order by holding them all in memory, so a large result is written again by one.
        if write_rows(result, format, path, _PARALLEL_ROWS) == _PARALLEL_ROWS:
            connection.execute("SET threads = 1")
            try:
                write_rows(result, format, path)
            finally:
                connection.execute("RESET threads")
        with open(path, "rb") as file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")


def _inert(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def _cell(column: str, column_type: DuckDBPyType, format: FileFormat) -> str:
    # JSON has no NaN or infinity, but DuckDB would write them.
    if format == "json" and column_type.id in ("float", "double"):
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    if format == "json" and re.search("FLOAT|DOUBLE", str(column_type)):
        # With one more at the end, each match starts where the last one ended, and so never inside a string.
        return f"regexp_replace(to_json({column}) || 'NaN', {literal(_UP_TO_NAN)}, '\\1null', 'g')[:-5]::JSON"
    if format == "csv" and column_type.id in ("varchar", "enum", "blob", "union", "variant"):
        text = f"{column}::VARCHAR"
        runs = f"regexp_matches({text}, {literal(_FORMULA)}) AND NOT regexp_full_match({text}, {literal(_NUMBER)})"
        return f"CASE WHEN {runs} THEN '''' || {text} ELSE {text} END"
    if format == "parquet" and column_type.id == "hugeint":
        # The type of any sum of integers. DuckDB would write it as a DOUBLE, and lose digits.
        return f"{column}::DECIMAL(38, 0)"
    return column


def first_rows(
    result: DuckDBPyRelation, limit: int, cell_length: int | None = None
) -> tuple[list[tuple[str | None, ...]], bool]:
    """At most `limit` rows with every value as text, and whether there are more."""
    cells = [f"#{position}::VARCHAR" for position in range(1, len(result.columns) + 1)]
    if cell_length:
        cells = [f"left({cell}, {cell_length}) || if(length({cell}) > {cell_length}, '…', '')" for cell in cells]
    as_text = ", ".join(f"{cell} AS c{position}" for position, cell in enumerate(cells))
    rows = result.project(as_text).limit(limit + 1).fetchall()
    return rows[:limit], len(rows) > limit

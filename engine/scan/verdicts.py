"""A query's `sql=` condition, which DuckDB alone judges, on the same columns that `trailsift sql` shows."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from trailsift.engine.scan.narrowing import NARROWER
from trailsift.snapshot.arrow_types import Array, ArrowTable
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.schema import DROPPED, HEAVY_LOG_KEYS, SHARD_TABLES, TABLES, Column
from trailsift.snapshot.sqltext import identifier, words_in
from trailsift.snapshot.tables import parquet
from trailsift.surveys.records.kinds import zone_shift
from trailsift.surveys.records.source import RecordSource

# A row's verdict: whether the condition holds, or `<column>:<part>` if it would have to read a dropped cell.
Verdict = bool | str


def heavy_columns(collection: str, condition: str) -> list[Column]:
    words = words_in(condition)
    whole_log = collection == "trailblaze_logs" and "log" in words
    return [column for column in TABLES[collection].columns if column.part and (whole_log or column.name in words)]


def sql_verdicts(
    collection: str,
    condition: str,
    column: Callable[[str], Array],
    payload: Callable[[str, Any], str],
    final: bool = True,
    source: RecordSource | None = None,
) -> list[Verdict]:
    """The verdict on each row. `column` gives a stored column as an Arrow array, and `payload` a heavy value."""
    words, heavy = words_in(condition), heavy_columns(collection, condition)
    outputs = ["row_position"]
    for each in TABLES[collection].columns:
        if each.part and f"{each.name}_dropped" in words:
            outputs.append(f"coalesce({each.ref_name} = {DROPPED}, false) AS {each.name}_dropped")
        if each.shown and each.name in words:
            # Until the session has finished, a request with no response is in flight and has not failed.
            value = "aborted" if each.name == "failed" and not final else _value_sql(each)
            outputs.append(f"({value})::{each.type} AS {identifier(each.name)}")
    view = f"SELECT {', '.join(outputs)} FROM piece WHERE {TABLES[collection].condition or 'true'}"
    needed = words_in(view)
    stored = SHARD_TABLES[TABLES[collection].stored_in].stored
    arrays = {each.name: column(each.name) for each in stored if each.name in needed or each.name == "file"}
    if "zone_shift_ms" in needed:
        arrays |= _log_clocks(source, arrays["file"])
    if "step_number" in needed:
        arrays["step_number"] = column("step_number")
    verdicts: list[Verdict] = [False] * len(arrays["file"])
    refusals: dict[int, str] = {}
    for each in heavy:
        refs = column(each.ref_name).to_pylist()
        kept = [None if ref is None or ref == DROPPED else payload(str(each.part), ref) for ref in refs]
        arrays[f"kept_{each.name}"] = pa.array(kept, pa.string())
        refusals |= {at: f"{each.name}:{each.part}" for at, ref in enumerate(refs) if ref == DROPPED}
    arrays["row_position"] = pa.arange(0, len(verdicts))  # type: ignore[attr-defined]
    rows = pa.table(arrays)
    for at in _passing(collection, view, condition, rows):
        verdicts[at] = True
    # A condition that tests `x_dropped` and is false, not just unknown, has got past the dropped cell.
    tests_flags = refusals and all(f"{each.name}_dropped" in words for each in heavy)
    excused = set(_passing(collection, view, f"NOT ({condition}\n)", rows)) if tests_flags else ()
    for at, refusal in refusals.items():
        verdicts[at] = False if at in excused else refusal
    return verdicts


def needs_session(collection: str, condition: str) -> bool:
    """Whether the condition can be judged only on one session's rows at a time."""
    dates_lines = collection == "device_log" and "time_ms" in words_in(condition)
    return dates_lines or bool(heavy_columns(collection, condition))


def _log_clocks(source: RecordSource | None, files: Array) -> dict[str, Array]:
    shifts = [zone_shift(source, str(file)) for file in files.to_pylist()] if source else []
    starts = [source.summary.started_at_ms] * len(shifts) if source else []
    return {"run_start_ms": pa.array(starts, pa.int64()), "zone_shift_ms": pa.array(shifts, pa.int64())}


def check_condition(collection: str, condition: str) -> None:
    """Raises UsageError if DuckDB cannot make sense of it."""
    no_rows = parquet.plain_schema(SHARD_TABLES[TABLES[collection].stored_in]).empty_table()
    no_rows = no_rows.append_column("step_number", pa.array([], pa.int64()))
    sql_verdicts(collection, condition, lambda name: parquet.one_array(no_rows[name]), lambda part, ref: "")


def _value_sql(column: Column) -> str:
    if column.name == "log":
        heavy = (f"""',"{key}":' || kept_{name}""" for key, (name, _) in HEAVY_LOG_KEYS.items())
        return f"concat(fields[:-2], {', '.join(heavy)}, '}}')"
    if column.part:
        return f"coalesce(kept_{column.name}, {column.sql or 'NULL'})"
    return column.sql or identifier(column.name)


def _passing(collection: str, view: str, condition: str, rows: ArrowTable) -> list[int]:
    import duckdb

    try:
        sql = f"SELECT row_position FROM ({view}) AS {collection} WHERE ({condition}\n)"
        passed = NARROWER.relation(rows).query("piece", sql)
        assert passed is not None
        return parquet.values_of(passed.to_arrow_table().column(0))
    except duckdb.Error as error:
        shown = ", ".join(each.name for each in TABLES[collection].columns if each.shown)
        advice = f" Its columns are {shown}." if isinstance(error, duckdb.BinderException) else ""
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(f"The {collection} condition {condition!r} failed: {reason}.{advice}") from None

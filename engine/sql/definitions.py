"""The SELECT behind any view: a stored table's, or one that the history model computes from those."""

from collections.abc import Collection
from dataclasses import replace

from trailsift.engine.history import tables as history
from trailsift.engine.history.failures import Records, cause_of_failure, failures_sql, outages_sql, suspects_sql
from trailsift.engine.history.runs import CELL, runs_sql, skips_sql
from trailsift.engine.history.verdicts import Sources, attempts_sql, retries_sql, verdicts_sql
from trailsift.engine.sql.causes import cause_sql
from trailsift.engine.sql.contents import Contents
from trailsift.engine.sql.masking import mask_sql, outline_sql
from trailsift.engine.sql.tables import COMPUTED, SESSIONS
from trailsift.engine.sql.views import UNEXPECTED, select_sql, stored_rows
from trailsift.snapshot import schema
from trailsift.snapshot.schema import Table
from trailsift.snapshot.sqltext import identifier


def view_sql(
    table: Table, contents: Contents, read: Collection[str], left_out: Collection[str] = (), *, guard: bool = True
) -> str:
    """As `select_sql`. `read` also names the costly columns that the query may read. The others are not worked out."""
    if table is SESSIONS:
        rows = stored_rows(schema.SESSIONS, contents, with_names=bool({"test", "test_file"} & {*read}))
        if "attempt" in read:
            rows = f"SELECT * FROM ({rows}) LEFT JOIN ({retries_sql(_sources(contents))}) USING (session_id)"
        return select_sql(table, contents, read, left_out, rows=rows)
    if table not in COMPUTED:
        return select_sql(table, contents, read, left_out, guard=guard)
    return typed_sql(table, _computed(table, contents, read))


def typed_sql(table: Table, rows: str) -> str:
    columns = (f"{identifier(each.name)}::{each.type} AS {identifier(each.name)}" for each in table.columns)
    return f"SELECT {', '.join(columns)} FROM ({rows})"


def worked_out_sql(table: Table, contents: Contents, held: str | None = None) -> str:
    """`_runs` with all that the model reads, `_attempts`, or `failures` without its cause.

    Args:
        held: A SELECT that gives the first of these more cheaply.
    """
    runs = held or _runs(contents)
    if table is history.ATTEMPTS:
        sources = _sources(contents)
        return attempts_sql(sources._replace(runs=runs) if sources.wanted is None else sources)
    return runs if table is history.RUNS else failures_sql(runs, _records(contents))


def with_cause_sql(failures: str, read: Collection[str]) -> str:
    return f"SELECT *, {cause_of_failure(cause_sql) if 'cause' in read else UNEXPECTED} AS cause FROM ({failures})"


def possible_outages_sql(contents: Contents) -> str:
    """The `build` and `branch` of at least every outage. It costs a fraction of what `outages` does."""
    return suspects_sql(_runs(contents.whole_builds()))


def _computed(table: Table, contents: Contents, read: Collection[str]) -> str:
    if table in history.INTERNAL:
        return worked_out_sql(table, contents)
    if table is history.FAILURES:
        return with_cause_sql(worked_out_sql(table, contents), read)
    if table is history.OUTAGES:
        whole = contents.whole_builds()
        return outages_sql(_runs(whole), _runs(contents), _records(whole))
    verdicts = verdicts_sql(_sources(contents))
    if history.FAILURE_GROUP.name not in read:
        return f"SELECT *, {UNEXPECTED} AS failure_group FROM ({verdicts})"
    whole = contents.whole_builds() if contents.splits_pairs else contents
    deciding = f"FROM ({_runs(whole)}) SEMI JOIN (FROM judged WHERE verdict = 'failed') USING (session_id)"
    groups = f"SELECT session_id, failure_group FROM ({failures_sql(deciding, _records(whole))})"
    return f"WITH judged AS MATERIALIZED ({verdicts}) FROM judged LEFT JOIN ({groups}) USING (session_id)"


def _runs(contents: Contents) -> str:
    return runs_sql(stored_rows(schema.SESSIONS, contents, with_names=True))


def _skips(contents: Contents) -> str:
    return skips_sql(select_sql(schema.SKIPPED, contents, ()))


def _sources(contents: Contents) -> Sources:
    whole, wanted = contents, None
    if contents.splits_pairs:
        whole = contents.whole_builds()
        cells = [_runs(contents), *([_skips(contents)] if _has_skips(contents) else [])]
        wanted = " UNION ALL ".join(f"SELECT {CELL} FROM ({each})" for each in cells)
    skips, logs = _skips(whole) if _has_skips(whole) else None, _if_any(schema.TRAILBLAZE_LOGS, whole)
    return Sources(_runs(whole), skips, logs, wanted, contents.are_few)


def _has_skips(contents: Contents) -> bool:
    return bool(contents.skips) or contents.has_rows(schema.SKIPPED)


def _records(contents: Contents) -> Records:
    signs = None
    if contents.has_rows(schema.EVENTS, schema.DEVICE_LOG):
        signs = stored_rows(schema.EVENTS, replace(contents, conditions=())), _unfiltered(schema.DEVICE_LOG, contents)
    objectives, tools = _if_any(schema.OBJECTIVES, contents), _if_any(schema.TOOLS, contents)
    return Records(objectives, tools, signs, outline_sql, cause_sql, mask_sql)


def _if_any(table: Table, contents: Contents) -> str | None:
    return _unfiltered(table, contents) if contents.has_rows(table) else None


def _unfiltered(table: Table, contents: Contents) -> str:
    """For joining to runs, which have passed the conditions already."""
    return select_sql(table, replace(contents, conditions=()), ())

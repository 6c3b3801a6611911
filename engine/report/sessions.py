"""The inputs of a report: their tables, for what is said of the batch, and where each session can be opened whole."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from trailsift.engine.report.recent import Recent, most_recent
from trailsift.engine.report.session_rows import Home
from trailsift.engine.session_ids import find_session
from trailsift.engine.sql import Database, open_database
from trailsift.engine.sql.opening import filtered
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot import schema
from trailsift.snapshot.ci import Facts, Skip, build_of
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Source, read_source
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.inputs.storage import open_storage
from trailsift.snapshot.packing.packer import pack_batch
from trailsift.snapshot.packing.task import PackOptions
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.problems import Unreadable

_SAME_BUILD_MS = 6 * 3_600_000


class Sessions(NamedTuple):
    database: Database
    # For the sessions of which anything was recorded besides their result.
    homes: dict[str, Home]
    unreadable: list[Unreadable]
    notes: list[str]
    # What to give a run of surveys so that it covers the same sessions.
    paths: list[str]
    filter: SessionFilter | None
    recent: Recent


@contextmanager
def open_sessions(
    inputs: Input | Iterable[Input],
    filter: SessionFilter | None,
    redaction: Redaction | None,
    *,
    ids: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Sessions]:
    """`ids` are session ids or parts of them. Directories are packed into a temporary store."""
    paths = as_paths(inputs)
    with discover(paths) as batch, TemporaryDirectory(prefix="trailsift-") as scratch:
        # A skip's build is known only beside the runs of every build.
        early = filter and replace(filter, where=None, build=())
        options = PackOptions(open_storage(scratch), redaction=redaction, filter=early or None, level=1)
        sources: dict[str, Source] = {}
        loose = msgspec.structs.replace(batch, stores=[])
        if named := _sources_named(ids, batch.sources):
            loose.sources = named
            if batch.facts == Facts() and all(os.path.exists(source.path) for source in named):
                paths = [source.path for source in named]
        packed = pack_batch(loose, options, jobs, progress, on_packed=sources.__setitem__)
        with open_database([scratch, *batch.stores]) as everything:
            database = filtered(_with_placed_skips(everything), filter)
            if ids:
                database = database.only([find_session(each, database.session_ids) for each in ids])
            recent = most_recent(database)
            database = recent.database
            chosen = SessionFilter(build=recent.builds) if recent.builds else None
            if filter or ids:
                chosen = SessionFilter(session_ids=database.session_ids)
            unreadable = [*packed.unreadable, *everything.unreadable]
            yield Sessions(database, _homes(database, sources), unreadable, packed.notes, paths, chosen, recent)


def _homes(database: Database, sources: Mapping[str, Source]) -> dict[str, Home]:
    """Most results of a unit test suite have no record at all, and are never opened."""
    contents = database.contents
    holders = " UNION ALL ".join(
        f"SELECT session_id FROM ({stored_rows(table, contents)})"
        for table in (schema.DEVICE_LOG, schema.PROBLEMS, schema.SESSION_FILES)
    )
    rows = database.plain_rows(
        f"SELECT session_id, shard FROM ({stored_rows(schema.SESSIONS, contents)}) WHERE captured IS NULL "
        f"OR NOT list_has_all(['device_log'], captured) OR session_id IN ({holders})"
    )
    stored: dict[str, Home] = {row["session_id"]: contents.shards[row["shard"]] for row in rows}
    return stored | {each: source for each, source in sources.items() if each in database.session_ids}


def _sources_named(ids: Sequence[str], sources: Sequence[Source]) -> list[Source]:
    """The sources of these sessions if their names give them all away, which spares reading the others."""
    named = {}
    for wanted in ids:
        found = [source for source in sources if source.name.startswith(wanted)]
        records = next(read_source(found[0]), None) if len(found) == 1 else None
        if not (isinstance(records, SessionRecords) and records.id.startswith(wanted)):
            return []
        named[found[0].path] = found[0]
    return list(named.values())


def _with_placed_skips(database: Database) -> Database:
    """A skip's record names no CI job, so one that has only a day for its build takes that of the nearest run."""
    if not database.contents.skips:
        return database
    runs = database.rows("SELECT started_at_ms AS began, build FROM sessions WHERE began IS NOT NULL ORDER BY ALL")
    starts = [run["began"] for run in runs]

    def placed(skip: Skip) -> Skip:
        if (at := skip.recorded_at_ms) is None or build_of(skip.tags, None, None):
            return skip
        after = bisect_left(starts, at)
        near = [run for run in runs[max(0, after - 1) : after + 1] if abs(run["began"] - at) <= _SAME_BUILD_MS]
        nearest = min(near, key=lambda run: abs(run["began"] - at), default=None)
        return msgspec.structs.replace(skip, build=nearest["build"]) if nearest else skip

    return database.showing(replace(database.contents, skips=list(map(placed, database.contents.skips))))

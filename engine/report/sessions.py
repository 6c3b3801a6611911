"""The inputs of a report: their tables, for what is said of the batch, and where each session can be opened whole."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from trailsift.engine.history.builds import needs_placing
from trailsift.engine.inputs.session_ids import find_session
from trailsift.engine.report.recent import Recent, most_recent
from trailsift.engine.report.session_rows import SessionContainer
from trailsift.engine.settings.team import Team
from trailsift.engine.sql import Database, open_database
from trailsift.engine.sql.opening import filtered
from trailsift.engine.sql.views import stored_rows
from trailsift.snapshot import schema
from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Source, read_source
from trailsift.snapshot.formats.records import SessionRecords
from trailsift.snapshot.inputs.locations import open_storage
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.snapshot.packing.packer import pack_batch
from trailsift.snapshot.packing.task import PackOptions
from trailsift.snapshot.parallel.workers import Progress
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.upkeep.redacting import redacted_copies, with_copies


class WholeHistory(NamedTuple):
    """All that was read, whatever the report covers. Failures are judged and explained against this."""

    database: Database
    # The filters that choose tests, devices and tags, and not builds, times, outcomes or single runs.
    filter: SessionFilter
    owners: Sequence[str]
    # False if some inputs were not read, to save time.
    is_whole: bool
    # The sessions that came from their own files.
    unpacked: Collection[str]


class Sessions(NamedTuple):
    database: Database
    # The same before a long history was cut to its most recent builds.
    selected: Database
    # For the sessions of which anything was recorded besides their result.
    containers: dict[str, SessionContainer]
    unreadable: list[Unreadable]
    notes: list[str]
    # What to give a run of surveys so that it covers the same sessions.
    paths: list[str]
    filter: SessionFilter | None
    recent: Recent
    # What redaction found in each session that came from its own files. A survey reads those as they are.
    secrets: Mapping[str, Sequence[str]]
    team: Team
    history: WholeHistory


@contextmanager
def open_sessions(
    inputs: Input | Iterable[Input],
    filter: SessionFilter | None,
    redaction: Redaction | None,
    *,
    ids: Sequence[str] = (),
    owners: Sequence[str] = (),
    settings: Input = ".",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Sessions]:
    """`ids` are session ids or parts of them. Directories are packed into a temporary store."""
    paths, team = as_paths(inputs), Team(settings)
    with discover(paths) as batch, TemporaryDirectory(prefix="trailsift-") as scratch:
        # A verdict rests on its whole build, and a skip is placed among all the builds.
        early = SessionFilter(build=filter.build) if filter and not any(map(needs_placing, batch.skips)) else None
        options = PackOptions(open_storage(scratch), redaction=redaction, filter=early or None, level=1)
        # `explain` quotes the response of a failed request.
        options.keep_failed = frozenset(["bodies"])
        sources: dict[str, Source] = {}
        secrets: dict[str, Sequence[str]] = {}

        def on_packed(session_id: str, source: Source, found: Sequence[str]) -> None:
            sources[session_id], secrets[session_id] = source, found

        loose = msgspec.structs.replace(batch, stores=[])
        if named := _sources_named(ids, batch.sources):
            loose.sources = named
            if batch.facts == Facts() and all(os.path.exists(source.path) for source in named):
                paths = [source.path for source in named]
        packed = pack_batch(loose, options, jobs, progress, on_packed=on_packed)
        copies = redacted_copies(batch.stores if redaction else (), scratch, early, jobs)
        paths = with_copies(paths, copies)
        with open_database([scratch, *with_copies(batch.stores, copies)]) as everything:
            # Verdicts, flaky tests, the gate and `explain` then share one reckoning of attempts and failures.
            whole = everything.fork() if filter or ids else everything.remembering()
            database = team.owned(filtered(whole, filter), owners)
            if ids:
                database = database.only([find_session(each, database.session_ids) for each in ids])
            selected, recent = database, most_recent(database)
            database = recent.database
            is_narrowed = filter or ids or owners or recent.older_runs
            chosen = SessionFilter(session_ids=database.session_ids) if is_narrowed else None
            unreadable = whole.unreadable = [*packed.unreadable, *everything.unreadable]
            broad = replace(filter or SessionFilter(), outcome=(), build=(), after=None, before=None)
            is_whole = len(named) in (0, len(batch.sources)) and not (early and (batch.sources or copies))
            history = WholeHistory(whole, replace(broad, where=None, session_ids=None), owners, is_whole, sources)
            yield Sessions(
                database,
                selected,
                _containers(database, sources),
                unreadable,
                packed.notes,
                paths,
                chosen,
                recent,
                secrets,
                team,
                history,
            )


def _containers(database: Database, sources: Mapping[str, Source]) -> dict[str, SessionContainer]:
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
    stored: dict[str, SessionContainer] = {row["session_id"]: contents.shards[row["shard"]] for row in rows}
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

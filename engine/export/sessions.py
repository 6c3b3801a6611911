"""`export`: chooses the sessions, has a format write them, and says what they lack."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from trailsift.engine.export.destinations import Files, write_folder, write_zip
from trailsift.engine.export.reading import stored_sessions
from trailsift.engine.insights.answer import Answer, Part, opened
from trailsift.engine.insights.timeline import one_session
from trailsift.engine.sql import Database
from trailsift.engine.sql.opening import OpenStore
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.exports import writer
from trailsift.snapshot.formats.snapshots.source import SNAPSHOT_FOLDER_FILE
from trailsift.snapshot.formats.stored import StoredSession
from trailsift.snapshot.inputs.locations import is_url
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.text import plural

ExportFormat = Literal["zip", "snapshots"]


class ExportedSession(Part):
    """`path` is its folder or file within the export. `missing` says in words what its store did not keep."""

    session: str
    path: str
    redacted: bool
    missing: list[str]
    has_gaps: bool


class Export(Answer, kw_only=True):
    """What was written to `out`."""

    out: str
    format: ExportFormat
    sessions: list[ExportedSession]


def export_sessions(
    store: OpenStore | Input,
    sessions: str | Iterable[str],
    out: Input,
    filter: SessionFilter | None = None,
    *,
    format: ExportFormat = "zip",
) -> Export:
    """Writes sessions as they are stored. Packing the result again gives the same tables, and the same refusals.

    Args:
        sessions: Ids, or parts of them that no other id has. With none, every session that passes the filter.
        out: A zip. For snapshots it is a folder, unless its name ends in `.zip`.
    """
    if format not in ("zip", "snapshots"):
        raise unknown_name("format", format, ["zip", "snapshots"])
    if is_url(os.fspath(out)):
        raise UsageError("An export is written to this machine. Name a file, and upload that.")
    store = store if isinstance(store, OpenStore) else OpenStore(store)
    path, result = Path(out), Export(out=os.fspath(out), format=format, sessions=[])
    if not is_url(store.location) and path.resolve().is_relative_to(Path(store.location).resolve()):
        raise UsageError(f"{path} is inside the store. Name a place outside it.")
    with opened(store, filter) as database:
        if wanted := [sessions] if isinstance(sessions, str) else list(sessions):
            database = database.only([one_session(database, each)[0] for each in wanted])
        if not database.session_count:
            raise UsageError("No session is selected, so nothing was written.")
        if format == "zip":
            write_zip(path, _folders(database, result))
        elif path.suffix.lower() == ".zip":
            write_zip(path, _snapshots(database, result, are_named=bool(wanted)))
        else:
            write_folder(path, _snapshots(database, result, are_named=bool(wanted)), SNAPSHOT_FOLDER_FILE)
    if unredacted := sum(not each.redacted for each in result.sessions):
        result.notes.append(f"{plural(unredacted, 'session')} {writer.UNREDACTED}")
    return result


def _listed(session: StoredSession, path: str, missing: list[str]) -> ExportedSession:
    return ExportedSession(session.id, path, session.summary["redacted"], missing, session.summary["gaps"] != "[]")


def _folders(database: Database, result: Export) -> Files:
    folders = writer.folder_names(sorted(database.session_ids))
    for session in stored_sessions(database):
        result.sessions.append(listed := _listed(session, folders[session.id], writer.missing_from(session)))
        yield from ((f"{listed.path}/{name}", data) for name, data in writer.session_files(session, listed.missing))
    yield writer.readme((each.path, each.redacted, each.missing) for each in result.sessions)


def _snapshots(database: Database, result: Export, *, are_named: bool) -> Iterator[tuple[str, bytes]]:
    from trailsift.engine.export.described import describe, summary_document
    from trailsift.snapshot.formats.snapshots.writer import INDEX, has_snapshot, index_of, snapshot_of

    index, others = [], 0
    for session in stored_sessions(database):
        if has_snapshot(session.summary):
            data, summary = snapshot_of(session, summary_document(session), partial(describe, session))
            result.sessions.append(_listed(session, name := f"{len(result.sessions)}.json.gz", []))
            index.append((name, len(data), summary))
            yield name, data
        elif are_named:
            raise UsageError(f"{session.id} is not a Trailblaze run, so it has no snapshot. Leave out --format.")
        else:
            others += 1
    if not index:
        raise UsageError("None of these sessions is a Trailblaze run, so none has a snapshot. Leave out --format.")
    yield INDEX, index_of(index)
    result.notes.append("A snapshot holds no view trees, model messages, response bodies or files, kept or not.")
    if others:
        result.notes.append(f"Left out {plural(others, 'session')} of other runners than Trailblaze.")
    if doubted := [each.session for each in result.sessions if each.has_gaps]:
        result.notes.append(
            f"Records were lost from {plural(len(doubted), 'session')}, such as {doubted[0]}. "
            "Trailblaze's runner cannot tell, so a survey that finds nothing there proves nothing."
        )

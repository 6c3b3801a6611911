"""What `trailsift survey` is pointed at: paths, session ids, or by default the logs directory."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from trailsift.engine.inputs import find_session
from trailsift.engine.surveying.entries import trailblaze_home
from trailsift.engine.surveying.shelves import RESULTS_FILE
from trailsift.snapshot.discovery import LOG_FILE
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.storage import is_store, is_url
from trailsift.snapshot.store import StoreState


def resolve_inputs(
    given: Sequence[str], logs_dir: str | None, filter: SessionFilter
) -> tuple[list[str], SessionFilter]:
    """An argument is a path if it exists, else a session's id or the start of one."""
    logs = logs_dir or str(trailblaze_home() / "logs")
    names = [each for each in given if not (is_url(each) or os.path.exists(each) or os.sep in each or "/" in each)]
    paths = [each for each in given if each not in names]
    if not given and not (is_url(logs) or os.path.exists(logs)):
        raise UsageError(f"There is no logs directory at {logs}. Name a folder of sessions, a zip or a store.")
    if not names:
        return paths or [logs], filter
    # An id beside a store is looked for in that store.
    stores = [each for each in paths or [logs] if is_store(each)]
    if stores and len(stores) == len(paths or [logs]):
        known = [session_id for store in stores for session_id in StoreState(store).sessions]
        return stores, replace(filter, session_ids=[_one(name, known, ", ".join(stores)) for name in names])
    entries = {name.removesuffix(".zip"): name for name in (os.listdir(logs) if os.path.isdir(logs) else ())}
    return [*paths, *(os.path.join(logs, entries[_one(name, list(entries), logs)]) for name in names)], filter


def _one(name: str, known: Sequence[str], where: str) -> str:
    if (found := find_session(name, known)) is None:
        raise UsageError(f"{name} is no file or folder, and starts the id of no session in {where}.")
    return found


def check_out_file(out: Path) -> None:
    """Fails before the run, not after it."""
    target = out.resolve()
    if out.is_dir() or not target.parent.is_dir():
        raise UsageError(f"--out needs a file in a folder that exists, and {out} is not one.")
    if target.name == RESULTS_FILE and any(map(LOG_FILE.fullmatch, os.listdir(target.parent))):
        raise UsageError(f"{out} is where that session keeps its stored results. Give --out another name.")

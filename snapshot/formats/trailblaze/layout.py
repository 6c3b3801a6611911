"""How a session directory is told from any other."""

import re
from collections.abc import Sequence

from trailsift.snapshot import limits
from trailsift.snapshot.inputs.folders import Folder
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS, archive_stem, is_archive

# A device names a log for its session, whose id need not start with hex digits.
_DEVICE_ENDING = r"_\d{13}(?:_\d{10}|(?-i:[A-Z])[a-z]*Log)"
LOG_FILE = re.compile(rf"(?:[0-9a-f]+_[^/]*|[^/]+{_DEVICE_ENDING})\.json", re.IGNORECASE)
_RUNNER_LOG = re.compile(r"(?:[0-9a-f]+_[^/]*|.+_\d{13}[A-Z][A-Za-z]*)Log\.json")
_PULLED_LOG = re.compile(r"(.+)_\d{13}(?:_\d{10})?\.json")
_PULLED_FILE = re.compile(r"(.+)_\d{13}(?:_\d{10})?\.\w+")
_CAPTURE = re.compile(
    r"(session_result|host_ci_context|session_device_clock)\.json|(network(\..+)?|visible-strings)\.ndjson(\.gz)?"
    r"|capture-incomplete(\..+)?\.txt|device(-.+)?\.log(\.gz)?",
    re.IGNORECASE,
)
# Most of a session's names, which need no look to be known for its own.
_OWN_ENDINGS = (".json", ".ndjson", ".png", ".webp", ".jpg", ".log", ".txt", ".yaml", ".webm", ".mp4")
_OWN_FOLDERS = ("events", "bodies")


def is_session(folder: Folder, names: Sequence[str]) -> bool:
    if any(map(_RUNNER_LOG.fullmatch, names)):
        return True
    # A file such as `1046_findings.json` is named like a log, and must not hide the sessions beside it.
    has_logs = any(map(LOG_FILE.fullmatch, names))
    return has_logs and len(pulled_sessions(names)) < 2 and not _holds_sessions(folder, names, limits.FOLDER_DEPTH)


def pulled_sessions(names: Sequence[str]) -> dict[str, list[str]]:
    """A test APK writes the files of all its runs into one folder. These are each run's, by its id."""
    ids = {log[1] for name in names if (log := _PULLED_LOG.fullmatch(name)) and LOG_FILE.fullmatch(name)}
    sessions: dict[str, list[str]] = {}
    for file in map(_PULLED_FILE.fullmatch, names if ids else ()):
        if file and file[1] in ids:
            sessions.setdefault(file[1], []).append(file[0])
    return sessions


def others_inside(folder: Folder, names: Sequence[str]) -> set[str]:
    """The archives in a session, and its folders that hold other sessions."""
    unknown = (name for name in names if not name.endswith(_OWN_ENDINGS) and name not in _OWN_FOLDERS)
    return {name for name in unknown if _holds_sessions(folder, [name], limits.FOLDER_DEPTH)}


def stray_captures(folder: Folder, names: Sequence[str]) -> list[str]:
    """What a run captured, in a folder that is no session. Beside other runners' results, a log may be theirs."""
    stray = list(filter(_CAPTURE.fullmatch, names))
    if "events" in names and any(name.endswith(".ndjson") for name in folder.names_in("events")):
        stray.append("events")
    if not stray or any(name.endswith(".xml") for name in names):
        return []
    # CI may leave its own files above the sessions.
    is_ci_only = all(name.endswith(".json") for name in stray)
    return [] if is_ci_only and _holds_sessions(folder, names, limits.FOLDER_DEPTH) else stray


def _may_hold_sessions(name: str) -> bool:
    """An archive may, but not a single file that was compressed, such as `device.log.1.gz`."""
    return is_archive(name) and not archive_stem(name).rstrip(".0123456789").endswith(_OWN_ENDINGS)


def _holds_sessions(folder: Folder, names: Sequence[str], depth: int) -> bool:
    if any(_RUNNER_LOG.fullmatch(name) or _may_hold_sessions(name) for name in names):
        return True
    unknown = (name for name in names if depth and name not in IGNORED_FOLDERS and not name.endswith(_OWN_ENDINGS))
    for child in map(folder.child, unknown):
        if isinstance(child, Folder) and (
            pulled_sessions(inner := child.names()) or _holds_sessions(child, inner, depth - 1)
        ):
            return True
    return False

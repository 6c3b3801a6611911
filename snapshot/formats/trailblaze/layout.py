"""How a session directory is told from any other."""

import re
from collections.abc import Callable, Sequence

from trailsift.snapshot import limits
from trailsift.snapshot.inputs.folders import Folder
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS, is_archive
from trailsift.snapshot.text import plural

LOG_FILE = re.compile(r"[0-9a-f]+_[^/]*\.json", re.IGNORECASE)
_RUNNER_LOG = re.compile(r"[0-9a-f]+_[^/]*Log\.json")
_LOOSE_DEVICE_LOG = re.compile(r".*_\d{13}(_\d{10})?\.json")


def is_session(folder: Folder, names: Sequence[str], note: Callable[[str], None]) -> bool:
    if any(map(_RUNNER_LOG.fullmatch, names)):
        return True
    logs = [name for name in names if LOG_FILE.fullmatch(name)]
    # Logs pulled from a device lie loose among the sessions until Trailblaze files them.
    if loose := [name for name in logs if _LOOSE_DEVICE_LOG.fullmatch(name)]:
        if not any(LOG_FILE.fullmatch(child) for name in names for child in folder.names_in(name)):
            return True
        note(f"{folder.path} has {plural(len(loose), 'loose log')} outside any session, not read.")
        return False
    # A file such as `1046_findings.json` is named like a log, and must not hide the sessions beside it.
    return bool(logs) and not _holds_sessions(folder, names, limits.FOLDER_DEPTH)


def _holds_sessions(folder: Folder, names: Sequence[str], depth: int) -> bool:
    if any(_RUNNER_LOG.fullmatch(name) or is_archive(name) for name in names):
        return True
    children = (folder.child(name) for name in names if depth and name not in IGNORED_FOLDERS)
    return any(isinstance(each, Folder) and _holds_sessions(each, each.names(), depth - 1) for each in children)

"""An invented CI history to try trailsift on."""

import shutil
from importlib.resources import files
from pathlib import Path

from trailsift.snapshot.errors import UsageError

SESSION_COUNT = 240
_MARKER = ".trailsift-demo"


def prepare(folder: Path) -> None:
    """Writes the runs and `surveys`. An earlier demo there is replaced, all but the surveys, which may be edited."""
    from trailsift.engine.demo.history import write_history, write_pull_request

    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / _MARKER).exists()):
        raise UsageError(f"{folder} exists and is not a demo. Name a new folder with --output-dir.")
    (folder / "surveys").mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    for name in ("sessions", "pull-request", "store", "ci-store", "report"):
        shutil.rmtree(folder / name, ignore_errors=True)
    write_history(folder / "sessions", SESSION_COUNT, screenshots=True)
    write_pull_request(folder / "pull-request", SESSION_COUNT)
    source = files(__name__) / "assets" / "coffee_survey.py"
    if not (copy := folder / "surveys" / source.name).exists():
        copy.write_bytes(source.read_bytes())

"""Writing a report's files, each whole or not at all."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.storage import write_whole


@dataclass(frozen=True)
class Written:
    """What was written.

    Attributes:
        page: The HTML file to open.
        files: Every file, the page first. Linked screenshots are not listed.
        runs: How many runs and skipped tests the page has.
        problems: What failed: inputs that could not be read, surveys that raised, pictures that could not be made.
        notes: What was left out on purpose.
    """

    page: Path
    files: list[Path]
    runs: int
    problems: list[str]
    notes: list[str]


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"The folder {path} cannot be made ({error.strerror}). Name another.") from None


def write_file(path: Path, pieces: Iterable[bytes]) -> Path:
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file to write.")
    make_folder(path.parent)
    write_whole(path, pieces)
    return path

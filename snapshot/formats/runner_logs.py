"""What a runner's own logs say that no other table does. Only Trailblaze keeps any."""

import os

from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.logs import TYPE_ALIASES
from trailsift.snapshot.formats.trailblaze.narration import TOLD_SQL, narrate
from trailsift.snapshot.formats.trailblaze.objectives import flagged_phase, prompt_of

__all__ = ["TOLD_SQL", "TYPE_ALIASES", "flagged_phase", "holds_runner_logs", "narrate", "prompt_of"]


def holds_runner_logs(folder: str | os.PathLike[str]) -> bool:
    return any(map(LOG_FILE.fullmatch, os.listdir(folder)))

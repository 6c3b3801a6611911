"""What a runner's own logs say that no other table does. Only Trailblaze keeps any."""

from trailsift.snapshot.formats.trailblaze.narration import TOLD_SQL, narrate

__all__ = ["TOLD_SQL", "narrate"]

"""What a runner's own logs say that no other table does. Only Trailblaze keeps any."""

from trailsift.snapshot.formats.trailblaze.narration import narrate

__all__ = ["narrate"]

"""Screenshots on their way into a report: made small enough to embed, or put beside it to be linked."""

import re
from contextlib import suppress
from importlib.util import find_spec
from io import BytesIO

from trailsift.snapshot.inputs.files import digest

LARGEST_AS_IT_IS = 100_000
_LONGEST_SIDE = 1600


def has_pillow() -> bool:
    return find_spec("PIL") is not None


def for_embedding(content: bytes) -> bytes:
    """A large picture as WebP, if Pillow is installed and that is smaller. Browsers go by content, not by name."""
    if len(content) <= LARGEST_AS_IT_IS or not has_pillow():
        return content
    from trailsift.engine.report.media.frames import open_image

    with suppress(OSError):
        image, encoded = open_image(content).convert("RGB"), BytesIO()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.save(encoded, "WEBP", quality=75, method=2)
        return min(content, encoded.getvalue(), key=len)
    return content


def folder_name(session_id: str) -> str:
    """The id itself, unless it is no plain name: it comes from the session, and must not lead out of the report."""
    plain = re.sub(r"[^\w-]", "_", session_id, flags=re.ASCII)[:150]
    return plain if plain == session_id else f"{plain}_{digest(session_id)}"

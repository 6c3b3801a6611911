"""Evidence: a record cut down to what a report shows, and redacted whatever it was read from."""

from functools import lru_cache
from typing import Any

import msgspec

from trailsift.snapshot.jsonio import dumps, loads
from trailsift.snapshot.privacy.redaction import STANDARD
from trailsift.snapshot.text import place_of


class Evidence(msgspec.Struct, rename="camel", omit_defaults=True):
    """Where a fact can be checked: a file of the session, and a line if the file has them."""

    kind: str
    summary: str
    file: str
    line: int | None = None
    time_ms: int | None = None
    detail: dict[str, Any] | None = None

    @property
    def location(self) -> str:
        return place_of(self.file, self.line)


_CACHED_LENGTH = 500
_redact_short = lru_cache(maxsize=8192)(STANDARD.text)


def redact(text: str) -> str:
    """The text as a default store would hold it. Use it on captured text that goes into a summary or `data`."""
    return _redact_short(text) if len(text) < _CACHED_LENGTH else STANDARD.text(text)


def redact_json(value: Any) -> Any:
    """A copy of plain JSON data, as a default store would hold it."""
    return loads(STANDARD.json(dumps(value)))


def present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}

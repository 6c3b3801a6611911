"""The redaction rules, as a store records them, and their use on one text."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.ci import Skip
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.jsonio import Json
from trailsift.snapshot.privacy.spans import MARKER, QUOTED_MARKER, replaced

if TYPE_CHECKING:
    from trailsift.snapshot.privacy.finder import Finder
    from trailsift.snapshot.privacy.values import Secrets

__all__ = ["MARKER", "QUOTED_MARKER", "STANDARD", "VERSION", "Redaction"]

# Raise it when the rules come to find more, so that stores can tell which of their sessions to redact again.
VERSION = 2


def _names(given: Iterable[str]) -> list[str]:
    return [name for each in ([given] if isinstance(given, str) else given) for name in each.split(",")]


def _key_list(keys: Iterable[str]) -> tuple[str, ...]:
    if not (names := _names(keys)):
        return ()
    from trailsift.snapshot.privacy.keys import letters_of

    for name in names:
        if not letters_of(name):
            raise UsageError(f"Keys are matched by their letters from a to z, and {name!r} has none.")
    return tuple(sorted(set(map(letters_of, names))))


@lru_cache(maxsize=16)
def _finder(more: tuple[str, ...], allowed: tuple[str, ...], after_version_1: bool) -> "Finder":
    # Compiling the rules takes longer than some commands do.
    from trailsift.snapshot.privacy.finder import Finder

    return Finder(more, allowed, after_version_1=after_version_1)


class Redaction(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """The standard secret keys, plus `redact_keys`, less `allow_keys`. Any version applies today's rules."""

    redact_keys: tuple[str, ...] = ()
    allow_keys: tuple[str, ...] = ()
    # The variables' names only. Nothing that follows from their values is ever stored.
    redact_env: tuple[str, ...] = ()
    version: int = 1

    @classmethod
    def of(cls, redact_keys: Iterable[str], allow_keys: Iterable[str], redact_env: Iterable[str] = ()) -> "Redaction":
        return cls(_key_list(redact_keys), _key_list(allow_keys), tuple(sorted(set(_names(redact_env)))), VERSION)

    @property
    def is_outdated(self) -> bool:
        return self.version < VERSION

    def today(self) -> "Redaction":
        return msgspec.structs.replace(self, version=VERSION) if self.is_outdated else self

    @property
    def finder(self) -> "Finder":
        return _finder(self.redact_keys, self.allow_keys, self.version == 1)

    def hide(self, text: str, rules: str = "text", secrets: "Secrets | None" = None) -> str:
        """`rules` says what the text is known to be, as a column of the schema does."""
        spans = self.finder.find(text, rules)
        return replaced(text, [*spans, *secrets.find(text, rules, spans)] if secrets else spans)

    def text(self, text: str) -> str:
        """Any string. If it is a JSON document, it stays one."""
        return self.hide(text)

    def url(self, url: str) -> str:
        return self.hide(url, "url")

    def json(self, document: str) -> str:
        return self.hide(document, "json")

    def data(self, value: Json, given: Sequence[str] = ()) -> Json:
        """A copy of plain JSON data, without the `given` values either."""
        from trailsift.snapshot.privacy.values import Secrets

        return value and jsonio.loads(self.hide(jsonio.dumps(value), "json", Secrets(given=given)))

    def skip(self, skip: Skip, given: Sequence[str] = ()) -> Skip:
        title, reason, metadata, tags = self.data([skip.title, skip.reason, skip.metadata, skip.tags], given)
        return msgspec.structs.replace(skip, title=title, reason=reason, metadata=metadata, tags=tags)


STANDARD = Redaction(version=VERSION)

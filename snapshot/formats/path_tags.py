"""`--tags-from`: tags taken from the leading folders of a path."""

import re
from collections.abc import Sequence

from trailsift.snapshot.errors import UsageError

_NAME = re.compile(r"\{([^{}/]*)\}")
_EXAMPLE = "Write it like '{branch}/{build}' or '*/run-{build}'."


class PathTags:
    """Each part of the pattern stands for one folder. `{name}` takes a tag, and `*` passes over anything."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._names: list[str] = [name.strip() for name in _NAME.findall(pattern)]
        if not self._names or not all(self._names) or set(_NAME.sub("", pattern)) & set("{}"):
            raise UsageError(f"--tags-from {pattern!r} needs names in braces. {_EXAMPLE}")
        if len(set(self._names)) < len(self._names):
            raise UsageError(f"--tags-from {pattern!r} names a tag twice. {_EXAMPLE}")
        parts = [
            "(.+)".join(re.escape(text).replace(r"\*", ".*") for text in _NAME.split(part)[::2])
            for part in pattern.strip("/").split("/")
        ]
        self._parts = [re.compile(part, re.DOTALL) for part in parts]

    def of(self, folders: Sequence[str]) -> dict[str, str] | None:
        """None if the folders do not fit the pattern."""
        found = [part.fullmatch(folder) for part, folder in zip(self._parts, folders, strict=False)]
        if len(found) < len(self._parts) or not all(found):
            return None
        return dict(zip(self._names, (value for each in found if each for value in each.groups()), strict=True))

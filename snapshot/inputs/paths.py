"""What a user may name as an input."""

import os
from collections.abc import Iterable

Input = str | os.PathLike[str]
IGNORED_FOLDERS = frozenset({"node_modules", ".git", "build", "dist", ".gradle", "__MACOSX"})
_ARCHIVE_ENDINGS = (".zip", ".tar.zst", ".tzst")


def as_paths(inputs: Input | Iterable[Input]) -> list[str]:
    return [os.fspath(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVE_ENDINGS)


def archive_stem(name: str) -> str:
    return next((name[: -len(ending)] for ending in _ARCHIVE_ENDINGS if name.lower().endswith(ending)), name)

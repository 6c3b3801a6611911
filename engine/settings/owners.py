"""Who owns a test: its metadata says, else the team's patterns, else CODEOWNERS by the test's file."""

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from trailsift.engine.settings.file import read_text
from trailsift.engine.settings.model import Settings
from trailsift.engine.sql import Database
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import unknown_name
from trailsift.snapshot.inputs.paths import IGNORED_FOLDERS
from trailsift.snapshot.sqltext import literal

if TYPE_CHECKING:
    from codeowners import CodeOwners

_CODEOWNERS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS")
_SEPARATORS = re.compile(r"\s*,\s*|\s+(?=@)")
_TESTS = """
SELECT test, arg_max(test_file, coalesce(started_at_ms, 0)) AS test_file,
    arg_max(metadata, coalesce(started_at_ms, 0)) AS metadata
FROM sessions WHERE {} AND test IS NOT NULL GROUP BY test
"""


class Owners:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules = settings.decided.owners

    def of_tests(self, database: Database, tests: Collection[str] | None = None) -> dict[str, list[str]]:
        """By test, for those that have any. A test's latest run says what its file and metadata are."""
        if tests is not None and not tests:
            return {}
        key = jsonio.dumps(self._rules.metadata_key)
        condition = "true" if self._rules.patterns or self._codeowners else f"contains(metadata, {literal(key)})"
        rows = (database if tests is None else database.of_tests(tests)).rows(_TESTS.format(condition))
        return {
            row["test"]: found for row in rows if (found := self.of(row["test"], row["test_file"], row["metadata"]))
        }

    def tests_of(self, database: Database, wanted: Iterable[str]) -> list[str]:
        """The tests that any of these own. Letter case and a leading `@` do not matter."""
        owners = self.of_tests(database)
        known = {_folded(owner): owner for each in owners.values() for owner in each}
        names = {_folded(owner): owner for owner in wanted}
        for name in sorted(names.keys() - known.keys()):
            raise unknown_name("owner", names[name], sorted(known.values()))
        return [test for test, each in owners.items() if names.keys() & map(_folded, each)]

    def of(self, test: str | None, file: str | None, metadata: str) -> list[str]:
        """`metadata` is a session's, as JSON."""
        stated = jsonio.text(jsonio.loads(metadata).get(self._rules.metadata_key))
        if stated and (named := [each for each in _SEPARATORS.split(re.sub(r'[\[\]"]', "", stated).strip()) if each]):
            return named
        for pattern, owners in reversed(self._rules.patterns.items()):
            if any(name == pattern or fnmatchcase(name, pattern) for name in (test, file) if name):
                return [owners] if isinstance(owners, str) else owners
        if file and self._codeowners:
            return [name for _, name in self._codeowners.of(self._in_repository(file))]
        return []

    @cached_property
    def _codeowners(self) -> "CodeOwners | None":
        chosen, root = self._rules.codeowners, self._settings.root
        usual = (folder / name for folder in (root, self._repository) for name in _CODEOWNERS if chosen is True)
        file = root / chosen if isinstance(chosen, str) else next((each for each in usual if each.is_file()), None)
        if file is None:
            return None
        from codeowners import CodeOwners

        return CodeOwners(read_text(file))

    @cached_property
    def _repository(self) -> Path:
        root = self._settings.root
        return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)

    @cached_property
    def _tracked(self) -> dict[str, list[str]]:
        """The repository's files, by name."""
        by_name: dict[str, list[str]] = {}
        for folder, children, names in os.walk(self._repository):
            children[:] = sorted(set(children) - IGNORED_FOLDERS - {"build", "dist", "target"})
            for name in names:
                by_name.setdefault(name, []).append(Path(folder, name).relative_to(self._repository).as_posix())
        return by_name

    def _in_repository(self, file: str) -> str:
        """Runners give a path from their test folder, or from the root of another machine. Its ending tells which."""
        path = "/" + file.replace("\\", "/").lstrip("/")
        named = self._tracked.get(path.rpartition("/")[2], [])
        within = [each for each in named if path.endswith(f"/{each}")]
        beneath = [each for each in named if f"/{each}".endswith(path)]
        return max(within, key=len) if within else beneath[0] if len(beneath) == 1 else path[1:]


def _folded(owner: str) -> str:
    return owner.strip().removeprefix("@").lower()

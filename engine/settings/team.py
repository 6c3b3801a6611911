"""What the team has decided, applied to the sessions of a database: whose they are, and which failures are known."""

from collections.abc import Collection, Iterable, Mapping

from trailsift.engine.settings.file import find_settings
from trailsift.engine.settings.model import FAILURE_COLUMNS, FailureRow
from trailsift.engine.settings.owners import Owners
from trailsift.engine.sql import Database
from trailsift.snapshot.inputs.paths import Input


class Team:
    """`settings` is `trailsift.toml`, or the folder from which to look for it."""

    def __init__(self, settings: Input) -> None:
        self.settings = find_settings(settings)
        self.owners = Owners(self.settings)

    def owned(self, database: Database, owners: str | Iterable[str]) -> Database:
        """With only the tests of these owners, if any are named."""
        wanted = [owners] if isinstance(owners, str) else list(owners)
        return database.of_tests(self.owners.tests_of(database, wanted)) if wanted else database

    def known_failures(self, database: Database, tests: Collection[str] | None = None) -> list[tuple[str, FailureRow]]:
        """Each kind of failure that an unexpired known issue covers, after the issue's link."""
        issues = [issue for issue in self.settings.decided.known if not issue.has_expired]
        if not issues or (tests is not None and not tests):
            return []
        sql = f"SELECT DISTINCT {FAILURE_COLUMNS} FROM failures"
        rows = (database if tests is None else database.of_tests(tests)).rows_as(FailureRow, sql)
        return [(issue.link, row) for issue in issues for row in rows if issue.covers(row)]


def links(known: Iterable[tuple[str, FailureRow]], **wanted: str | None) -> list[str]:
    """Of `Team.known_failures`, the links of those with these values."""
    return list(
        dict.fromkeys(link for link, row in known if all(row.get(name) == each for name, each in wanted.items()))
    )


def owners_of(owned: Mapping[str, list[str]], tests: Iterable[str | None]) -> list[str]:
    """Of `Owners.of_tests`, those who own any of these."""
    return list(dict.fromkeys(owner for test in tests if test for owner in owned.get(test, ())))

"""Searching every kind of record for a text. One pass counts the matches, and a second fetches the few to be shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, get_args

from trailsift.engine.insights.answer import Answer, Citation, Part, Sessions, cite, opened
from trailsift.engine.insights.searched import KINDS, Needle, Unsearched, matches_sql, parts_of, read_unsearched
from trailsift.engine.output.pages import Block, Code, Items, PageTable
from trailsift.engine.sql import Database
from trailsift.engine.sql.contents import Contents
from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.privacy.redaction import MARKER
from trailsift.snapshot.rows import Row
from trailsift.snapshot.sqltext import literal
from trailsift.snapshot.store.state import LiveShard
from trailsift.snapshot.text import plural, utc_minute

By = Literal["test", "build", "kind"]
# How much of a record is shown before a match, and in all.
_LEAD_CHARACTERS, _EXCERPT_CHARACTERS = 80, 240
# Shards are searched in batches of this weight, since a batch's kept payloads and matches are held in memory.
_BATCH_BYTES = 256 << 20
_OLDEST_FIRST = "coalesce(started_at_ms, 9223372036854775807), session_id"


class Match(Part):
    """A record that matches.

    Attributes:
        field: The first of its columns that matches.
        record: Its place, and the text around the match.
        started_at_ms: When its session started.
    """

    kind: str
    field: str
    record: Citation
    test: str | None
    build: str | None
    started_at_ms: int | None


class MatchCount(Part):
    """The matches of one test, build or kind. `first` is in the earliest session that has any."""

    name: str | None
    records: int
    sessions: int
    first: Match


class SearchResult(Answer, kw_only=True):
    """Of `searched` sessions, `sessions` have the `records` that match. The limit applies to neither number.

    Attributes:
        matches: From the oldest session on, up to the limit. Empty if they were counted `by` something.
        counts: Up to the limit, of `groups` in all. Builds come oldest first, and others with the most records first.
    """

    searched: int
    sessions: int
    records: int
    matches: list[Match]
    by: By | None
    groups: int
    counts: list[MatchCount]
    unsearched: list[Unsearched]


class _Search:
    def __init__(self, database: Database, needle: Needle, kinds: Sequence[str]) -> None:
        # A connection of its own, for the temporary tables.
        self.database = database.showing(database.contents)
        self._needle, self._kinds = needle, kinds
        try:
            self.database.plain_rows(f"SELECT {needle.found_in(literal(''))}")
        except UsageError as error:
            reason = str(error).removeprefix("Invalid Input Error: ").replace(needle.flags, "")
            raise UsageError(f"Not a regular expression in RE2's syntax: {reason}. Or leave out --regex.") from None

    def _rows_sql(self, contents: Contents) -> str:
        return matches_sql(self._kinds, contents, self._needle)

    def count(self) -> None:
        """Makes the table `counted`, with the matching records of each session and kind."""
        self.database.plain_rows("CREATE TEMP TABLE hits (session_id VARCHAR, rank INTEGER, records BIGINT)")
        for batch in _batches(self.database.contents):
            places = (
                f"SELECT session_id, min(rank) AS rank FROM ({self._rows_sql(batch)}) GROUP BY session_id, file, line"
            )
            self.database.plain_rows(f"INSERT INTO hits SELECT *, count(*) FROM ({places}) GROUP BY ALL")
        self.database.rows(
            f"CREATE TEMP TABLE counted AS SELECT session_id, rank, records, {list(self._kinds)}[rank + 1] AS kind, "
            "test, build, started_at_ms FROM hits JOIN sessions USING (session_id)"
        )

    def fetch(self, cells: Sequence[Row], most: int) -> dict[tuple[str, int], list[Match]]:
        """The first matches of some rows of `counted`, by session and rank."""
        wanted = {(cell["session_id"], cell["rank"]): cell for cell in cells}
        found: dict[tuple[str, int], list[Match]] = {}
        # DuckDB has no function for where a pattern matches.
        start = f"length(regexp_split_to_array(found, {literal(self._needle.pattern)})[1])"
        for batch in _batches(self.database.contents.only({session for session, _ in wanted})):
            for row in self.database.plain_rows(f"""
                WITH excerpts AS (
                    SELECT session_id, file, line, rank, field, greatest(0, {start} - {_LEAD_CHARACTERS}) AS skipped,
                        concat(if(skipped > 0, '…', ''), substr(found, skipped + 1, {_EXCERPT_CHARACTERS}),
                            if(length(found) > skipped + {_EXCERPT_CHARACTERS}, '…', '')) AS excerpt
                    FROM ({self._rows_sql(batch)})
                ), places AS (
                    SELECT session_id, file, line, unnest(min({{'rank': rank, 'field': field, 'excerpt': excerpt}}))
                    FROM excerpts GROUP BY session_id, file, line
                )
                FROM places QUALIFY row_number() OVER (PARTITION BY session_id, rank ORDER BY file, line) <= {most}
                ORDER BY file, line"""):
                if cell := wanted.get(key := (row["session_id"], row["rank"])):
                    record = Citation(row["session_id"], row["file"], row["line"], row["excerpt"])
                    match = Match(
                        cell["kind"], row["field"], record, cell["test"], cell["build"], cell["started_at_ms"]
                    )
                    found.setdefault(key, []).append(match)
        return found

    def first_matches(self, limit: int) -> list[Match]:
        cells = self.database.plain_rows(
            f"FROM counted QUALIFY sum(records) OVER (ORDER BY {_OLDEST_FIRST}, rank) - records < {limit} "
            f"ORDER BY {_OLDEST_FIRST}, rank"
        )
        found = self.fetch(cells, limit)
        return [match for cell in cells for match in found[cell["session_id"], cell["rank"]]][:limit]

    def counts(self, by: By, limit: int) -> tuple[int, list[MatchCount]]:
        order = _OLDEST_FIRST if by == "build" else "all_records DESC, name"
        cells = self.database.plain_rows(f"""
            SELECT *, count(*) OVER () AS groups FROM (
                SELECT {by} AS name, sum(records) AS all_records, count(DISTINCT session_id) AS sessions,
                    unnest(arg_min(counted, ({_OLDEST_FIRST}, rank)))
                FROM counted GROUP BY name
            ) ORDER BY {order} LIMIT {limit}""")
        found = self.fetch(cells, 1)
        return cells[0]["groups"] if cells else 0, [
            MatchCount(cell["name"], cell["all_records"], cell["sessions"], found[cell["session_id"], cell["rank"]][0])
            for cell in cells
        ]


def _batches(contents: Contents) -> Iterator[Contents]:
    batch: list[LiveShard] = []
    for shard in contents.shards:
        if batch and sum(each.entry.weight for each in (*batch, shard)) > _BATCH_BYTES:
            yield replace(contents, shards=batch)
            batch = []
        batch.append(shard)
    if batch:
        yield replace(contents, shards=batch)


def search_records(
    sessions: Sessions,
    text: str,
    filter: SessionFilter | None = None,
    *,
    regex: bool = False,
    ignore_case: bool = False,
    kinds: str | Iterable[str] = (),
    by: By | None = None,
    limit: int = 20,
) -> SearchResult:
    """The records that hold a text, and what could not be searched.

    Args:
        regex: Whether the text is a regular expression, in RE2's syntax.
        kinds: The kinds of record to search, such as `device_log`. By default, all.
        by: Counts the matches by `test`, `build` or `kind`, in place of listing them.
        limit: The most matches or counts to give, or 0 for all.
    """
    if not text or re.search("[\0\ud800-\udfff]", text):
        raise UsageError('Give a text to search for, in UTF-8. Try: trailsift grep STORE "timed out"')
    if limit < 0:
        raise UsageError("The limit is a number of matches, or 0 for all. It cannot be negative.")
    if by is not None and by not in get_args(By):
        raise unknown_name("thing to count by", by, list(get_args(By)))
    chosen, most = _chosen_kinds(kinds), min(limit or 2**31, 2**31)
    with opened(sessions, filter, keep=parts_of(chosen)) as database:
        search = _Search(database, Needle(text, regex, ignore_case), chosen)
        search.count()
        [totals] = search.database.plain_rows(
            "SELECT count(DISTINCT session_id) AS sessions, coalesce(sum(records), 0) AS records FROM counted"
        )
        groups, counts = search.counts(by, most) if by else (0, [])
        unsearched = read_unsearched(database, chosen)
        return SearchResult(
            searched=database.session_count,
            **totals,
            matches=[] if by else search.first_matches(most),
            by=by,
            groups=groups,
            counts=counts,
            unsearched=unsearched,
            notes=[*database.notes, *_unsearched_notes(unsearched)],
            unreadable=database.unreadable,
        )


def _chosen_kinds(kinds: str | Iterable[str]) -> list[str]:
    given = [kinds] if isinstance(kinds, str) else kinds
    names = [name.strip().lower().replace("-", "_") for each in given for name in each.split(",")]
    for name in names:
        if name not in KINDS:
            raise unknown_name("kind of record", name, list(KINDS))
    return [kind for kind in KINDS if kind in names or not names]


def _unsearched_notes(unsearched: Sequence[Unsearched]) -> Iterator[str]:
    for reason, group in groupby(unsearched, lambda each: each.reason):
        alike = sorted(group, key=lambda each: -each.sessions)
        listed = "; ".join(
            f"{', '.join(each.what for each in same)} of {plural(sessions, 'session')}"
            for sessions, same in groupby(alike, lambda each: each.sessions)
        )
        yield {
            "dropped": f"Not searched, as the store dropped them: {listed}. To keep them, pack with --keep.",
            "notCaptured": f"Not searched, as they were never captured: {listed}.",
            "lost": f"Searched in part, as records may be lost: {listed}. For example, {alike[0].example}",
            "redacted": f"Not searched, as they were replaced by {MARKER}: {listed}.",
        }[reason]


def grep_page(answer: SearchResult) -> Iterator[Block]:
    found = f"{plural(answer.records, 'record')} in {answer.sessions:,} of {plural(answer.searched, 'session')}"
    if not answer.records:
        yield f"No match in {plural(answer.searched, 'session')}."
    elif answer.by:
        yield f"{found}."
        yield PageTable(
            [answer.by, "records", "sessions", "first seen", "first build"],
            [
                [each.name, each.records, each.sessions, utc_minute(each.first.started_at_ms), each.first.build]
                for each in answer.counts
            ],
        )
        yield Items([(Code(each.name or "?"), ": ", *_line(each.first)) for each in answer.counts])
    else:
        first = answer.matches[0]
        yield Items([_line(match) for match in answer.matches])
        yield f"{found}, first in build {first.build} at {utc_minute(first.started_at_ms)}."
    if left := answer.groups - len(answer.counts) if answer.by else answer.records - len(answer.matches):
        yield f"… and {left:,} more. --limit 0 shows all{'' if answer.by else ', and --by counts them'}."


def _line(match: Match) -> tuple[str, ...]:
    return cite(match.record), "  ", Code(" ".join((match.record.text or "").split()))

"""Runs gathered under the verdicts that the history model gives them. Nothing is decided here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from trailsift.engine.history.builds import in_order, key_of
from trailsift.engine.history.verdicts import Sources, attempts_sql
from trailsift.engine.report.batch import BatchListing, Build, RunRow, Verdict
from trailsift.engine.sql.opening import database_of
from trailsift.engine.sql.views import rows_sql
from trailsift.snapshot.schema import Column
from trailsift.snapshot.store.commits import BuildSpan

_PLAIN_COLUMNS = (
    *(Column(name, "VARCHAR", "") for name in ("session_id", "test", "target", "device", "build", "branch", "outcome")),
    *(Column(name, "BIGINT", "") for name in ("started_at_ms", "duration_ms", "stated_attempt")),
    Column("replaced_session_ids", "VARCHAR[]", ""),
)


class Attempt(NamedTuple):
    """A row of the history model's attempts."""

    session_id: str
    attempt: int
    chain: str
    result: str
    verdict: str
    deciding_id: str


ATTEMPT_COLUMNS = ", ".join(Attempt._fields)


class Judged(NamedTuple):
    """One test on one device in one build. Each chain is a run and its retries, and the first has `deciding`."""

    verdict: str
    deciding: RunRow
    chains: list[list[RunRow]]

    @property
    def runs(self) -> list[RunRow]:
        return [run for chain in self.chains for run in chain]


def gathered(attempts: Iterable[Attempt], runs: Mapping[str, RunRow]) -> list[Judged]:
    cells: dict[str, tuple[str, dict[str, list[RunRow]]]] = {}
    for session_id, attempt, chain, result, verdict, deciding_id in attempts:
        run = runs[session_id]
        run.attempt, run.result = attempt, result
        cells.setdefault(deciding_id, (verdict, {}))[1].setdefault(chain, []).append(run)
    judged = []
    for deciding_id, (verdict, by_end) in cells.items():
        deciding, chains = runs[deciding_id], list(by_end.values())
        if len(chains) > 1 or len(chains[0]) > 1:
            chains = [sorted(chain, key=lambda run: run.attempt) for chain in chains]
            chains.sort(key=lambda chain: (all(run is not deciding for run in chain), chain[0].order))
        judged.append(Judged(verdict, deciding, chains))
    return judged


def judge(runs: Sequence[RunRow], replaced: Mapping[str, Sequence[str]]) -> list[Judged]:
    """The verdicts of runs that are no sessions. `replaced` has the ids of the attempts that each says it followed."""
    if not runs:
        return []
    # A skip has the same id in every build.
    keys = {f"{run.id}\n{run.build}": run for run in runs}
    rows = (
        {name: getattr(run, name, None) for name, *_ in _PLAIN_COLUMNS}
        | {"session_id": key, "stated_attempt": run.attempt}
        | {"replaced_session_ids": [f"{each}\n{run.build}" for each in replaced.get(run.id, ())]}
        for key, run in keys.items()
    )
    sql = f"SELECT {ATTEMPT_COLUMNS} FROM ({attempts_sql(Sources.of_plain_runs(rows_sql(_PLAIN_COLUMNS, rows)))})"
    with database_of({}) as database:
        return gathered((Attempt(**row) for row in database.plain_rows(sql)), keys)


def fill_batch(batch: BatchListing, judged: Sequence[Judged]) -> None:
    """Gives the batch its runs, builds and verdicts, each oldest first."""
    batch.runs = sorted((run for each in judged for run in each.runs), key=lambda run: run.order)
    positions = {id(run): position for position, run in enumerate(batch.runs)}
    spans: dict[tuple[str | None, str | None], BuildSpan] = {}
    for run in batch.runs:
        span = spans.get((run.build, run.branch))
        if span is None or (not span.sessions and not run.skipped):
            spans[run.build, run.branch] = BuildSpan(
                run.build, run.branch, run.started_at_ms, None, int(not run.skipped)
            )
    # A build in which nothing ran is never the latest.
    builds = [*(span for span in spans.values() if not span.sessions), *in_order(spans.values())]
    numbers = {key_of(span): number for number, span in enumerate(builds)}
    batch.builds = [Build(span.build, span.branch) for span in builds]
    batch.verdicts = [
        Verdict(
            verdict,
            numbers[deciding.build, deciding.branch],
            positions[id(deciding)],
            [[positions[id(run)] for run in chain] for chain in chains],
        )
        for verdict, deciding, chains in judged
    ]
    batch.verdicts.sort(key=lambda verdict: verdict.chains[0][0])

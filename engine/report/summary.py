"""`summary.json`: a row for each verdict, in the shape of CI's `test_report.json`."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from trailsift.engine.report.batch import BatchListing, Ci, RunRow, RunWarning
from trailsift.engine.report.ci_results import METADATA_KEYS


class _Row(msgspec.Struct, gc=False):
    session_id: str
    title: str
    test_key: str | None
    target: str | None
    platform: str | None
    device_classifier: str | None
    build: str | None
    branch: str | None
    outcome: str
    verdict: str
    failure_reason: str | None
    failure_group: str | None
    failing_step: int | None
    started_at_epoch_ms: int | None
    duration_ms: int | None
    metadata: dict[str, object]
    attempt: int
    total_attempts: int
    replaced_session_ids: list[str]
    replaced_outcomes: list[str]
    warnings: list[RunWarning]


class _FullRow(_Row):
    failure_code: str | None
    self_heal_ran: bool
    execution_mode: str
    trail_source: str
    llm_call_count: int | None
    llm_cost_usd: float | None
    app_id: str | None
    app_version_name: str | None
    app_build_number: str | None
    logs_zip_url: str | None


def _row(chain: Sequence[RunRow], run: RunRow, verdict: str, in_full: bool) -> _Row:
    earlier = [each for each in chain if each.attempt < run.attempt]
    row = _Row(
        session_id=run.id,
        title=run.title,
        test_key=run.test,
        target=run.target,
        platform=run.platform,
        device_classifier=run.device,
        build=run.build,
        branch=run.branch,
        outcome=run.outcome,
        verdict=verdict,
        failure_reason=run.reason,
        failure_group=run.failure.group if run.failure else None,
        failing_step=run.failure.step if run.failure else None,
        started_at_epoch_ms=run.started_at_ms,
        duration_ms=0 if run.skipped else run.duration_ms,
        metadata=run.metadata,
        attempt=run.attempt,
        total_attempts=max(chain[-1].attempt, chain[-1].attempts or 1),
        replaced_session_ids=[each.id for each in earlier],
        replaced_outcomes=[each.outcome for each in earlier],
        warnings=run.warnings,
    )
    if not in_full:
        return row
    return _FullRow(
        **msgspec.structs.asdict(row),
        failure_code=run.failure_code,
        self_heal_ran=run.self_healed,
        execution_mode=run.execution_mode or "UNKNOWN",
        trail_source=run.trail_source or "UNKNOWN",
        llm_call_count=run.llm_calls,
        llm_cost_usd=run.llm_cost,
        app_id=run.app_id,
        app_version_name=run.app_version,
        app_build_number=run.app_build,
        logs_zip_url=run.link,
    )


def _list(key: str, rows: Iterable[_Row]) -> Iterator[bytes]:
    yield f',\n  "{key}": ['.encode()
    for number, row in enumerate(rows):
        yield (b",\n    " if number else b"\n    ") + msgspec.json.encode(row)
    yield b"\n  ]"


def summary_json(batch: BatchListing) -> Iterator[bytes]:
    """The file in pieces, a row to a line."""
    runs = batch.runs
    # Plain results come by the ten thousand, and would mostly be keys with nothing in them.
    in_full = any(run.llm_calls is not None for run in runs) or all(run.skipped for run in runs)

    def rows(*, deciding: bool, others: bool) -> Iterator[_Row]:
        for verdict in batch.verdicts:
            for positions in verdict.chains:
                for at in positions:
                    if (deciding if at == verdict.run else others) and not (others and runs[at].skipped):
                        yield _row([runs[each] for each in positions], runs[at], verdict.verdict, in_full)

    metadata = dict(zip(METADATA_KEYS, msgspec.structs.astuple(batch.ci or Ci()), strict=True))
    yield b'{\n  "schemaVersion": 1,\n  "metadata": ' + msgspec.json.encode(metadata)
    if batch.older_runs:
        yield b',\n  "left_out": ' + msgspec.json.encode({"builds": batch.older_builds, "runs": batch.older_runs})
    yield from _list("results", rows(deciding=True, others=False))
    if len(batch.verdicts) < len(runs):
        yield from _list("attempts" if in_full else "other_attempts", rows(deciding=in_full, others=True))
    yield b"\n}\n"

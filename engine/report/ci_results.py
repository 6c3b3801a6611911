"""The rows of CI's `test_report.json`, which is also the shape of our own `summary.json`."""

from pathlib import Path
from typing import Any, NamedTuple

from trailsift.engine.report.batch import Ci, Problem, RunRow
from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.jsonio import items, members, text, whole
from trailsift.snapshot.outcomes import normalised_outcome
from trailsift.snapshot.text import size
from trailsift.snapshot.times import epoch_ms

_REQUIRED = ("session_id", "title", "outcome")
# In the order of the fields of `Ci`.
METADATA_KEYS = ("target_app", "ci_build_url", "ci_build_number", "git_commit", "git_branch")


def label(*values: Any) -> str | None:
    """The first value that is text or a whole number, as text: CI writes build numbers either way."""
    return next((str(value) for value in values if type(value) in (str, int) and value != ""), None)


def _started_at_ms(row: dict[str, Any]) -> int | None:
    stated = whole(row.get("started_at_epoch_ms"))
    return epoch_ms(row.get("started_at")) if stated is None else stated


def _run(row: dict[str, Any], ci: Ci) -> RunRow:
    cost, platform = row.get("llm_cost_usd"), (text(row.get("platform")) or "").lower() or None
    return RunRow(
        id=row["session_id"],
        title=row["title"],
        outcome=normalised_outcome(row["outcome"]),
        test=text(row.get("test_key")),
        target=text(row.get("target"), ci.target),
        platform=platform,
        device=text(row.get("device_classifier")) or platform,
        build=label(row.get("build"), ci.build_number),
        branch=text(row.get("branch"), ci.branch),
        attempt=whole(row.get("attempt")) or whole(row.get("total_attempts")) or 1,
        self_healed=row.get("self_heal_ran") is True,
        reason=text(row.get("failure_reason")),
        failure_code=label(row.get("failure_code")),
        started_at_ms=_started_at_ms(row),
        duration_ms=whole(row.get("duration_ms")),
        llm_calls=whole(row.get("llm_call_count")),
        llm_cost=cost if type(cost) in (int, float) else None,
        app_id=text(row.get("app_id")),
        app_version=text(row.get("app_version_name")),
        app_build=label(row.get("app_build_number"), row.get("app_version_code")),
        metadata=members(row.get("metadata")),
        link=text(row.get("logs_zip_url")),
        attempts=whole(row.get("total_attempts")),
    )


class Results(NamedTuple):
    # Each has the address of its zip as its `link`.
    runs: list[RunRow]
    ci: Ci
    # For the rows that are not runs.
    problems: list[Problem]
    # By a run's id, those of the attempts before it.
    replaced: dict[str, list[str]]


def read_results(path: Path) -> Results:
    try:
        if path.stat().st_size > limits.WHOLE_FILE_BYTES:
            raise UnreadableError(f"it is over the limit of {size(limits.WHOLE_FILE_BYTES)}")
        document = members(jsonio.parse(path.read_bytes())[0])
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from None
    except jsonio.BadJson as error:
        raise UnreadableError(str(error)) from None
    if not isinstance(document.get("results"), list):
        raise UnreadableError("it is not a test report: it has no list of results")
    metadata = members(document.get("metadata"))
    ci = Ci(*(label(metadata.get(key)) for key in METADATA_KEYS))
    runs, problems, replaced = [], [], {}
    rows = [row for key in ("results", "attempts", "other_attempts") for row in items(document.get(key))]
    for number, row in enumerate(map(members, rows), 1):
        if missing := [key for key in _REQUIRED if text(row.get(key)) is None]:
            problems.append(Problem(str(path), f"result {number} has no {' or '.join(missing)}"))
        else:
            runs.append(_run(row, ci))
            replaced[row["session_id"]] = [each for each in items(row.get("replaced_session_ids")) if text(each)]
    return Results(runs, ci, problems, replaced)

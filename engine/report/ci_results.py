"""The rows of CI's `test_report.json`, which is also the shape of our own `summary.json`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from trailsift.engine.report.batch import Ci, Problem, Run
from trailsift.snapshot import jsonio, limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.jsonio import members, text, whole
from trailsift.snapshot.outcomes import normalised_outcome
from trailsift.snapshot.text import size
from trailsift.snapshot.times import epoch_ms

_REQUIRED = ("session_id", "title", "outcome")
# In the order of the fields of `Ci`.
_METADATA_KEYS = ("target_app", "ci_build_url", "ci_build_number", "git_commit", "git_branch")


def label(*values: Any) -> str | None:
    """The first value that is text or a whole number, as text: CI writes build numbers either way."""
    return next((str(value) for value in values if type(value) in (str, int) and value != ""), None)


def _started_at_ms(row: dict[str, Any]) -> int | None:
    stated = whole(row.get("started_at_epoch_ms"))
    return epoch_ms(row.get("started_at")) if stated is None else stated


def _run(row: dict[str, Any], ci: Ci) -> Run:
    cost = row.get("llm_cost_usd")
    return Run(
        id=row["session_id"],
        title=row["title"],
        outcome=normalised_outcome(row["outcome"]),
        trail=text(row.get("test_key")),
        target=text(row.get("target"), ci.target),
        platform=(text(row.get("platform")) or "").lower() or None,
        device=text(row.get("device_classifier")),
        build=label(row.get("build"), ci.build_number),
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


def read_results(path: Path) -> tuple[list[Run], Ci, list[Problem]]:
    """The file's runs, each with the address of its zip as its `link`; its build; and the rows that are not runs."""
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
    ci = Ci(*(label(metadata.get(key)) for key in _METADATA_KEYS))
    runs, problems = [], []
    for number, row in enumerate(map(members, document["results"]), 1):
        if missing := [key for key in _REQUIRED if text(row.get(key)) is None]:
            problems.append(Problem(str(path), f"result {number} has no {' or '.join(missing)}"))
        else:
            runs.append(_run(row, ci))
    return runs, ci, problems


def _attempt_chains(runs: Sequence[Run]) -> list[list[Run]]:
    """The attempts at each trail on each device in each build, as `attemptsOf` folds them on the page."""
    cells: dict[object, list[Run]] = {}
    for position, run in enumerate(runs):
        cells.setdefault((run.build, run.trail or position, run.target, run.platform, run.device), []).append(run)
    chains: dict[object, list[Run]] = {}
    for key, cell in cells.items():
        last_instance = next((run.instance for run in reversed(cell) if not run.skipped), None)
        for run in cell:
            chains.setdefault((key, last_instance if run.skipped else run.instance), []).append(run)
    return list(chains.values())


def _row(chain: Sequence[Run], attempt: int) -> dict[str, Any]:
    run, earlier = chain[attempt - 1], chain[: attempt - 1]
    total = max(len(chain), chain[-1].attempts or 1)
    return {
        "session_id": run.id,
        "title": run.title,
        "test_key": run.trail,
        "target": run.target,
        "platform": run.platform,
        "device_classifier": run.device,
        "build": run.build,
        "outcome": run.outcome,
        "failure_reason": run.reason,
        "failure_code": run.failure_code,
        "self_heal_ran": run.self_healed,
        "execution_mode": run.execution_mode or "UNKNOWN",
        "trail_source": run.trail_source or "UNKNOWN",
        "started_at_epoch_ms": run.started_at_ms,
        "duration_ms": 0 if run.skipped else run.duration_ms,
        "llm_call_count": run.llm_calls,
        "llm_cost_usd": run.llm_cost,
        "app_id": run.app_id,
        "app_version_name": run.app_version,
        "app_build_number": run.app_build,
        "metadata": run.metadata,
        "logs_zip_url": run.link,
        # CI may have uploaded only the last of its attempts.
        "attempt": attempt + total - len(chain),
        "total_attempts": total,
        "replaced_session_ids": [each.id for each in earlier],
        "replaced_outcomes": [each.outcome for each in earlier],
        "warnings": run.warnings,
    }


def summary_json(runs: Sequence[Run], ci: Ci) -> bytes:
    """`results` has the attempt that decides each trail, device and build, and `attempts` has every run."""
    chains = _attempt_chains(runs)
    document = {
        "schemaVersion": 1,
        "metadata": dict(zip(_METADATA_KEYS, msgspec.structs.astuple(ci), strict=True)),
        "results": [_row(chain, len(chain)) for chain in chains],
    }
    if len(chains) < len(runs):
        attempts = [(chain, number) for chain in chains for number, run in enumerate(chain, 1) if not run.skipped]
        document["attempts"] = [_row(*each) for each in attempts]
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"

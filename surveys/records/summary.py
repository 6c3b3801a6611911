"""What is known about a session without looking at its records."""

import msgspec

from trailsift.snapshot.jsonio import loads
from trailsift.snapshot.outcomes import FAILED_OUTCOMES
from trailsift.snapshot.rows import SessionRow
from trailsift.snapshot.text import cut
from trailsift.surveys.records.evidence import Evidence, redact

_SUMMARY_LENGTH = 200


class Ci(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    job_id: str | None = None
    agent_name: str | None = None
    zip_filename: str | None = None


class Summary(msgspec.Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True):
    """A session's summary. The `sessions` table explains each field."""

    id: str
    path: str
    title: str | None = None
    trail_id: str | None = None
    test_key: str | None = None
    target: str | None = None
    platform: str | None = None
    app_id: str | None = None
    app_version: str | None = None
    driver: str | None = None
    device_classifiers: list[str]
    outcome: str
    failure_reason: str | None = None
    started_at_ms: int | None = None
    ended_at_ms: int | None = None
    duration_ms: int | None = None
    metadata: dict[str, str]
    ci: Ci | None = None
    event_streams: list[str]
    has_network_capture: bool
    has_device_log: bool
    build: str | None = None
    tags: dict[str, str] = {}
    stack_trace: str | None = None
    result_file: str | None = None
    result_line: int | None = None

    @property
    def failed(self) -> bool:
        return self.outcome in FAILED_OUTCOMES

    @property
    def result(self) -> Evidence | None:
        """The line of JUnit XML that states the outcome, to give as evidence. None for other formats."""
        if self.result_file is None:
            return None
        said = cut(redact(self.failure_reason or "").partition("\n")[0], _SUMMARY_LENGTH)
        summary = f"{self.outcome}: {said}" if said else self.outcome
        return Evidence("result", summary, self.result_file, self.result_line)


_FROM_COLUMNS = set(Summary.__struct_fields__) - {"id", "path", "metadata", "ci", "tags"}


def summary_of(row: SessionRow, path: str) -> Summary:
    """The summary for a row of `sessions`."""
    has_ci = row["ci_context"] is not None or row["ci_job_id"] is not None
    return Summary(
        id=row["session_id"],
        path=path,
        metadata=loads(row["metadata"]),
        tags=loads(row["tags"]),
        ci=Ci(row["ci_job_id"], row["ci_agent_name"], row["ci_zip_filename"]) if has_ci else None,
        **{name: row[name] for name in _FROM_COLUMNS},  # type: ignore[literal-required]
    )

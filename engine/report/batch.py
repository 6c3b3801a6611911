"""What the page is handed about a whole batch. Runs are named by their position in `Batch.runs`."""

from typing import Any

import msgspec

from trailsift.snapshot import jsonio
from trailsift.snapshot.outcomes import FAILED_OUTCOMES
from trailsift.snapshot.privacy.redaction import Redaction


class _Shape(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A field that is not known is left out, and the page shows a dash."""


class RunWarning(_Shape):
    survey: str
    summary: str


class Run(_Shape):
    """A session, or a trail that was skipped."""

    id: str
    title: str
    outcome: str
    # Runs with the same trail and target share a row of the matrix. One with no trail has a row to itself.
    trail: str | None = None
    target: str | None = None
    platform: str | None = None
    device: str | None = None
    instance: str | None = None
    build: str | None = None
    self_healed: bool = False
    reason: str | None = None
    failure_code: str | None = None
    started_at_ms: int | None = None
    duration_ms: int | None = None
    llm_calls: int | None = None
    llm_cost: float | None = None
    app_id: str | None = None
    app_version: str | None = None
    app_build: str | None = None
    metadata: dict[str, Any] = {}
    # The kinds of capture that ran, and what would record more.
    captured: list[str] = []
    capture_advice: str | None = None
    # Nothing was recorded of it but this row, so it has no parts.
    bare: bool = False
    findings: int = 0
    warnings: list[RunWarning] = []
    # For an index: where the run's evidence is, and how many attempts CI folded into the row.
    link: str | None = None
    attempts: int | None = None
    # Passed on to `summary.json` as CI gave them.
    execution_mode: str | None = None
    trail_source: str | None = None

    @property
    def skipped(self) -> bool:
        return self.outcome == "SKIPPED"

    @property
    def failed(self) -> bool:
        return self.outcome in FAILED_OUTCOMES

    def redacted(self, redaction: Redaction) -> "Run":
        return msgspec.structs.replace(
            self,
            title=redaction.text(self.title),
            reason=self.reason and redaction.text(self.reason),
            metadata=redacted_data(self.metadata, redaction),
        )


def redacted_data(value: Any, redaction: Redaction) -> Any:
    return value and jsonio.loads(redaction.json(jsonio.dumps(value)))


class Problem(_Shape):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Ci(_Shape):
    target: str | None = None
    build_url: str | None = None
    build_number: str | None = None
    commit: str | None = None
    branch: str | None = None


class FailureGroup(_Shape):
    step: str | None
    message: str | None
    runs: list[int]


class History(_Shape):
    """One trail on one device, oldest run first."""

    note: str
    runs: list[int]


class SurveyRow(_Shape):
    id: str
    description: str | None
    warning: bool
    findings: int
    runs: list[int]
    errors: list[tuple[int, str]]
    inconclusive: list[tuple[int, str]]


class LabelRow(_Shape):
    survey: str
    name: str
    runs: list[int]
    # The run, the survey, and the position among that survey's findings in that run.
    findings: list[tuple[int, str, int]]
    type: str | None = None
    reasoning: str | None = None
    data: Any = None


class Batch(_Shape):
    kind: str
    title: str
    generated_at_ms: int
    runs: list[Run]
    problems: list[Problem] = []
    ci: Ci | None = None
    failure_groups: list[FailureGroup] | None = None
    flaky: list[History] | None = None
    broken: list[History] | None = None
    surveys: list[SurveyRow] | None = None
    labels: list[LabelRow] | None = None
    findings_chunk: int | None = None
    max_size: int | None = None
    # What lies before the builds that the page covers.
    older_builds: int = 0
    older_runs: int = 0
    # For each part, the number of runs that have it but lost it to the size limit.
    left_out: dict[str, int] = {}

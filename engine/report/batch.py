"""What the page is handed about a whole batch. Runs are named by their position in `BatchListing.runs`."""

import msgspec

from trailsift.snapshot.privacy.redaction import Redaction


class Shape(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A field that is not known is left out, and the page shows a dash."""


class RunWarning(Shape):
    survey: str
    summary: str


class Failure(Shape):
    """A row of the view `failures`."""

    group: str
    cause: str | None
    step: int | None = None
    file: str | None = None
    line: int | None = None
    crashed: bool = False
    masked_step: str | None = None
    masked_cause: str | None = None


class RunRow(Shape):
    """A session, or a test that was skipped."""

    id: str
    title: str
    outcome: str
    # Runs with the same test and target share a row of the matrix. One with no name has a row to itself.
    test: str | None = None
    test_file: str | None = None
    target: str | None = None
    platform: str | None = None
    device: str | None = None
    build: str | None = None
    branch: str | None = None
    self_healed: bool = False
    reason: str | None = None
    started_at_ms: int | None = None
    duration_ms: int | None = None
    app_id: str | None = None
    app_version: str | None = None
    stack_trace: str | None = None
    result_file: str | None = None
    result_line: int | None = None
    # As the history model has them.
    result: str = "passed"
    attempt: int = 1
    failure: Failure | None = None
    # The filters leave it out, but it has a part in the verdict of a run that they select.
    unselected: bool = False
    failure_code: str | None = None
    llm_calls: int | None = None
    llm_cost: float | None = None
    app_build: str | None = None
    metadata: dict[str, object] = {}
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
        return self.result == "failed"

    @property
    def order(self) -> tuple[int, int, str]:
        return self.started_at_ms or 0, self.attempt, self.id

    def redact(self, redaction: Redaction) -> None:
        self.title, self.metadata = redaction.text(self.title), redaction.data(self.metadata)
        self.reason = self.reason and redaction.text(self.reason)
        self.stack_trace = self.stack_trace and redaction.text(self.stack_trace)
        if failure := self.failure:
            failure.cause = failure.cause and redaction.text(failure.cause)


class Problem(Shape):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Ci(Shape):
    target: str | None = None
    build_url: str | None = None
    build_number: str | None = None
    commit: str | None = None
    branch: str | None = None


class Build(Shape):
    name: str | None
    branch: str | None


class Verdict(Shape, array_like=True):
    """A row of the view `verdicts`. Each chain is a run and its retries, and the first has the `run` that decides."""

    verdict: str
    # Its position in `BatchListing.builds`.
    build: int
    run: int
    chains: list[list[int]]


class FailureGroup(Shape):
    id: str
    step: str | None
    message: str | None
    runs: list[int]
    known_issues: list[str] = []


class History(Shape):
    """One test on one device, oldest run first."""

    note: str
    runs: list[int]
    known_issues: list[str] = []


class SurveyRow(Shape):
    id: str
    description: str | None
    warning: bool
    findings: int
    runs: list[int]
    errors: list[tuple[int, str]]
    inconclusive: list[tuple[int, str]]


class LabelRow(Shape):
    survey: str
    name: str
    runs: list[int]
    # The run, the survey, and the position among that survey's findings in that run.
    findings: list[tuple[int, str, int]]
    type: str | None = None
    reasoning: str | None = None
    data: object = None


class BatchListing(Shape):
    kind: str
    title: str
    generated_at_ms: int
    runs: list[RunRow] = []
    builds: list[Build] = []
    verdicts: list[Verdict] = []
    problems: list[Problem] = []
    ci: Ci | None = None
    # By test, for those that have any.
    owners: dict[str, list[str]] = {}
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
    # The questions whose answers were lost to it.
    lost_answers: list[str] = []

"""What a run of surveys found. Its JSON has the shape of Trailblaze's survey report."""

from typing import TYPE_CHECKING, Any

import msgspec

from trailsift.engine.results.coverage import WaypointCoverage
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import plural
from trailsift.surveys import ReportedFinding, Summary

if TYPE_CHECKING:
    import polars as pl


class _Published(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    pass


class SurveyError(_Published):
    survey: str
    message: str


class Inconclusive(_Published):
    """Why a survey's finding nothing, or nothing more, proves nothing."""

    survey: str
    reason: str


class Problem(_Published):
    """A row of the `problems` table."""

    file: str
    kind: str
    message: str
    line: int | None = None


class LabelName(_Published):
    survey: str
    name: str
    type: str | None = None


class SessionResult(_Published):
    session: Summary
    findings: list[ReportedFinding[Any]]
    errors: list[SurveyError]
    # Surveys that are not meant for this session.
    skipped: list[str]
    labels: list[LabelName]
    # The session's fingerprint.
    inputs: str
    inconclusive: list[Inconclusive]
    problems: list[Problem]


def has_news(result: SessionResult) -> bool:
    """Whether any survey found something, failed, or could not tell."""
    return bool(result.findings or result.errors or result.inconclusive)


class Citation(_Published):
    survey: str
    session: str
    # Its position among that survey's findings in that session, from 0.
    index: int
    summary: str


class ReportedLabel(_Published):
    survey: str
    name: str
    runs: list[str]
    findings: list[Citation]
    version: str | None = None
    type: str | None = None
    reasoning: str | None = None
    data: Any = None


class SurveyRow(_Published):
    id: str
    sessions_matched: int
    session_ids: list[str]
    findings: int
    labels: int
    scope: str
    description: str | None = None
    version: str | None = None
    warning: bool = False
    # For a survey that ran only because others depend on it: which, and in how many sessions a stored result served.
    needed_by: list[str] | None = None
    reused: int | None = None


class Excluded(_Published):
    id: str
    path: str
    # For a duplicate, the path of the copy that was surveyed.
    same_as: str | None = None


class StoreFailure(_Published):
    """A session whose results could not be stored."""

    session: str
    message: str


class SurveyReport(_Published):
    """Sessions are in the order of their ids, and each one's findings in the order of the surveys."""

    schema_version: int
    generated_at: str
    surveys: list[SurveyRow]
    sessions: list[SessionResult]
    unreadable: list[Unreadable]
    excluded: list[Excluded]
    labels: list[ReportedLabel]
    label_errors: list[SurveyError]
    store_errors: list[StoreFailure]
    # Only if `waypoint_survey` ran.
    waypoints: WaypointCoverage | None = None
    # How many sessions were surveyed, and left out of `sessions` by `only_findings`.
    unlisted: int = 0

    @property
    def findings(self) -> list[ReportedFinding[Any]]:
        return [finding for result in self.sessions for finding in result.findings]

    @property
    def ok(self) -> bool:
        """Whether every input was read, and no survey, label phase or write failed."""
        failures = (self.unreadable, self.label_errors, self.store_errors, *(each.errors for each in self.sessions))
        return not any(failures)

    def to_json(self) -> str:
        return dumps(self)

    def to_markdown(self, *, evidence: bool = True) -> str:
        from trailsift.engine.results.rendering import markdown_lines

        total = len(self.sessions) + self.unlisted
        return "\n".join(markdown_lines(self, lambda: self.sessions, total, evidence=evidence))

    def findings_frame(self) -> "pl.DataFrame":
        """A row for each finding, with its first evidence's place. `data` is JSON text."""
        import polars as pl

        place = {"file": pl.String, "line": pl.Int64, "time_ms": pl.Int64}
        evidence = pl.List(pl.Struct({"kind": pl.String, "summary": pl.String, **place}))
        texts = dict.fromkeys(("session_id", "survey", "summary", "data"), pl.String)
        rows = []
        for each in self.findings:
            cited = [{name: getattr(item, name) for name in ("kind", "summary", *place)} for item in each.evidence]
            first = [cited[0][name] for name in place]
            rows.append((each.session, each.survey, each.summary, dumps(each.data), *first, cited))
        return pl.DataFrame(rows, {**texts, **place, "evidence": evidence}, orient="row")

    def labels_frame(self) -> "pl.DataFrame":
        """A row for each label and each session that it covers. `data` is JSON text."""
        import polars as pl

        rows = [
            (run, each.survey, each.type, each.name, each.reasoning, None if each.data is None else dumps(each.data))
            for each in self.labels
            for run in each.runs
        ]
        schema = dict.fromkeys(("session_id", "survey", "type", "name", "reasoning", "data"), pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    def __repr__(self) -> str:
        counts = {
            "session": len(self.sessions) + self.unlisted,
            "finding": len(self.findings),
            "label": len(self.labels),
            "error": len(self.label_errors) + len(self.store_errors) + sum(len(each.errors) for each in self.sessions),
            "inconclusive session": sum(bool(each.inconclusive) for each in self.sessions),
            "unreadable input": len(self.unreadable),
        }
        shown = [plural(count, noun) for noun, count in counts.items() if count or noun in ("session", "finding")]
        return f"<SurveyReport: {', '.join(shown)}>"

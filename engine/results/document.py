"""The fields of a survey report. Its JSON has the shape of Trailblaze's."""

from typing import Any

import msgspec

from trailsift.engine.results.coverage import WaypointCoverage
from trailsift.snapshot.problems import Unreadable
from trailsift.surveys import ReportedFinding, Summary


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


class CitedFinding(_Published):
    survey: str
    session: str
    # Its position among that survey's findings in that session, from 0.
    index: int
    summary: str


class ReportedLabel(_Published):
    survey: str
    name: str
    runs: list[str]
    findings: list[CitedFinding]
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


class ReportDocument(_Published):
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

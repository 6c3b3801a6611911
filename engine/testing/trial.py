"""Runs surveys on built sessions, through the same readers and engine as `trailsift survey`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trailsift.engine.loading import Surveys
from trailsift.engine.results.document import ReportedLabel
from trailsift.engine.results.report import SurveyReport
from trailsift.engine.surveying.runner import run_surveys
from trailsift.engine.testing.builder import SessionBuilder
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.packing.packer import pack
from trailsift.surveys import ReportedFinding


@dataclass(frozen=True)
class Trial:
    """What `try_survey` gave, in session order. A survey that ran only as a dependency shows only its errors."""

    # Their `data` is plain JSON, as in a report.
    findings: list[ReportedFinding[Any]]
    labels: list[ReportedLabel]
    # The messages of handlers, derived streams and label phases that failed.
    errors: list[str]
    # The reasons why finding nothing, or nothing more, proved nothing.
    inconclusive: list[str]
    # The ids of the sessions that a survey does not apply to.
    skipped: list[str]
    log: list[str]
    report: SurveyReport = field(repr=False)

    @property
    def summaries(self) -> list[str]:
        return [finding.summary for finding in self.findings]


def try_survey(
    surveys: Surveys,
    *sessions: SessionBuilder,
    packed: bool = False,
    keep: Iterable[str] = (),
    allow_errors: bool = False,
) -> Trial:
    """Runs a survey on the sessions. Those with no id are called `session_1`, `session_2` and so on.

    Args:
        surveys: A survey, or anything else that `run_surveys` takes.
        packed: Run on a store of the sessions, which drops and redacts what any store would.
        keep: The heavy parts for that store to keep.
        allow_errors: Return errors in `errors`. By default they fail the test, so that a survey which raised does
            not pass for one that found nothing.
    """
    __tracebackhide__ = True
    if not sessions or not all(isinstance(session, SessionBuilder) for session in sessions):
        raise UsageError("try_survey takes a survey and then sessions: try_survey(survey, first, second).")
    log: list[str] = []
    with TemporaryDirectory(prefix="trailsift-trial-") as folder:
        inputs, width = Path(folder, "sessions"), len(str(len(sessions)))
        for number, session in enumerate(sessions, 1):
            session.write(inputs, session.id or f"session_{number:0{width}}")
        if packed or keep:
            pack(inputs, inputs := Path(folder, "store"), keep=keep, jobs=1)
        report = run_surveys(surveys, inputs, jobs=1, log=log.append)
    trial = _trial_of(report, log)
    if report.unreadable or (trial.errors and not allow_errors):
        raise AssertionError(
            "\n".join(["The run failed:", *(each.message for each in report.unreadable), *trial.errors])
        )
    return trial


def _trial_of(report: SurveyReport, log: list[str]) -> Trial:
    asked = {row.id for row in report.surveys if not row.needed_by}
    errors = [*(error for result in report.sessions for error in result.errors), *report.label_errors]
    return Trial(
        findings=[finding for finding in report.findings if finding.survey in asked],
        labels=[label for label in report.labels if label.survey in asked],
        errors=[error.message for error in errors],
        inconclusive=[
            each.reason for result in report.sessions for each in result.inconclusive if each.survey in asked
        ],
        skipped=[result.session.id for result in report.sessions if not asked.isdisjoint(result.skipped)],
        log=log,
        report=report,
    )

"""Reads a report of any kind."""

from trailsift.snapshot.formats.playwright.artifacts import Report, ReportKind
from trailsift.snapshot.formats.playwright.attempts import Attempt, Invocation
from trailsift.snapshot.formats.playwright.blob import read_blob
from trailsift.snapshot.formats.playwright.html_report import read_html_report
from trailsift.snapshot.formats.playwright.json_report import read_json_report
from trailsift.snapshot.formats.playwright.junit_report import read_junit_report

_READERS = {
    ReportKind.BLOB: read_blob,
    ReportKind.HTML: read_html_report,
    ReportKind.JSON: read_json_report,
    ReportKind.JUNIT: read_junit_report,
}
# A worker gets the attempts of one report together, so it need hold only that one.
_latest: dict[bytes, Invocation] = {}


def outline_of(report: Report) -> Invocation:
    """Without steps and output."""
    return _READERS[report.kind](report.file, False)


def in_full(report: Report, position: int) -> Attempt:
    if (run := _latest.get(report.token)) is None:
        _latest.clear()
        run = _latest[report.token] = _READERS[report.kind](report.file, True)
    return run.attempts[position]

"""Playwright as a format: tells its artifacts from other files."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

from trailsift.snapshot.errors import StoreError, UnreadableError
from trailsift.snapshot.formats.format import Discovered, Format, Offer
from trailsift.snapshot.formats.junit import runners
from trailsift.snapshot.formats.playwright.artifacts import TRACE_ZIP, Report, ReportKind, ResultsFolder
from trailsift.snapshot.formats.playwright.attempts import NO_PROJECT, SEPARATOR
from trailsift.snapshot.formats.playwright.files import head_of, is_trace, unzipped
from trailsift.snapshot.inputs.folders import File, Folder
from trailsift.snapshot.rows import RowView

_MAY_BE_A_REPORT = re.compile(r".*\.(json|xml)|report.*\.jsonl|index\.html", re.IGNORECASE)
_LEFT_BY_AN_ATTEMPT = re.compile(r"test-(failed|finished)-\d+\.png|error-context\.md")
_XML_HEAD_BYTES = 4096
_BESIDE = {ReportKind.BLOB: ("resources",), ReportKind.HTML: ("data", "trace")}
# A report that was redirected from standard output may come after the lines of npm or dotenv.
_JSON = re.compile(rb'^(?:\xef\xbb\xbf)?\{\s*"config"\s*:\s*\{', re.MULTILINE)
_JUNIT = re.compile(
    rb'<testsuites id="[^"]*" name="[^"]*" tests="\d+" failures="\d+" skipped="\d+" errors="\d+" time="[^"]*">\s*'
    rb'<testsuite name="[^"]*\.[cm]?[jt]sx?" timestamp="[^"]*" hostname="'
)


class Playwright(Format):
    name = "playwright"
    looks_like = "Playwright's blob, JSON and HTML reports and its traces"

    def claim(self, offer: Offer, batch: Discovered) -> Collection[str]:
        folder, names, is_named = offer
        if not is_named and is_trace(names):
            batch.sources.append(ResultsFolder(folder.path, None, [folder]))
            return names
        claimed = [] if is_named else _claim_results(folder, names, batch)
        claimed += [name for name in names if name == ".last-run.json"]
        for name in names if is_named else filter(_MAY_BE_A_REPORT.fullmatch, names):
            if isinstance(file := folder.child(name), File) and (kind := _kind_of(file)):
                batch.sources.append(Report(file.path, kind, file, None if is_named else folder))
                claimed += [name, *_BESIDE.get(kind, ())]
        return claimed

    def rerun_name(self, session: RowView) -> str:
        """A line for `playwright test --test-list`, or pytest's node id."""
        if session["driver"] == "pytest":
            return runners.rerun_name(session)
        project = "" if session["device"] in (None, NO_PROJECT) else f"[{session['device']}]{SEPARATOR}"
        return f"{project}{session['test_key']}"

    def join(self, batch: Discovered) -> None:
        if any(isinstance(source, Report | ResultsFolder) for source in batch.sources):
            from trailsift.snapshot.formats.playwright.joining import join

            join(batch)


def _claim_results(folder: Folder, names: Sequence[str], batch: Discovered) -> list[str]:
    zips = [folder.child(name) for name in names if TRACE_ZIP.fullmatch(name)]
    traces: list[File | Folder] = [each for each in zips if isinstance(each, File) and _may_be_a_trace(each)]
    if not (others := [name for name in names if _LEFT_BY_AN_ATTEMPT.fullmatch(name)]) and not traces:
        return []
    batch.sources.append(ResultsFolder(traces[0].path if traces else folder.path, folder, traces, others))
    return [*(trace.name for trace in traces), *others, "attachments"]


def _may_be_a_trace(file: File) -> bool:
    """One that is damaged must be known as such to the attempt that it belongs to."""
    with suppress(UnreadableError, OSError):
        return is_trace(unzipped(file).names())
    return True


def _kind_of(file: File) -> ReportKind | None:
    try:
        if file.name.lower().endswith(".xml"):
            return ReportKind.JUNIT if _JUNIT.search(head_of(file, _XML_HEAD_BYTES)) else None
        head = head_of(file)
    except (UnreadableError, StoreError, OSError):
        return None
    if file.name.lower().endswith((".html", ".htm")):
        is_report = b"<title>Playwright Test Report</title>" in head or b"playwrightReportBase64" in head
        return ReportKind.HTML if is_report else None
    if b'"onBlobReportMetadata"' in head[:100]:
        return ReportKind.BLOB
    return ReportKind.JSON if b'"forbidOnly"' in head and _JSON.search(head) else None

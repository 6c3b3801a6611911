"""The HTML report, whose page holds its data as a zip: `report.json`, and a file for each file of tests."""

import re
from base64 import b64decode
from collections.abc import Iterator
from io import BytesIO

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import json_document
from trailsift.snapshot.formats.playwright.attempts import (
    Attempt,
    Invocation,
    Output,
    ReportedStep,
    attachments_of,
    conclude,
    expected_status,
    message_of,
    metadata_of,
    phase_of,
    posix,
    run_tags,
)
from trailsift.snapshot.formats.playwright.calls import is_call_title
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.inputs.input_file import check_whole
from trailsift.snapshot.inputs.zips import Zip
from trailsift.snapshot.jsonio import JsonObject, items, members, text, whole
from trailsift.snapshot.times import epoch_ms

_DATA = re.compile(rb'playwrightReportBase64(?: = "|"[^<>]*>)data:application/zip;base64,([A-Za-z0-9+/=]*)["<]')
_PLUMBING = re.compile(
    r'(?:Before|After) Hooks$|Worker Cleanup$|(?:before|after)(?:Each|All) hook$|fixture: |Fixture "|[Aa]ttach "'
)
_STREAMS = ("stdout", "stderr")


def read_html_report(file: File, in_full: bool) -> Invocation:
    try:
        data = Zip(BytesIO(b64decode(found[1]))) if (found := _DATA.search(file.read())) else None
    except ValueError:
        data = None
    if data is None:
        raise UnreadableError("it is a Playwright HTML report without its data; it may have been cut off")
    report = _document(data, "report.json")
    run = Invocation(
        [], whole(report.get("startTime")), whole(report.get("duration")), tags=run_tags(report.get("metadata"))
    )
    run.errors = [message_of(error) or "" for error in items(report.get("errors"))]
    for listed in map(members, items(report.get("files"))):
        path = posix(text(listed.get("fileName")) or "")
        for test in map(members, items(_document(data, f"{listed.get('fileId')}.json").get("tests"))):
            for result in [members(each) for each in items(test.get("results"))] or [{"status": "skipped"}]:
                run.attempts.append(attempt := _attempt(path, test, result))
                if in_full:
                    attempt.steps = list(_steps(result, file.name, None))
                    attempt.output = list(_output(result, file.name))
    return run


def _document(data: Zip, name: str) -> JsonObject:
    if name not in data.entries:
        raise UnreadableError(f"the data of this Playwright HTML report lacks {name}")
    check_whole(data.entries[name].file_size)
    return members(json_document(b"".join(data.chunks(name))))


def _attempt(file: str, test: JsonObject, result: JsonObject) -> Attempt:
    titles = tuple(text(title) or "" for title in (*items(test.get("path")), test.get("title")))
    retry, start = whole(result.get("retry")) or 0, epoch_ms(result.get("startTime"))
    attempt = Attempt(file, titles, text(test.get("projectName")) or "", retry, start, whole(result.get("duration")))
    attempt.test_id = text(test.get("testId")) or ""
    attempt.metadata = metadata_of(test.get("tags"), result.get("annotations") or test.get("annotations"))
    attempt.attachments = attachments_of(result.get("attachments"))
    status = text(result.get("status"))
    # The report has no expected status, but its verdict on the test settles all but a flaky one.
    is_expected = test.get("outcome") == "expected" and status in ("passed", "failed")
    conclude(attempt, status, status if is_expected else expected_status(attempt.metadata), items(result.get("errors")))
    return attempt


def _steps(parent: JsonObject, file: str, phase: str | None) -> Iterator[ReportedStep]:
    """The report does not say what kind each step is, so its title must."""
    for said in map(members, items(parent.get("steps"))):
        title = " ".join(filter(None, (text(said.get("title")), text(said.get("subtitle")))))
        if not _PLUMBING.match(title):
            is_call = is_call_title(title) and (not said.get("steps") or title.lower().startswith("expect"))
            start, duration = epoch_ms(said.get("startTime")), whole(said.get("duration"))
            step = ReportedStep("call" if is_call else "step", title, file, None, start, duration, phase=phase)
            step.error = message_of(said.get("error"))
            # Equal calls in a row are listed once.
            step.args = {"count": count} if (count := whole(said.get("count")) or 1) > 1 else {}
            yield step
        yield from _steps(said, file, phase or phase_of(title))


def _output(result: JsonObject, file: str) -> Iterator[Output]:
    for each in map(members, items(result.get("attachments"))):
        if each.get("name") in _STREAMS and (body := text(each.get("body"))):
            yield Output(file, None, each["name"], body)

"""Playwright's own JUnit XML. It has one case for all of a test's attempts, which their attachments tell apart."""

import re
from collections.abc import Iterator
from contextlib import suppress

from trailsift.snapshot.formats.junit.document import Case, InnerElement, parse, properties, time_ms
from trailsift.snapshot.formats.junit.mending import as_utf8
from trailsift.snapshot.formats.playwright.artifacts import TRACE_ZIP
from trailsift.snapshot.formats.playwright.attempts import (
    SEPARATOR,
    Attachment,
    Attempt,
    Invocation,
    Output,
    conclude,
    posix,
    retry_in,
)
from trailsift.snapshot.inputs.folders import File

_ATTACHMENT = re.compile(r"\n?\[\[ATTACHMENT\|(.*)\]\]\n?")
_RETRY_HEADING = re.compile(r"^ *Retry #(\d{1,3}) ─*$", re.MULTILINE)
_ATTACHMENT_HEADING = re.compile(r"^ *(?:attachment #\d+: |Error Context: )", re.MULTILINE)
_OTHER_ATTEMPTS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")


def read_junit_report(file: File, in_full: bool) -> Invocation:
    run, document = Invocation(), parse(as_utf8(file.read()))
    for position, case in enumerate(document.cases if document else ()):
        run.start_ms = time_ms(case.suite.attributes.get("timestamp"))
        run.duration_ms = _milliseconds((case.suite.parent or case.suite).attributes.get("time"))
        run.attempts += _attempts(case, str(position), run.start_ms, file.name if in_full else None)
    # Where failures leave their context, an attempt that left nothing was passed over with its serial group.
    if any(each.name == "error-context" for attempt in run.attempts for each in attempt.attachments):
        made = {(each.test_id, each.retry) for each in run.attempts}
        run.attempts = [
            each
            for each in run.attempts
            if each.outcome != "FAILED" or each.reason or each.attachments or (each.test_id, each.retry + 1) not in made
        ]
    return run


def _milliseconds(seconds: str | None) -> int | None:
    with suppress(ValueError, OverflowError):
        return round(float(seconds or "") * 1000)
    return None


def _attempts(case: Case, test_id: str, start_ms: int | None, output_file: str | None) -> Iterator[Attempt]:
    parts, project = case.parts or [], case.suite.attributes.get("hostname", "")
    titles = tuple(case.attributes.get("name", "").removeprefix(f"[{project}] ").split(SEPARATOR))
    others = [part for part in parts if part.tag in _OTHER_ATTEMPTS]
    streams = [
        part for each in (parts, *(other.parts for other in others)) for part in each if part.tag == "system-out"
    ]
    paths = [posix(path) for part in streams for path in _ATTACHMENT.findall(part.text)]
    failure = next((part for part in parts if part.tag in ("failure", "error")), None)
    errors = _errors(failure) if failure else {}
    for retry, other in enumerate(others, 1 if failure else 0):
        errors.setdefault(retry, next((part.text for part in other.parts if part.tag == "stackTrace"), ""))
    last = max(len(others), *errors, *map(_retry_of, paths), 0)
    for retry in range(last + 1):
        attempt = Attempt(posix(case.attributes.get("classname", "")), titles, project, retry, start_ms)
        attempt.test_id, attempt.metadata = test_id, properties(parts)
        attempt.attachments = [_attachment(path) for path in paths if _retry_of(path) == retry]
        if any(part.tag == "skipped" for part in parts):
            conclude(attempt, "skipped", "skipped", ())
        else:
            status = "passed" if retry == last and not failure else "failed"
            is_timeout = errors.get(retry, "").startswith("Test timeout of")
            conclude(attempt, "timedOut" if is_timeout else status, "passed", [errors.get(retry) or None])
        # The case's time and output are those of all its attempts.
        attempt.test_duration_ms = _milliseconds(case.attributes.get("time"))
        attempt.duration_ms = None if last else attempt.test_duration_ms
        attempt.output = list(output_in(parts, output_file)) if output_file and retry == last else []
        yield attempt


def _retry_of(path: str) -> int:
    return retry_in(path.rpartition("/")[0].removesuffix("/attachments"))


def _attachment(path: str) -> Attachment:
    name = path.rpartition("/")[2]
    return Attachment("trace" if TRACE_ZIP.fullmatch(name) else name.removesuffix(".md"), path)


def _errors(failure: InnerElement) -> dict[int, str]:
    """The text is as in the terminal: a heading, and then each attempt's errors, indented."""
    first, *rest = _RETRY_HEADING.split(failure.text.strip().partition("\n")[2])
    sections = {0: first} | dict(zip(map(int, rest[::2]), rest[1::2], strict=True))
    return {
        retry: re.sub(r"(?m)^ {4}", "", _ATTACHMENT_HEADING.split(section, 1)[0]).strip()
        for retry, section in sections.items()
    }


def output_in(parts: list[InnerElement], file: str) -> Iterator[Output]:
    for part in parts:
        if part.tag in ("system-out", "system-err"):
            for line, said in enumerate(part.text.split("\n"), part.line):
                if said and not _ATTACHMENT.fullmatch(said):
                    yield Output(file, line, f"std{part.tag.removeprefix('system-')}", said + "\n")

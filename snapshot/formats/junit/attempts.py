"""Cases as attempts: each is a session or a skip."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter

import msgspec

from trailsift.snapshot.formats.junit import reasons
from trailsift.snapshot.formats.junit.dialects import Setting
from trailsift.snapshot.formats.junit.document import Case, Document, InnerElement, Suite, properties, time_ms

SKIPPED = "SKIPPED"
_FAILURES = ("failure", "error")
# Attempts before the one that the case tells of, and attempts after it.
_EARLIER = ("flakyFailure", "flakyError")
_LATER = ("rerunFailure", "rerunError")
_OUTPUT = ("system-out", "system-err")
_STATED_OUTCOMES = {
    **dict.fromkeys(("notrun", "disabled", "skipped", "skip", "ignored", "suppressed", "pending"), SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure", "error", "errored"), "FAILED"),
    **dict.fromkeys(("canceled", "cancelled", "stopped", "interrupted"), "CANCELLED"),
    "timeout": "TIMEOUT",
    "running": "UNKNOWN",
}
_PYTEST_TEARDOWN = ("failed on teardown", "test teardown failure")
_PYTEST_RERUN = "pytest ran it again, and its JUnit XML does not say why it failed"
_LONGEST_SECONDS = 1e9
# A suite's output is copied to so many of its failed sessions.
_SHARING_OUTPUT = 10


class CaseAttempt(msgspec.Struct, gc=False):
    key: str
    title: str
    setting: Setting
    # Of its case among those of the file. -1 for a failure of the suite itself.
    position: int
    # Of its failure, else of its case.
    line: int
    started_ms: int | None
    duration_ms: int | None
    test_file: str | None
    outcome: str = "PASSED"
    reason: str | None = None
    stack_trace: str | None = None
    # From 1, if it is one of several.
    number: int | None = None
    retries: "CaseAttempt | None" = None
    # None if the file has no element for it.
    output: list[InnerElement] | None = None
    metadata: dict[str, str] | None = None


def attempts_of(document: Document, file_time_ms: int | None) -> list[CaseAttempt]:
    """In the order of the file, but that a retry comes right after what it retries."""
    settings: dict[Suite | None, Setting] = {}
    for suite in document.suites:
        settings[suite] = Setting(suite, settings.get(suite.parent), file_time_ms)
    by_suite: dict[Suite, list[CaseAttempt]] = {suite: [] for suite in document.suites}
    for suite, own in groupby(document.cases, attrgetter("suite")):
        by_suite[suite] += _of_cases(own, settings[suite])
    attempts: list[CaseAttempt] = []
    for suite, found in by_suite.items():
        if failures := [part for part in suite.parts if part.tag in _FAILURES]:
            case = Case({"name": settings[suite].name or "(suite)"}, suite.line, suite, -1, failures)
            found += _of_cases(iter([case]), settings[suite])
        if settings[suite].is_pytest:
            _fail_pytest_reruns(found, suite)
        attempts += _with_repeats_chained(found)
    for suite in reversed(document.suites):
        if output := [part for part in suite.parts if part.tag in _OUTPUT and part.text.strip()]:
            _share(output, by_suite[suite] or attempts)
    return attempts


def _of_cases(cases: Iterator[Case], setting: Setting) -> list[CaseAttempt]:
    attempts = []
    default_class, started, file = setting.default_class, setting.started_ms, setting.file
    for case in cases:
        said = case.attributes
        name = said.get("name", "").strip() or f"(unnamed at line {case.line})"
        class_name = said.get("classname", "").strip() or default_class
        key = f"{class_name}.{name}" if class_name and class_name != name else name
        attempt = CaseAttempt(
            key, name, setting, case.position, case.line, started, _duration_ms(said.get("time")), file
        )
        if case.parts is None and len(said) == 3 and "time" in said and "classname" in said:
            attempts.append(attempt)
        else:
            attempts += _told_in_full(case, attempt)
    return attempts


def _told_in_full(case: Case, attempt: CaseAttempt) -> list[CaseAttempt]:
    said, parts = case.attributes, case.parts or []
    attempt.test_file = said.get("file") or attempt.test_file
    attempt.started_ms = time_ms(said.get("timestamp")) or attempt.started_ms
    for name in ("status", "result"):
        attempt.outcome = _STATED_OUTCOMES.get(said.get(name, "").lower(), attempt.outcome)
    if not parts:
        return [attempt]
    attempt.metadata = properties(parts) or None
    attempt.output = [part for part in parts if part.tag in _OUTPUT] or None
    if failures := [part for part in parts if part.tag in _FAILURES]:
        _fail(attempt, failures)
    elif skip := next((part for part in parts if part.tag == "skipped"), None):
        attempt.outcome, attempt.reason = SKIPPED, reasons.skip_reason(skip)
    earlier = [_other_attempt(attempt, part) for part in parts if part.tag in _EARLIER]
    later = [_other_attempt(attempt, part) for part in parts if part.tag in _LATER]
    # Reruns with no failure beside them came before a pass.
    chain = [*earlier, attempt, *later] if failures else [*earlier, *later, attempt]
    for before, after in pairwise(chain):
        _link(before, after)
    return chain


def _fail(attempt: CaseAttempt, failures: list[InnerElement]) -> None:
    attempt.outcome = attempt.outcome if attempt.outcome in ("TIMEOUT", "CANCELLED") else "FAILED"
    attempt.line = failures[0].line
    attempt.reason, attempt.stack_trace = reasons.reason(failures), reasons.stack_trace(failures)


def _other_attempt(main: CaseAttempt, part: InnerElement) -> CaseAttempt:
    started, duration = time_ms(part.attributes.get("timestamp")), _duration_ms(part.attributes.get("time"))
    output = [each for each in part.parts if each.tag in _OUTPUT] or None
    attempt = msgspec.structs.replace(main, started_ms=started or main.started_ms, duration_ms=duration, output=output)
    _fail(attempt, [part])
    return attempt


def _link(before: CaseAttempt, after: CaseAttempt) -> None:
    if SKIPPED not in (before.outcome, after.outcome):
        before.number = before.number or 1
        after.number, after.retries = before.number + 1, before
        if before.started_ms is not None and after.started_ms is not None:
            after.started_ms = max(after.started_ms, before.started_ms + (before.duration_ms or 0))


def _fail_pytest_reruns(attempts: list[CaseAttempt], suite: Suite) -> None:
    """pytest-rerunfailures leaves a failed attempt as a case with no failure in it, which the suite does not count."""
    listed = [attempt for attempt in attempts if not (attempt.reason or "").startswith(_PYTEST_TEARDOWN)]
    last = {attempt.key: attempt for attempt in listed}
    if len(last) < len(listed) and suite.attributes.get("tests") not in (None, str(len(listed)), str(len(attempts))):
        for attempt in listed:
            if attempt.outcome == "PASSED" and last[attempt.key] is not attempt:
                attempt.outcome, attempt.reason = "FAILED", _PYTEST_RERUN


def _with_repeats_chained(attempts: list[CaseAttempt]) -> list[CaseAttempt]:
    """Gradle, gotestsum, pytest and Xcode write a retry as another case of the same name."""
    failed = {attempt.key for attempt in attempts if attempt.outcome == "FAILED" and attempt.retries is None}
    suspects = [attempt for attempt in attempts if attempt.key in failed] if failed else []
    last: dict[str, CaseAttempt] = {}
    moved: dict[int, CaseAttempt] = {}
    for attempt in suspects:
        before, last[attempt.key] = last.get(attempt.key), attempt
        if before and attempt.number is None and _is_retry(attempt, before):
            _link(before, attempt)
            moved[id(before)] = attempt
    if not moved:
        return attempts
    ordered, following = [], set(map(id, moved.values()))
    for first in attempts:
        each = None if id(first) in following else first
        while each:
            ordered.append(each)
            each = moved.get(id(each))
    return ordered


def _is_retry(attempt: CaseAttempt, before: CaseAttempt) -> bool:
    if before.outcome != "FAILED" or attempt.outcome == SKIPPED or (attempt.reason or "").startswith(_PYTEST_TEARDOWN):
        return False
    return attempt.setting.repeats_only_to_retry(attempt.key.removesuffix(f".{attempt.title}"), attempt.title)


def _share(output: list[InnerElement], attempts: list[CaseAttempt]) -> None:
    """Nothing tells which test printed a suite's output. It goes where it is looked for: to those that failed."""
    ran = [attempt for attempt in attempts if attempt.outcome != SKIPPED]
    for attempt in [each for each in ran if each.outcome != "PASSED"][:_SHARING_OUTPUT] or ran[:1]:
        attempt.output = [*(attempt.output or ()), *output]
        if len(ran) > 1:
            attempt.metadata = {**(attempt.metadata or {}), "output": "of the whole suite"}


def _duration_ms(seconds: str | None) -> int | None:
    if not seconds:
        return None
    try:
        value = float(seconds)
    except ValueError:
        # Surefire once grouped thousands, and some runners write a decimal comma or a unit.
        try:
            value = float(seconds.replace(",", "" if "." in seconds else ".").removesuffix("s"))
        except ValueError:
            return None
    return int(value * 1000 + 0.5) if 0 <= value < _LONGEST_SECONDS else None

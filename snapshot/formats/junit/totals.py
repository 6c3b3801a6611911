"""Holds the totals that a suite claims against the cases that it lists."""

from trailsift.snapshot.formats.junit.document import Document, Suite
from trailsift.snapshot.formats.junit.runners import runner_of


def hiding_failures(document: Document) -> Suite | None:
    claiming = (suite for suite in document.suites[::-1] if _claimed(suite, "failures") or _claimed(suite, "errors"))
    return next((suite for suite in claiming if not _lists_a_failure(document, suite)), None)


def lacking_cases(document: Document) -> Suite | None:
    for suite in document.suites[::-1]:
        listed = suite.end - suite.first
        # pytest counts subtests, and lists only the tests that hold them.
        if _claimed(suite, "tests") > listed and not (listed and runner_of(suite, {}) == "pytest"):
            return suite
    return None


def _claimed(suite: Suite, name: str) -> int:
    count = suite.attributes.get(name, "")
    return int(count) if count.isdecimal() and len(count) < 12 else 0


def _lists_a_failure(document: Document, suite: Suite) -> bool:
    cases = document.cases[suite.first : suite.end]
    if any(part.tag.lower().endswith(("failure", "error")) for case in cases for part in case.parts or ()):
        return True
    inner = (each for each in document.suites if each.parts and suite.first <= each.first <= each.end <= suite.end)
    return any(case.attributes.get("status", "").lower().startswith(("fail", "error")) for case in cases) or any(
        part.tag in ("failure", "error") for each in inner for part in each.parts
    )

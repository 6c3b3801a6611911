"""Holds the totals that a suite claims against the cases that it lists."""

from trailsift.snapshot.formats.junit.document import Document, Suite
from trailsift.snapshot.text import plural


def unlisted_results(document: Document) -> str | None:
    """The line of the first suite that lacks results, and which, as `3: ...`."""
    for suite in reversed(document.suites):
        failed = _claimed(suite, "failures") + _claimed(suite, "errors")
        if failed and not _lists_a_failure(document, suite):
            return f"{suite.line}: a suite counts {plural(failed, 'failure')} but lists none, so no session has it."
    for suite in document.suites:
        claimed, listed = _claimed(suite, "tests"), suite.end - suite.first
        if claimed > listed:
            return f"{suite.line}: a suite counts {plural(claimed, 'test')} but lists {listed:,}. Only those are read."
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

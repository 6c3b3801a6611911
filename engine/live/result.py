"""What a live check answers, and how it words a failure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from trailsift.snapshot.text import cut, one_line
from trailsift.surveys.define.conditions import RuleExplanation
from trailsift.surveys.define.findings import ReportedFinding

_LISTED = 10
_ITEM_LENGTH = 500


class CheckResult(msgspec.Struct, rename="camel", kw_only=True):
    """The answer of a live check. It is true only if the check passed."""

    schema_version: int = 1
    survey: str
    passed: bool
    message: str
    # Empty unless it passed.
    findings: list[ReportedFinding[Any]]
    waited_ms: int

    def __bool__(self) -> bool:
        return self.passed


@dataclass
class Poll:
    """What came of running the survey over one read."""

    # The findings that match `expected`, and those that do not.
    findings: list[ReportedFinding[Any]] = field(default_factory=list)
    others: list[ReportedFinding[Any]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # Why the read is incomplete: for good, and for all that is known now.
    lost: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)


def listed(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    more = [f"and {len(distinct) - _LISTED:,} more"] if len(distinct) > _LISTED else []
    return "; ".join([*(one_line(cut(item, _ITEM_LENGTH)) for item in distinct[:_LISTED]), *more])


def passed(survey: str, findings: list[ReportedFinding[Any]], waited_ms: int) -> CheckResult:
    message = f"{survey} passed: {listed(finding.summary for finding in findings)}"
    return CheckResult(survey=survey, passed=True, message=message, findings=findings, waited_ms=waited_ms)


def failed(survey: str, reason: str, waited_ms: int) -> CheckResult:
    return CheckResult(
        survey=survey, passed=False, message=f"{survey} failed: {reason}", findings=[], waited_ms=waited_ms
    )


def failure_message(
    attempt: Poll, *, found: bool, waited_ms: int, queries: RuleExplanation, details: dict[str, Sequence[str]]
) -> str:
    if attempt.lost:
        headline = "found, but data was lost" if found else "nothing found and data was lost"
    else:
        headline = "found, but the capture is incomplete" if found else f"nothing found in {waited_ms} ms"
    lines = {
        "Lost": attempt.lost,
        "Incomplete": [reason for reason in attempt.incomplete if reason not in attempt.lost],
        "Matched": queries.matched,
        "Missed": queries.missed,
        "Vetoed by": queries.vetoed_by,
        **details,
    }
    return "\n".join([headline, *(f"  {title}: {listed(items)}" for title, items in lines.items() if items)])

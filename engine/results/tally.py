"""What there is to say of a run as a whole, worked out from one session's result at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from trailsift.engine.results.document import SessionResult
from trailsift.snapshot.text import one_line, plural

# How `describe` ends an error that was raised in an author's file.
_PLACE = re.compile(r"[^ (]*:\d+\)\Z")


@dataclass(slots=True)
class Recurring:
    """Something that holds for several sessions, as it was put for the first."""

    first: str
    text: str
    sessions: int = 0


class Tally:
    def __init__(self) -> None:
        self.sessions = self.inconclusive = self.with_problems = 0
        # By survey.
        self.findings: Counter[str] = Counter()
        self.matched: dict[str, list[str]] = {}
        self._errors: dict[tuple[str, str], Recurring] = {}

    def add(self, result: SessionResult) -> None:
        session_id = result.session.id
        self.sessions += 1
        self.inconclusive += bool(result.inconclusive)
        self.with_problems += bool(result.problems)
        if result.findings:
            self.findings.update(surveys := [finding.survey for finding in result.findings])
            for survey in set(surveys):
                self.matched.setdefault(survey, []).append(session_id)
        for error in result.errors:
            # Errors raised at one place are one failure, even if their messages differ.
            place = _PLACE.search(error.message)
            key = error.survey, place[0] if place else error.message.replace(session_id, "")
            self._errors.setdefault(key, Recurring(session_id, error.message)).sessions += 1

    @property
    def failed_surveys(self) -> set[str]:
        return {survey for survey, _ in self._errors}

    def failures(self) -> Iterator[str]:
        """A line for each distinct error, however many sessions it came up in."""
        for (survey, _), error in self._errors.items():
            more = f" and {plural(error.sessions - 1, 'other session')}" if error.sessions > 1 else ""
            yield one_line(f"{survey} failed in {error.first}{more}: {error.text}")

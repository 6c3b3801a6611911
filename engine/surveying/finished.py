"""A run that is over. Its report can be had as objects, or as text a session at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import msgspec

from trailsift.engine.surveying import rendering
from trailsift.engine.surveying.finding import STREAM_PREFIX
from trailsift.engine.surveying.gates import Gates, Verdict
from trailsift.engine.surveying.report import Excluded, SessionResult, SurveyReport
from trailsift.engine.surveying.tally import Tally
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.text import one_line, plural

# JSON never holds this byte as it is.
_HOLE = "\0"


@dataclass
class FinishedRun:
    # The report without its `sessions` and `excluded`.
    outline: SurveyReport
    tally: Tally
    gates: Gates
    # The results that are listed, in the order of their ids.
    sessions: Callable[[], Iterable[SessionResult]]
    excluded: Callable[[], Iterable[Excluded]]

    def report(self) -> SurveyReport:
        return msgspec.structs.replace(self.outline, sessions=list(self.sessions()), excluded=list(self.excluded()))

    def json(self) -> Iterator[str]:
        hole = [msgspec.Raw(_HOLE)]
        start, middle, end = dumps(msgspec.structs.replace(self.outline, sessions=hole, excluded=hole)).split(_HOLE)
        yield start
        yield from _json_items(self.sessions(), at_once=1)
        yield middle
        yield from _json_items(self.excluded(), at_once=1024)
        yield end + "\n"

    def markdown(self, *, evidence: bool) -> Iterator[str]:
        return _as_text(rendering.markdown_lines(self.outline, self.sessions, self.tally.sessions, evidence=evidence))

    def summary(self) -> Iterator[str]:
        return _as_text(rendering.summary_lines(self.outline, self.sessions()))

    def totals(self) -> str:
        tally, labels = self.tally, len(self.outline.labels)
        line = f"Surveyed {plural(tally.sessions, 'session')}: {plural(tally.findings.total(), 'finding')}"
        line += f", {plural(labels, 'label')}" if labels else ""
        line += f", {plural(tally.inconclusive, 'session')} inconclusive" if tally.inconclusive else ""
        line += f", {plural(tally.with_problems, 'session')} with problems" if tally.with_problems else ""
        return f"{line}."

    def failures(self) -> Iterator[str]:
        """A line for each distinct thing that went wrong."""
        outline = self.outline
        yield from self.tally.failures()
        yield from (one_line(f"{error.survey}: {error.message}") for error in outline.label_errors)
        for each in outline.store_errors:
            yield one_line(f"Results of {each.session} were not stored: {each.message}")
        yield from (one_line(f"Unreadable: {each.path}: {each.message}") for each in outline.unreadable)

    def verdict(self, *, require_captures: bool = False, allow_stream_errors: bool = False) -> tuple[int, list[str]]:
        """The exit code, and what there is to say of it."""
        excused = (STREAM_PREFIX,) if allow_stream_errors else ()
        is_sound = self.outline.ok and all(name.startswith(excused) for name in self.tally.failed_surveys)
        gates: list[Verdict] = list(self.gates.verdicts(self.outline.surveys, require_captures=require_captures))
        code = max([0 if is_sound else 2, *(code for code, _ in gates)])
        return code, [*self.failures(), *(one_line(line) for _, line in gates)]


def _json_items(items: Iterable[object], at_once: int) -> Iterator[str]:
    left, comma = iter(items), ""
    while some := list(islice(left, at_once)):
        yield comma + dumps(some)[1:-1]
        comma = ","


def _as_text(lines: Iterator[str]) -> Iterator[str]:
    while some := list(islice(lines, 1024)):
        yield "\n".join(some) + "\n"

"""A run that is over. Its report can be had as objects, or as text a session at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice

import msgspec

from trailsift.engine.handlers.finding import STREAM_PREFIX
from trailsift.engine.output.junit import GateCase, as_junit
from trailsift.engine.results import rendering
from trailsift.engine.results.document import Excluded, SessionResult
from trailsift.engine.results.report import SurveyReport
from trailsift.engine.results.tally import Tally
from trailsift.engine.surveying.gates import Gates, Verdict
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.text import one_line, place_of, plural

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

    def junit(self, *, require_captures: bool = False, allow_stream_errors: bool = False) -> Iterator[str]:
        """A `failure` for each session and label that fails a gate, and an `error` if the run exits 2."""
        found = (each for result in self.sessions() for each in result.findings if each.survey in self.gates.names)
        cases = []
        for (gate, session), findings in groupby(found, lambda finding: (finding.survey, finding.session)):
            lines = [f"{each.summary} ({place_of(each.evidence[0].file, each.evidence[0].line)})" for each in findings]
            cases.append(GateCase(gate, session, "failure", lines[0], "\n".join(lines)))
        labels = (label for label in self.outline.labels if label.survey in self.gates.names)
        cases += [GateCase(label.survey, label.name, "failure", label.name, "\n".join(label.runs)) for label in labels]
        code, reasons = self.verdict(require_captures=require_captures, allow_stream_errors=allow_stream_errors)
        if code == 2:
            cases.append(GateCase("trailsift survey", "verdict", "error", reasons[0], "\n".join(reasons)))
        else:
            cases += [
                GateCase(gate, "no findings") for gate in self.gates.names if all(gate != each.group for each in cases)
            ]
        yield as_junit("trailsift survey", cases) + "\n"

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

"""What the page is handed of the gate, `why` and `explain`: their results, in their own words."""

from collections.abc import Collection, Iterator
from typing import Literal

import msgspec

from trailsift.engine.explain import wording as explain_wording
from trailsift.engine.explain.diagnosis import Clue, Diagnosis
from trailsift.engine.gate import wording as gate_wording
from trailsift.engine.gate.result import GatedPair, GateResult
from trailsift.engine.insights import wording as why_wording
from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.why import Explanation
from trailsift.engine.output.pages import chance
from trailsift.engine.report.batch import Shape
from trailsift.snapshot.text import cut

# Why a test is named by the gate. The first two block, and `known`, `broken` and `flaky` are its excuses.
Standing = Literal["failed", "unfinished", "missing", "known", "broken", "flaky", "retried"]

_TEXT_LENGTH = 300
_MOST_ASSOCIATIONS = 20


class GateRow(Shape):
    standing: Standing
    test: str | None
    target: str | None
    device: str | None
    group: str | None = None
    cause: str | None = None
    step: str | None = None
    owners: list[str] = []
    evidence: Citation | None = None
    # Its excuse, or what comes close to being one.
    remarks: list[str] = []
    link: str | None = None
    clues: list[Clue] = []


class GateAnswer(Shape):
    verdict: Literal["pass", "block", "unknown"]
    headline: str
    totals: str
    has_base: bool
    notes: list[str]
    rows: list[GateRow]


class WhyRow(Shape):
    statement: str
    failing: str
    passing: str
    p: str
    lacks: bool
    example: Citation | None
    remarks: list[str]


class WhyAnswer(Shape):
    failing: int
    passing: int
    rows: list[WhyRow]
    conclusion: str
    notes: list[str]


class ExplainAnswer(Shape):
    clues: list[Clue]
    # Whether it was held against runs that passed. If not, it tells only of the failure and its history.
    compared: bool
    notes: list[str]


class OlderVerdict(Shape, array_like=True):
    """A test's verdict in a build before those that the page covers."""

    build: str | None
    branch: str | None
    target: str | None
    device: str | None
    verdict: str
    duration_ms: int | None


def _cut(text: str | None) -> str | None:
    return text and cut(text, _TEXT_LENGTH)


def _place(citation: Citation | None) -> Citation | None:
    return citation and msgspec.structs.replace(citation, text=None)


def _clue(clue: Clue) -> Clue:
    return Clue(clue.label, cut(clue.text, _TEXT_LENGTH), clue.remark, _place(clue.evidence))


def _gate_row(pair: GatedPair, standing: Standing) -> GateRow:
    return GateRow(
        standing,
        pair.test,
        pair.target,
        pair.device,
        group=pair.group,
        cause=_cut(pair.cause),
        step=_cut(pair.step),
        owners=pair.owners,
        evidence=_place(pair.evidence),
        remarks=[pair.excuse.text] if pair.excuse and not pair.excuse.link else pair.remarks,
        link=pair.excuse.link if pair.excuse else None,
        clues=list(map(_clue, pair.clues)),
    )


def _gate_rows(result: GateResult) -> Iterator[GateRow]:
    yield from (_gate_row(pair, "failed" if pair.verdict == "failed" else "unfinished") for pair in result.blocking)
    yield from (_gate_row(pair, "missing") for pair in result.missing)
    yield from (_gate_row(pair, pair.excuse.kind) for pair in result.excused if pair.excuse)
    yield from (_gate_row(pair, "retried") for pair in result.passed_on_retry)


def gate_answer(result: GateResult, notes: Collection[str]) -> GateAnswer:
    return GateAnswer(
        result.verdict,
        gate_wording.headline(result),
        gate_wording.totals(result),
        result.base_builds > 0,
        [*notes, *(f"Also: {each}" for each in result.doubts[1:]), *result.notes],
        list(_gate_rows(result)),
    )


def no_verdict(reason: str) -> GateAnswer:
    return GateAnswer("unknown", f"CANNOT TELL: {reason}", "", False, [], [])


def why_answer(found: Explanation, notes: Collection[str]) -> WhyAnswer:
    rows = [
        WhyRow(
            cut(why_wording.statement(each), _TEXT_LENGTH),
            str(each.failing),
            str(each.passing),
            chance(each.p),
            each.lacks,
            _place(each.example),
            [cut("".join(line), _TEXT_LENGTH) for line in why_wording.qualifications(each, _MOST_ASSOCIATIONS)],
        )
        for each in found.associations[:_MOST_ASSOCIATIONS]
    ]
    more = [f"These are the clearest {len(rows)} of {len(found.associations):,}."] * (
        len(found.associations) > len(rows)
    )
    conclusion = why_wording.caution(found) if rows else why_wording.NO_ASSOCIATION[found.conclusion]
    return WhyAnswer(found.failing, found.passing, rows, conclusion, [*notes, *more, *found.notes])


def explain_answer(diagnosis: Diagnosis, notes: Collection[str], *, compared: bool) -> ExplainAnswer:
    # The run's page has the whole stack trace.
    clues = explain_wording.clues(msgspec.structs.replace(diagnosis, stack_trace=None))
    return ExplainAnswer(list(map(_clue, clues)), compared, [*notes, *diagnosis.unknown, *diagnosis.notes])

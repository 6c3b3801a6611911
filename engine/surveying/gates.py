"""`--fail-on`: how a survey's results pass or fail a build."""

from collections.abc import Iterator, Sequence
from typing import Any

from trailsift.engine.loading import SurveySet
from trailsift.engine.surveying.finding import applies
from trailsift.engine.surveying.report import SessionResult, SurveyReport
from trailsift.engine.surveying.selection import dependencies_first, select
from trailsift.snapshot.text import plural
from trailsift.surveys import Survey


def gate_verdicts(report: SurveyReport, ran: SurveySet, gates: Sequence[Survey[Any]]) -> Iterator[tuple[int, str]]:
    """An exit code and its reason, for each thing that there is to say about the gates."""
    rows, names = {row.id: row for row in report.surveys}, {each.survey: each.name for each in select(ran.surveys)}
    for gate in dict.fromkeys(gates):
        name = names[gate]
        results = [result for result in report.sessions if applies(gate, result.session, ran.targets)]
        # A filter by target leaves out the surveys for other targets.
        if (row := rows.get(name)) is None or not results:
            yield 0, f"{name} applies to none of these sessions, so it checked nothing."
            continue
        if row.findings:
            yield 1, f"{name} has {plural(row.findings, 'finding')}, first in {row.session_ids[0]}."
        elif row.labels:
            yield 1, f"{name} has {plural(row.labels, 'label')}."
        # A label phase is no surer than the surveys that it draws on.
        for survey in dependencies_first([gate]):
            if doubt := _doubt(names[survey], results):
                yield 2, doubt if survey is gate else f"{name} depends on {names[survey]}. {doubt}"


def _doubt(name: str, results: Sequence[SessionResult]) -> str | None:
    reasons = {
        result.session.id: each.reason for result in results for each in result.inconclusive if each.survey == name
    }
    if not reasons:
        return None
    first, reason = next(iter(reasons.items()))
    return f"{name} is inconclusive in {plural(len(reasons), 'session')}, first in {first}: {reason}"

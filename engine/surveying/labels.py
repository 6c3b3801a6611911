"""Label phases: each runs once over the batch, after the surveys that it depends on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from trailsift.engine.surveying.finding import (
    AUTHOR_ERRORS,
    Targets,
    applies,
    collect,
    data_type_of,
    describe,
)
from trailsift.engine.surveying.report import Citation, LabelName, ReportedLabel, SessionResult, SurveyError
from trailsift.engine.surveying.selection import Selected, dependencies_first
from trailsift.snapshot.errors import UsageError
from trailsift.surveys import Batch, Label, ReportedFinding, Survey
from trailsift.surveys.batch import Outcome
from trailsift.surveys.findings import ReachedLabel
from trailsift.surveys.plain_data import plain, plain_text, typed

Findings = list[ReportedFinding[Any]]


class Labeller:
    def __init__(
        self,
        selected: Sequence[Selected],
        results: Sequence[SessionResult],
        targets: Targets,
        log: Callable[[str], None],
    ) -> None:
        self.labels: list[ReportedLabel] = []
        self.errors: list[SurveyError] = []
        self._names = {each.survey: each.name for each in selected}
        self._results = {result.session.id: result for result in results}
        self._targets = targets
        self._log = log
        self._findings: dict[Survey[Any], Findings] = {}
        # By the identity of each finding that a phase can be handed.
        self._citations: dict[int, Citation] = {}
        self._reached: dict[Survey[Any], list[ReachedLabel]] = {}
        # For each survey whose labels are missing, the one whose phase failed.
        self._failed: dict[Survey[Any], str] = {}

    def run(self) -> None:
        """Fills `labels` and `errors`, and gives each session's result the names of its labels."""
        for survey in dependencies_first(self._names):
            name = self._names[survey]
            if cause := next((self._failed[each] for each in survey.depends_on if each in self._failed), None):
                self._failed[survey] = cause
                self.errors.append(SurveyError(name, f"label phase skipped: it depends on {cause}, which failed"))
            elif survey._label_phase:
                try:
                    self._reached[survey] = self._run_phase(survey)
                except AUTHOR_ERRORS as error:
                    self._failed[survey] = name
                    self.errors.append(SurveyError(name, f"label phase failed: {describe(error, survey._label_phase)}"))
        for label in (label for labels in self._reached.values() for label in labels):
            cited = [self._citations[id(finding)] for finding in label.findings]
            details = label.version, label.type, label.reasoning, label.data
            self.labels.append(ReportedLabel(label.survey, label.name, list(label.runs), cited, *details))
            for run in label.runs:
                self._results[run].labels.append(LabelName(label.survey, label.name, label.type))

    def _findings_of(self, survey: Survey[Any]) -> Findings:
        """Copies with typed data, so that nothing a phase does to them changes the report."""
        if survey not in self._findings:
            name, declared, counts = self._names[survey], data_type_of(survey), Counter[str]()
            copies = self._findings[survey] = []
            for each in (each for result in self._results.values() for each in result.findings if each.survey == name):
                data = plain(each.data)
                copies.append(msgspec.structs.replace(each, data=typed(data, declared) if declared else data))
                self._citations[id(copies[-1])] = Citation(name, each.session, counts[each.session], each.summary)
                counts[each.session] += 1
        return self._findings[survey]

    def _run_phase(self, survey: Survey[Any]) -> list[ReachedLabel]:
        assert survey._label_phase
        name = self._names[survey]
        sessions = [each.session for each in self._results.values() if applies(survey, each.session, self._targets)]
        positions = {session.id: position for position, session in enumerate(sessions)}
        handed: set[int] = set()

        def in_scope(findings: Sequence[ReportedFinding[Any]]) -> Findings:
            kept = [finding for finding in findings if finding.session in positions]
            handed.update(map(id, kept))
            return kept

        def outcome(dependency: Survey[Any]) -> Outcome[Any]:
            labels = [
                replace(
                    label, findings=kept, runs=[run for run in label.runs if run in positions], data=plain(label.data)
                )
                for label in self._reached.get(dependency, ())
                if (kept := in_scope(label.findings))
            ]
            return Outcome(in_scope(self._findings_of(dependency)), labels)

        dependencies = {dependency: outcome(dependency) for dependency in survey.depends_on}
        batch = Batch(
            in_scope(self._findings_of(survey)), sessions, lambda text: self._log(f"[{name}] {text}"), dependencies
        )
        merged: dict[tuple[str, str], tuple[Label, dict[int, ReportedFinding[Any]]]] = {}
        for label in collect(survey._label_phase(batch), Label):
            cited = _checked(label, handed)
            merged.setdefault((label.type or "", label.name), (label, {}))[1].update(cited)
        return [
            ReachedLabel(
                survey=name,
                name=plain_text(label.name),
                type=label.type and plain_text(label.type),
                reasoning=None if label.reasoning is None else plain_text(str(label.reasoning)),
                data=plain(label.data),
                findings=list(cited.values()),
                runs=sorted({finding.session for finding in cited.values()}, key=positions.__getitem__),
                version=survey.version,
            )
            for label, cited in merged.values()
        ]


def _checked(label: Label, handed: set[int]) -> dict[int, ReportedFinding[Any]]:
    """The findings that a valid label cites, by identity."""
    if not isinstance(label.name, str) or not label.name.strip():
        raise UsageError(f"A label's name is a string that is not blank, not {label.name!r}.")
    if not isinstance(label.type, str | None):
        raise UsageError(f"A label's type is a string, not {label.type!r}.")
    findings = [label.findings] if isinstance(label.findings, ReportedFinding) else label.findings
    cited = {id(finding): finding for finding in findings}
    if not cited:
        raise UsageError(f"The label {label.name!r} cites no findings.")
    if not handed.issuperset(cited):
        raise UsageError(f"The label {label.name!r} cites something that the batch did not give it. Pass no copies.")
    return cited

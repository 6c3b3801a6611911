"""Label phases: each runs once over the batch, after the surveys that it depends on."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from trailsift.engine.handlers.finding import (
    AUTHOR_ERRORS,
    Targets,
    applies,
    collect,
    data_type_of,
    describe,
)
from trailsift.engine.handlers.selection import Selected, dependencies_first
from trailsift.engine.results.document import CitedFinding, LabelName, ReportedLabel, SessionResult, SurveyError
from trailsift.engine.surveying.job import SurveyedSession
from trailsift.snapshot.errors import UsageError
from trailsift.surveys import Batch, Label, ReportedFinding, Summary, Survey
from trailsift.surveys.define.definition import Outcome, definition_of
from trailsift.surveys.define.findings import ReachedLabel
from trailsift.surveys.records.plain_data import plain, plain_text, typed

Findings = list[ReportedFinding[Any]]


class _LazyBatch(Batch[Any]):
    """Lists its sessions only for a phase that asks, since there may be millions."""

    def defer_sessions(self, sessions: Iterator[Summary]) -> None:
        vars(self)["_unlisted"] = sessions
        del vars(self)["sessions"]

    @cached_property
    def sessions(self) -> Sequence[Summary]:
        return list(vars(self)["_unlisted"])


# Unlike `sys.intern`, this lets go of its strings.
_shared = lru_cache(maxsize=1 << 14)(str)


def _sharing_text(finding: ReportedFinding[Any], session_id: str) -> ReportedFinding[Any]:
    """Most of a finding's strings recur in others, and one copy of each is enough."""
    finding.survey, finding.session, finding.summary = _shared(finding.survey), session_id, _shared(finding.summary)
    finding.version = finding.version and _shared(finding.version)
    for each in finding.evidence:
        each.kind, each.file, each.summary = _shared(each.kind), _shared(each.file), _shared(each.summary)
        for key, value in (each.detail or {}).items():
            if each.detail and type(value) is str:
                each.detail[key] = _shared(value)
    return finding


class Labeller:
    def __init__(
        self,
        selected: Sequence[Selected],
        sessions: Callable[[], Iterable[SurveyedSession]],
        targets: Targets,
        log: Callable[[str], None],
    ) -> None:
        self.labels: list[ReportedLabel] = []
        self.errors: list[SurveyError] = []
        self._names = {each.survey: each.name for each in selected}
        self._sessions = sessions
        # Only the findings that some phase is handed are held, with the summaries of their sessions.
        phased = [survey for survey in self._names if definition_of(survey).label_phase]
        self._held: dict[str, Findings] = {self._names[each]: [] for each in dependencies_first(phased)}
        self._summaries: dict[str, Summary] = {}
        self._targets = targets
        self._log = log
        self._findings: dict[Survey[Any], Findings] = {}
        # By the identity of each finding that a phase can be handed.
        self._citations: dict[int, CitedFinding] = {}
        self._reached: dict[Survey[Any], list[ReachedLabel]] = {}
        # For each survey whose labels are missing, the one whose phase failed.
        self._failed: dict[Survey[Any], str] = {}

    def add(self, result: SessionResult) -> None:
        """Takes over a session's findings, so that nothing a phase does to them changes the report."""
        for finding in result.findings:
            if (held := self._held.get(finding.survey)) is not None:
                held.append(_sharing_text(finding, result.session.id))
                self._summaries[result.session.id] = result.session

    def run(self) -> None:
        """Fills `labels` and `errors`."""
        for survey in dependencies_first(self._names):
            name = self._names[survey]
            if cause := next((self._failed[each] for each in survey.depends_on if each in self._failed), None):
                self._failed[survey] = cause
                self.errors.append(SurveyError(name, f"label phase skipped: it depends on {cause}, which failed"))
            elif phase := definition_of(survey).label_phase:
                try:
                    self._reached[survey] = self._run_phase(survey, phase)
                except AUTHOR_ERRORS as error:
                    self._failed[survey] = name
                    self.errors.append(SurveyError(name, f"label phase failed: {describe(error, phase)}"))
        for label in (label for labels in self._reached.values() for label in labels):
            cited = [self._citations[id(finding)] for finding in label.findings]
            details = label.version, label.type, label.reasoning, label.data
            self.labels.append(ReportedLabel(label.survey, label.name, list(label.runs), cited, *details))

    def names_by_session(self) -> dict[str, list[LabelName]]:
        names: dict[str, list[LabelName]] = {}
        for label in self.labels:
            for run in label.runs:
                names.setdefault(run, []).append(LabelName(label.survey, label.name, label.type))
        return names

    def _findings_of(self, survey: Survey[Any]) -> Findings:
        """With their data as the type that the survey declares."""
        if survey not in self._findings:
            name, declared, counts = self._names[survey], data_type_of(survey), Counter[str]()
            self._findings[survey] = self._held[name]
            for each in self._held[name]:
                each.data = typed(each.data, declared) if declared else each.data
                self._citations[id(each)] = CitedFinding(name, each.session, counts[each.session], each.summary)
                counts[each.session] += 1
        return self._findings[survey]

    def _run_phase(self, survey: Survey[Any], phase: Callable[[Batch[Any]], Any]) -> list[ReachedLabel]:
        name = self._names[survey]
        scope = {session.id for session in self._summaries.values() if applies(survey, session, self._targets)}
        handed: set[int] = set()

        def in_scope(findings: Sequence[ReportedFinding[Any]]) -> Findings:
            kept = [finding for finding in findings if finding.session in scope]
            handed.update(map(id, kept))
            return kept

        def outcome(dependency: Survey[Any]) -> Outcome[Any]:
            labels = [
                replace(label, findings=kept, runs=[run for run in label.runs if run in scope], data=plain(label.data))
                for label in self._reached.get(dependency, ())
                if (kept := in_scope(label.findings))
            ]
            return Outcome(in_scope(self._findings_of(dependency)), labels)

        dependencies = {dependency: outcome(dependency) for dependency in survey.depends_on}
        batch = _LazyBatch(
            in_scope(self._findings_of(survey)), (), lambda text: self._log(f"[{name}] {text}"), dependencies
        )
        summaries = (each.result.session for each in self._sessions())
        batch.defer_sessions(each for each in summaries if applies(survey, each, self._targets))
        merged: dict[tuple[str, str], tuple[Label, dict[int, ReportedFinding[Any]]]] = {}
        for label in collect(phase(batch), Label):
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
                runs=sorted({finding.session for finding in cited.values()}),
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

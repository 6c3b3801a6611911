"""Runs a report's surveys, and puts what they found in the terms of the page."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec

from trailsift.engine.handlers.finding import STREAM_PREFIX
from trailsift.engine.loading import Surveys, SurveySet, as_survey_set, load_surveys
from trailsift.engine.report.batch import BatchListing, LabelRow, Problem, RunWarning, SurveyRow
from trailsift.engine.report.overview import positions_of
from trailsift.engine.report.run_parts import Place
from trailsift.engine.report.sessions import Sessions
from trailsift.engine.results.report import SurveyReport
from trailsift.engine.surveying.runner import run_surveys
from trailsift.snapshot import jsonio
from trailsift.snapshot.errors import TrailsiftError
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.inputs.paths import Input
from trailsift.snapshot.privacy.redaction import Redaction
from trailsift.snapshot.privacy.values import Secrets
from trailsift.snapshot.text import cut, plural
from trailsift.surveys import Evidence, ReportedFinding, Survey

Value = TypeVar("Value")

WARNING_SECONDS = 600
_BUILT_IN = " (built-in)"
_MOST_WARNINGS = 50
_LONGEST_WARNING = 500


class ShownFinding(msgspec.Struct):
    survey: str
    summary: str
    evidence: list[Evidence]
    data: object


@dataclass
class Surveyed:
    # Only if surveys were asked for.
    report: SurveyReport | None = None
    # By the position of their run.
    findings: dict[int, list[ShownFinding]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def cited_lines(self, position: int) -> list[Place]:
        evidence = (item for finding in self.findings.get(position, ()) for item in finding.evidence)
        return list(dict.fromkeys((item.file, item.line) for item in evidence))

    def files(self) -> dict[str, bytes]:
        if self.report is None:
            return {}
        texts = {"surveys.md": self.report.to_markdown(), "surveys.json": self.report.to_json()}
        return {name: f"{text}\n".encode() for name, text in texts.items()}


def chosen_surveys(
    paths: Iterable[Input], names: Sequence[str], everything: bool, trailmaps: Iterable[Input], warnings: bool
) -> SurveySet | None:
    """What the command line asks for. Named surveys come with the warning surveys that were loaded beside them."""
    if not (paths or names or everything or trailmaps):
        return None
    loaded = load_surveys(paths, trailmaps=trailmaps)
    if everything:
        return _with_builtin(loaded, only_warnings=False)
    if names:
        beside = [each for each in loaded.surveys if each.warning and warnings]
        return replace(loaded, surveys=list(dict.fromkeys([*loaded.only(names).surveys, *beside])), notes=())
    return loaded


def _with_builtin(loaded: SurveySet, *, only_warnings: bool) -> SurveySet:
    taken = {each.name for each in loaded.surveys}
    builtin = (each for each in load_surveys(builtin=True).surveys if each.warning or not only_warnings)
    return replace(loaded, surveys=[*loaded.surveys, *(each for each in builtin if each.name not in taken)])


def survey_batch(
    batch: BatchListing,
    sessions: Sessions,
    asked: Surveys | None,
    *,
    warnings: bool,
    redaction: Redaction | None,
    jobs: int | None,
) -> Surveyed:
    """Adds the surveys, labels and warnings to the batch. A warning survey's failure is told, and fails nothing."""
    surveyed = Surveyed()

    def add(report: SurveyReport, ending: str = "") -> None:
        if redaction:
            _redact(report, redaction, sessions.secrets)
        _add_to_batch(batch, report, surveyed, ending)
        _tell_failures(batch, report, surveyed, ending)

    chosen = as_survey_set(() if asked is None else asked)
    if chosen.surveys:
        surveyed.notes += chosen.notes
        run = _with_builtin(chosen, only_warnings=True) if warnings else chosen
        surveyed.report = run_surveys(run, sessions.paths, filter=sessions.filter, jobs=jobs, log=surveyed.notes.append)
        add(surveyed.report)
        _note_replaced(chosen, surveyed)
        # A survey that merely has a built-in warning's name keeps that name in `surveys.json`, and hides nothing.
        hidden = _namesakes(chosen, that_warn=False) if warnings else []
        if hidden and (report := _run_warnings(hidden, batch, sessions, jobs, surveyed)):
            add(report, _BUILT_IN)
    elif warnings and (report := _run_warnings(None, batch, sessions, jobs, surveyed)):
        add(report)
    notes = (note for note in surveyed.notes if note not in sessions.notes)
    surveyed.notes = [redaction.text(note) if redaction else note for note in notes]
    return surveyed


def _namesakes(loaded: SurveySet, *, that_warn: bool) -> list[Survey[Any]]:
    """The built-in warning surveys whose names are taken by others, which are warning surveys or are not."""
    builtin = load_surveys(builtin=True).surveys
    taken = {each.name for each in loaded.surveys if each not in builtin and each.warning == that_warn}
    return [each for each in builtin if each.warning and each.name in taken]


def _note_replaced(loaded: SurveySet, surveyed: Surveyed) -> None:
    for each in _namesakes(loaded, that_warn=True):
        surveyed.notes.append(f"Your warning survey {each.name} runs in place of the built-in one of that name.")


def _all_warnings(surveyed: Surveyed) -> SurveySet:
    workspace = load_surveys()
    loaded = replace(workspace, surveys=[each for each in workspace.surveys if each.warning])
    _note_replaced(loaded, surveyed)
    return _with_builtin(loaded, only_warnings=True)


def _run_warnings(
    only: Sequence[Survey[Any]] | None, batch: BatchListing, sessions: Sessions, jobs: int | None, surveyed: Surveyed
) -> SurveyReport | None:
    """Runs `only` these built-in surveys, or else all the built-in warnings and the workspace's."""
    deadline = time.monotonic() + WARNING_SECONDS

    def check_time(done: int, total: int) -> None:
        if done < total and time.monotonic() > deadline:
            raise TrailsiftError(f"They took over {WARNING_SECONDS // 60} minutes. Name them with --survey to wait.")

    if not batch.runs:
        return None
    try:
        loaded = SurveySet(only) if only else _all_warnings(surveyed)
        builtin = load_surveys(builtin=True).surveys
        has_own = any(each not in builtin for each in loaded.surveys)
        # The built-in ones read captures, and so have nothing to say of a bare result.
        only_recorded = not has_own and len(sessions.containers) < sessions.database.session_count
        if has_own or sessions.containers:
            return run_surveys(
                loaded,
                sessions.paths,
                filter=SessionFilter(session_ids=sessions.containers) if only_recorded else sessions.filter,
                reuse=True,
                jobs=jobs,
                log=lambda line: None,
                progress=check_time,
                only_findings=True,
            )
    except TrailsiftError as error:
        batch.problems.append(Problem("Warning surveys", f"were not run. {error}"))
        surveyed.notes.append(f"The warning surveys were not run. {error}")
    return None


def _redact(report: SurveyReport, redaction: Redaction, secrets: Mapping[str, Sequence[str]]) -> None:
    """A survey of a directory knows nothing of its secret values, and an author may copy any text into a finding."""

    def hidden(value: Value, session_ids: Iterable[str]) -> Value:
        before = jsonio.dumps(value)
        after = redaction.hide(before, "json", Secrets(each for id in session_ids for each in secrets.get(id, ())))
        return value if after == before else msgspec.json.decode(after, type=type(value))

    report.sessions = [hidden(result, [result.session.id]) for result in report.sessions]
    report.labels = [hidden(label, label.runs) for label in report.labels]
    report.label_errors = [hidden(error, secrets) for error in report.label_errors]


def _telling_apart(evidence: Evidence) -> dict[str, Any] | None:
    """Of its detail, only what picks it out among the records at its place."""
    name = {"objective": "step", "screen-text": "text"}.get(evidence.kind)
    return {name: evidence.detail.get(name)} if name and evidence.detail else None


def _for_page(finding: ReportedFinding[Any], ending: str) -> ShownFinding:
    evidence = [msgspec.structs.replace(item, detail=_telling_apart(item)) for item in finding.evidence]
    return ShownFinding(finding.survey + ending, finding.summary, evidence, finding.data or None)


def _add_to_batch(batch: BatchListing, report: SurveyReport, surveyed: Surveyed, ending: str) -> None:
    """`ending` is added to the name of each survey."""
    positions = positions_of(batch.runs)

    def among(session_ids: Iterable[str]) -> list[int]:
        return sorted(positions[each] for each in session_ids if each in positions)

    rows = {
        row.id: SurveyRow(row.id + ending, row.description, row.warning, row.findings, among(row.session_ids), [], [])
        for row in report.surveys
    }
    for result in report.sessions:
        # A folder may have gained a session since it was first read.
        if (position := positions.get(result.session.id)) is None:
            continue
        run = batch.runs[position]
        run.findings += len(result.findings)
        if result.findings:
            surveyed.findings.setdefault(position, []).extend(_for_page(each, ending) for each in result.findings)
        warned = [(each.survey + ending, each.summary) for each in result.findings if rows[each.survey].warning]
        for error in result.errors:
            # A derived stream that fails is named `stream:NAME`, and has no row of its own.
            rows.setdefault(error.survey, SurveyRow(error.survey, None, False, 0, [], [], []))
            rows[error.survey].errors.append((position, error.message))
            if error.survey.startswith(STREAM_PREFIX):
                warned.append((error.survey, error.message))
        added = (RunWarning(survey, cut(summary, _LONGEST_WARNING)) for survey, summary in warned)
        run.warnings = sorted([*run.warnings, *added], key=lambda each: each.survey)[:_MOST_WARNINGS]
        for undecided in result.inconclusive:
            rows[undecided.survey].inconclusive.append((position, undecided.reason))
    batch.surveys = [*(batch.surveys or ()), *rows.values()]
    batch.labels = batch.labels or []
    for label in report.labels:
        cited = (each for each in label.findings if each.session in positions)
        findings = [(positions[each.session], each.survey + ending, each.index) for each in cited]
        about = label.type, label.reasoning, label.data
        batch.labels.append(LabelRow(label.survey + ending, label.name, among(label.runs), findings, *about))


def _tell_failures(batch: BatchListing, report: SurveyReport, surveyed: Surveyed, ending: str) -> None:
    excused = {row.id for row in report.surveys if row.warning}

    def tell(survey: str, message: str) -> None:
        batch.problems.append(Problem(survey + ending, message))
        fails = report is surveyed.report and survey not in excused
        (surveyed.problems if fails else surveyed.notes).append(f"{survey}{ending} {message}")

    errors = [(result.session.id, error) for result in report.sessions for error in result.errors]
    for survey, count in Counter(error.survey for _, error in errors).items():
        session_id, first = next(each for each in errors if each[1].survey == survey)
        tell(survey, f"failed in {plural(count, 'session')}, such as {session_id}: {first.message}")
    for error in report.label_errors:
        tell(error.survey, f"failed in its label phase: {error.message}")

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
from trailsift.surveys import ReportedFinding

Value = TypeVar("Value")

WARNING_SECONDS = 600
_MOST_WARNINGS = 50
_LONGEST_WARNING = 500


@dataclass
class Surveyed:
    # Only if surveys were asked for.
    report: SurveyReport | None = None
    # By the position of their run.
    findings: dict[int, list[dict[str, Any]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def cited_lines(self, position: int) -> list[tuple[str, int]]:
        evidence = (item for finding in self.findings.get(position, ()) for item in finding["evidence"])
        return [(item.file, item.line) for item in evidence if item.kind == "device-log" and item.line is not None]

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
    chosen = as_survey_set(() if asked is None else asked)
    if chosen.surveys:
        surveyed.notes += chosen.notes
        chosen = _with_builtin(chosen, only_warnings=True) if warnings else chosen
        report = run_surveys(chosen, sessions.paths, filter=sessions.filter, jobs=jobs, log=surveyed.notes.append)
    elif not (warnings and batch.runs and (found := _run_warnings(batch, sessions, jobs, surveyed))):
        return surveyed
    else:
        report = found
        # Nothing but the page is made of these.
        report.sessions = [each for each in found.sessions if each.findings or each.errors or each.inconclusive]
    surveyed.notes = [note for note in surveyed.notes if note not in sessions.notes]
    if redaction:
        _redact(report, redaction, sessions.secrets)
        surveyed.notes = list(map(redaction.text, surveyed.notes))
    surveyed.report = report if chosen.surveys else None
    _add_to_batch(batch, report, surveyed)
    _tell_failures(batch, report, surveyed)
    return surveyed


def _run_warnings(batch: BatchListing, sessions: Sessions, jobs: int | None, surveyed: Surveyed) -> SurveyReport | None:
    deadline = time.monotonic() + WARNING_SECONDS

    def check_time(done: int, total: int) -> None:
        if done < total and time.monotonic() > deadline:
            raise TrailsiftError(f"They took over {WARNING_SECONDS // 60} minutes. Name them with --survey to wait.")

    try:
        loaded = load_surveys()
        builtin = load_surveys(builtin=True).surveys
        own = [each for each in loaded.surveys if each.warning and each not in builtin]
        # The built-in ones read captures, and so have nothing to say of a bare result.
        only_recorded = not own and len(sessions.containers) < sessions.database.session_count
        if own or sessions.containers:
            loaded = _with_builtin(replace(loaded, surveys=own), only_warnings=True)
            return run_surveys(
                loaded,
                sessions.paths,
                filter=SessionFilter(session_ids=sessions.containers) if only_recorded else sessions.filter,
                reuse=True,
                jobs=jobs,
                log=lambda line: None,
                progress=check_time,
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


def _for_page(finding: ReportedFinding[Any]) -> dict[str, Any]:
    evidence = [msgspec.structs.replace(item, detail=None) for item in finding.evidence]
    return {"survey": finding.survey, "summary": finding.summary, "evidence": evidence, "data": finding.data or None}


def _add_to_batch(batch: BatchListing, report: SurveyReport, surveyed: Surveyed) -> None:
    positions = positions_of(batch.runs)

    def among(session_ids: Iterable[str]) -> list[int]:
        return sorted(positions[each] for each in session_ids if each in positions)

    rows = {
        row.id: SurveyRow(row.id, row.description, row.warning, row.findings, among(row.session_ids), [], [])
        for row in report.surveys
    }
    for result in report.sessions:
        # A folder may have gained a session since it was first read.
        if (position := positions.get(result.session.id)) is None:
            continue
        run = batch.runs[position]
        run.findings = len(result.findings)
        if result.findings:
            surveyed.findings[position] = list(map(_for_page, result.findings))
        warned = sorted((each for each in result.findings if rows[each.survey].warning), key=lambda each: each.survey)
        run.warnings = [RunWarning(each.survey, cut(each.summary, _LONGEST_WARNING)) for each in warned]
        for error in result.errors:
            # A derived stream that fails is named `stream:NAME`, and has no row of its own.
            rows.setdefault(error.survey, SurveyRow(error.survey, None, False, 0, [], [], []))
            rows[error.survey].errors.append((position, error.message))
            if error.survey.startswith(STREAM_PREFIX):
                run.warnings.append(RunWarning(error.survey, cut(error.message, _LONGEST_WARNING)))
        del run.warnings[_MOST_WARNINGS:]
        for doubt in result.inconclusive:
            rows[doubt.survey].inconclusive.append((position, doubt.reason))
    batch.surveys = list(rows.values())
    batch.labels = [
        LabelRow(
            label.survey,
            label.name,
            among(label.runs),
            [
                (positions[each.session], each.survey, each.index)
                for each in label.findings
                if each.session in positions
            ],
            label.type,
            label.reasoning,
            label.data,
        )
        for label in report.labels
    ]


def _tell_failures(batch: BatchListing, report: SurveyReport, surveyed: Surveyed) -> None:
    excused = {row.id for row in report.surveys if row.warning}

    def tell(survey: str, message: str) -> None:
        batch.problems.append(Problem(survey, message))
        fails = surveyed.report is not None and survey not in excused
        (surveyed.problems if fails else surveyed.notes).append(f"{survey} {message}")

    errors = [(result.session.id, error) for result in report.sessions for error in result.errors]
    for survey, count in Counter(error.survey for _, error in errors).items():
        session_id, first = next(each for each in errors if each[1].survey == survey)
        tell(survey, f"failed in {plural(count, 'session')}, such as {session_id}: {first.message}")
    for error in report.label_errors:
        tell(error.survey, f"failed in its label phase: {error.message}")

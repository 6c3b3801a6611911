"""A survey report as Markdown, and as a line for each session."""

from collections.abc import Callable, Iterable, Iterator

from trailsift.engine.results.coverage_rendering import coverage_markdown, coverage_summary
from trailsift.engine.results.document import LabelName, ReportDocument, ReportedLabel, SessionResult, SurveyRow
from trailsift.snapshot.jsonio import dumps
from trailsift.snapshot.text import markdown, markdown_code, markdown_table, one_line, place_of, plural
from trailsift.surveys import Summary

_PROBLEMS_SHOWN = 5


def markdown_lines(
    report: ReportDocument, sessions: Callable[[], Iterable[SessionResult]], total: int, *, evidence: bool
) -> Iterator[str]:
    """`sessions` stands in for the report's own, and `total` also counts those that are not listed."""
    counts = f"{plural(total, 'session')}, {plural(len(report.surveys), 'survey')}"
    yield from ("# Session survey report", "", f"{counts}, generated {report.generated_at}", "")
    yield from _survey_table(report, total)
    if report.labels or report.label_errors:
        yield from ("", "## Labels")
        yield from _labels(report, sessions())
    if report.waypoints:
        yield from ("", *coverage_markdown(report.waypoints))
    yield from ("", "## Sessions")
    if report.unlisted:
        yield from ("", f"Not listed: {plural(report.unlisted, 'session')} with no findings.")
    for result in sessions():
        yield from _session(result, evidence)
    if report.unreadable:
        yield from ("", "## Unreadable", "")
        yield from (f"- {markdown(each.path)}: {markdown(each.message)}" for each in report.unreadable)


def _survey_table(report: ReportDocument, total: int) -> Iterator[str]:
    has_labels = bool(report.labels or report.label_errors)
    headers = ["Survey", "Scope", "Sessions", "Findings", *["Labels"] * has_labels, "Description"]
    rows = []
    for row in sorted(report.surveys, key=lambda row: (-row.sessions_matched, row.id)):
        matched = f"{row.sessions_matched}/{total}"
        cells = [markdown(row.id), row.scope, matched, row.findings, *[row.labels] * has_labels, _description(row)]
        rows.append(cells)
    yield from ("## Surveys", "", *markdown_table(headers, rows))


def _description(row: SurveyRow) -> str:
    needed = (
        f" (needed by {', '.join(row.needed_by)}; {plural(row.reused or 0, 'session')} reused)" if row.needed_by else ""
    )
    return markdown(f"{'Warning: ' * row.warning}{row.description or ''}{needed}".strip())


def _label_name(label: LabelName | ReportedLabel) -> str:
    return f"{label.type}: {label.name}" if label.type else label.name


def _heading(session: Summary) -> str:
    return markdown(f"{session.id} — {session.title}" if session.title else session.id)


def _labels(report: ReportDocument, sessions: Iterable[SessionResult]) -> Iterator[str]:
    labelled = {run for label in report.labels for run in label.runs}
    headings = {result.session.id: _heading(result.session) for result in sessions if result.session.id in labelled}
    for label in report.labels:
        source = f"From **{markdown(label.survey)}**, {plural(len(label.runs), 'run')}."
        yield from (
            "",
            f"### {markdown(_label_name(label))}",
            "",
            f"{source} {markdown(label.reasoning or '')}".strip(),
            "",
        )
        by_run: dict[str, list[str]] = {run: [] for run in label.runs}
        for cited in label.findings:
            by_run[cited.session].append(f"  - **{markdown(cited.survey)}** — {markdown(cited.summary)}")
        for run, findings in by_run.items():
            yield from (f"- {headings[run]}", *findings)
    if report.label_errors:
        yield ""
    yield from (f"- ⚠️ **{markdown(error.survey)}** {markdown(error.message)}" for error in report.label_errors)


def _session(result: SessionResult, evidence: bool) -> Iterator[str]:
    session = result.session
    facts = [
        session.outcome,
        session.platform,
        " ".join(filter(None, (session.app_id, session.app_version))),
        session.has_network_capture and "network",
        plural(len(session.event_streams), "stream"),
    ]
    yield from ("", f"### {_heading(session)}", "", markdown(" · ".join(fact for fact in facts if fact)), "")
    if not result.findings:
        yield "_No findings._"
    for finding in result.findings:
        data = f" {markdown_code(dumps(finding.data))}" if finding.data else ""
        yield f"- **{markdown(finding.survey)}** — {markdown(finding.summary)}{data}"
        for item in finding.evidence if evidence else ():
            yield f"  - {markdown(item.kind)}: {markdown(item.summary)} {markdown_code(item.location)}"
    yield from (f"- ⚠️ {markdown(error.survey)} threw: {markdown(error.message)}" for error in result.errors)
    yield from (
        f"- ❔ {markdown(each.survey)} is inconclusive: {markdown(each.reason)}" for each in result.inconclusive
    )
    for problem in result.problems[:_PROBLEMS_SHOWN]:
        yield f"- Problem in {markdown_code(place_of(problem.file, problem.line))}: {markdown(problem.message)}"
    if len(result.problems) > _PROBLEMS_SHOWN:
        yield f"- {plural(len(result.problems) - _PROBLEMS_SHOWN, 'more problem')}, listed in the JSON report"
    if result.labels:
        yield from ("", f"Labels: {markdown(', '.join(map(_label_name, result.labels)))}")


def summary_lines(report: ReportDocument, sessions: Iterable[SessionResult]) -> Iterator[str]:
    yield one_line(f"SURVEYS   {', '.join(f'{row.id} ({row.scope})' for row in report.surveys)}")
    for result in sessions:
        line = f"{result.session.outcome:9} {result.session.id} → "
        line += ", ".join(dict.fromkeys(finding.survey for finding in result.findings)) or "-"
        if result.labels:
            line += f" [{', '.join(map(_label_name, result.labels))}]"
        if result.errors:
            line += f" ({plural(len(result.errors), 'error')})"
        if result.inconclusive:
            line += f" (inconclusive: {', '.join(dict.fromkeys(each.survey for each in result.inconclusive))})"
        yield one_line(line)
    yield from (one_line(f"LABELS    {error.survey}: {error.message}") for error in report.label_errors)
    if report.waypoints:
        yield from map(one_line, coverage_summary(report.waypoints))

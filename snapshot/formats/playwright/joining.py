"""Turns artifacts into attempts, so that each counts once, with all that is known of it."""

import posixpath
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import groupby, pairwise

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.format import Discovered, Note, counted, why_unreadable
from trailsift.snapshot.formats.junit.source import JUnitSource
from trailsift.snapshot.formats.playwright.artifacts import Artifact, Report, ReportKind, ResultsFolder
from trailsift.snapshot.formats.playwright.attempts import (
    SKIPPED,
    Attachment,
    Attempt,
    Invocation,
    in_folder_name,
    retry_in,
)
from trailsift.snapshot.formats.playwright.bare import Bare, bare_attempt, name_by_siblings, project_in_folder
from trailsift.snapshot.formats.playwright.files import ERROR_CONTEXT, find, shared_folders, size_of
from trailsift.snapshot.formats.playwright.pytest_cases import PytestCases
from trailsift.snapshot.formats.playwright.reports import outline_of
from trailsift.snapshot.formats.playwright.runs import Invocations
from trailsift.snapshot.formats.playwright.source import AttemptSource, session_id
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.text import cut, one_line

# How long after its attempt a trace may begin. It is a millisecond or so, but older traces begin with their first step.
_TRACE_LAG_MS = 3000
_CLOCK_SLACK_MS = 50


def join(batch: Discovered) -> None:
    reports = [source for source in batch.sources if isinstance(source, Report)]
    results = [source for source in batch.sources if isinstance(source, ResultsFolder)]
    batch.sources[:] = [source for source in batch.sources if not isinstance(source, Artifact)]
    joiner = _Joiner(batch, results)
    for report in sorted(reports, key=lambda report: -report.kind):
        joiner.add(report)
    batch.sources += joiner.finished()


class _Joiner:
    def __init__(self, batch: Discovered, results: list[ResultsFolder]) -> None:
        self._batch = batch
        self._runs = Invocations()
        self._reports: dict[Report, Invocation] = {}
        self._notes: list[Note] = []
        # Each with an artifact of its run.
        self._sources: dict[AttemptSource, Hashable] = {}
        self._known: dict[Hashable, AttemptSource] = {}
        # By test and project: each report that has it, and how long all its attempts took there.
        self._tests: dict[tuple[str, str], list[tuple[Report, int]]] = {}
        self._unclaimed = dict.fromkeys(results)
        self._bare: dict[ResultsFolder, Bare] = {}
        self._damaged: dict[ResultsFolder, str] = {}
        self._by_folder: dict[str, list[ResultsFolder]] = {}
        for each in results:
            self._by_folder.setdefault(each.folder_name, []).append(each)
            try:
                self._bare |= {each: bare_attempt(each)} if each.traces else {}
            except (UnreadableError, OSError) as error:
                self._damaged[each] = str(error)
        name_by_siblings(self._bare)
        self._by_start = sorted(self._bare, key=self._start_of)

    def _start_of(self, results: ResultsFolder) -> int:
        return self._bare[results].attempt.start_ms or 0

    def add(self, report: Report) -> None:
        """The fullest kinds come first."""
        try:
            run = outline_of(report)
        except Exception as error:
            reason = str(error) if isinstance(error, ValueError) else why_unreadable(error)
            self._batch.unreadable.append(Unreadable(report.path, reason))
            return
        self._say_what_is_wrong(report, run)
        tests: dict[str, list[tuple[int, Attempt]]] = {}
        for position, attempt in enumerate(run.attempts):
            tests.setdefault(attempt.test_id, []).append((position, attempt))
        if report.kind == ReportKind.JUNIT:
            tests = {name: test for name, test in tests.items() if not self._is_told_elsewhere(test[0][1], run)}
        if tests or report.kind != ReportKind.JUNIT:
            self._reports[report] = run
        twins: Counter[Hashable] = Counter()
        for test in tests.values():
            first, before = test[0][1], None
            took = sum(attempt.duration_ms or 0 for _, attempt in test)
            if report.kind != ReportKind.JUNIT:
                self._tests.setdefault((first.key, first.project), []).append((report, took))
            ran = [each for each in test if each[1].outcome != SKIPPED]
            for position, attempt in test:
                attempt.start_ms = attempt.start_ms or run.start_ms
                # As Playwright counts, a test is skipped only if none of its attempts ran.
                if attempt.outcome == SKIPPED and (ran or attempt is not first):
                    self._results_of(attempt, report, run)
                    continue
                identity = attempt.key, attempt.project, attempt.retry, attempt.start_ms, attempt.duration_ms
                twins[identity] += 1
                source = self._source((identity, twins[identity]), report, position, attempt)
                self._attach(source, attempt, report, run)
                source.earlier, before = source.earlier or before, source

    def _say_what_is_wrong(self, report: Report, run: Invocation) -> None:
        if run.damage:
            self._batch.unreadable.append(Unreadable(report.path, f"{run.damage}, so some attempts may be missing"))
        if run.errors:
            first = one_line(cut(run.errors[0].partition("\n")[0], 200)).replace("{}", "{ }")
            self._notes.append(
                Note(f"{{}} told of an error outside any test, so tests may be missing: {first}", "report")
            )
        elif not run.attempts and not run.damage:
            self._notes.append(Note("Found no test in {} of Playwright's.", "report"))

    def _is_told_elsewhere(self, attempt: Attempt, junit: Invocation) -> bool:
        """JUnit XML has the time at which it was begun: in the run, or when its shards were merged."""
        for report, took in self._tests.get((attempt.key, attempt.project), ()):
            run, written = self._reports[report], junit.start_ms or 0
            start = run.start_ms or 0
            if start <= written <= start + (run.duration_ms or 0):
                return True
            # A merged run lasts as long as all its shards, and its tests took what they took in each.
            is_merged = run.shard is not None or run.duration_ms == junit.duration_ms
            if (
                is_merged
                and start <= written
                and took == (attempt.test_duration_ms or took * (attempt.outcome == SKIPPED))
            ):
                return True
        return False

    def _source(self, identity: Hashable, report: Report, position: int, attempt: Attempt) -> AttemptSource:
        if source := self._known.get(identity):
            self._runs.merge(self._sources[source], report)
            source.tags = report.tags | source.tags
            return source
        source = self._known[identity] = AttemptSource(report.path, attempt, report, position, tags=report.tags)
        self._sources[source] = report
        return source

    def _attach(self, source: AttemptSource, attempt: Attempt, report: Report, run: Invocation) -> None:
        results = self._results_of(attempt, report, run)
        if results and results.traces and results.traces not in source.traces:
            source.traces.append(results.traces)
            if report.kind == ReportKind.JUNIT and results in self._bare:
                attempt.start_ms = self._start_of(results) or attempt.start_ms
        names: Counter[str] = Counter()
        for attachment in attempt.attachments:
            name = _file_name(attachment, names)
            if (file := _file_of(attachment, report, results)) is None:
                continue
            if attachment.name != "trace":
                source.attachments.setdefault(name, file)
            elif [file] not in source.traces:
                source.traces.append([file])

    def _results_of(self, attempt: Attempt, report: Report, run: Invocation) -> ResultsFolder | None:
        """Claims the attempt's own folder in `test-results`, and any copies of it."""
        start = attempt.start_ms or 0
        end = start + _TRACE_LAG_MS + ((run.duration_ms or 0) if report.kind == ReportKind.JUNIT else 0)
        fitting = self._named_by(attempt, report, range(start - _CLOCK_SLACK_MS, end))
        if not fitting and (report.kind != ReportKind.JUNIT or attempt.outcome == SKIPPED):
            first = bisect_left(self._by_start, start - _CLOCK_SLACK_MS, key=self._start_of)
            near = self._by_start[first : bisect_right(self._by_start, end, key=self._start_of)]
            fitting = [each for each in near if self._is_trace_of(each, attempt, report)]
            fitting.sort(key=lambda each: self._distance(each, start, report))
        if not fitting:
            return None
        found, *others = fitting
        copies = [each for each in others if each in self._bare and self._start_of(each) == self._start_of(found)]
        for each in (found, *copies):
            self._unclaimed.pop(each, None)
            self._runs.merge(report, self._run_folder(each))
        return found

    def _distance(self, results: ResultsFolder, start: int, report: Report) -> tuple[int, int, int]:
        """The nearest in time fits best. Where two runs overlap too closely for that, the nearest folder does."""
        apart = abs(self._start_of(results) - start)
        return max(apart, _CLOCK_SLACK_MS), -shared_folders(results.path, report.path), apart

    def _named_by(self, attempt: Attempt, report: Report, times: range) -> list[ResultsFolder]:
        """Best first. Every run uses the same names, so a trace's time must fit, and any other folder's tags."""
        names = (_place_of(each.path)[0] for each in attempt.attachments)
        named = next((self._by_folder[name] for name in names if name in self._by_folder), [])
        fitting = [
            each
            for each in named
            if (self._start_of(each) in times if each in self._bare else each.tags == report.tags)
        ]
        fitting = fitting if report.kind in (ReportKind.JSON, ReportKind.JUNIT) else []
        return sorted(fitting, key=lambda each: (each not in self._bare, -shared_folders(each.path, report.path)))

    def _is_trace_of(self, results: ResultsFolder, attempt: Attempt, report: Report) -> bool:
        project, folder = in_folder_name(attempt.project), results.folder_name
        if (in_folder := project_in_folder(attempt, folder)) is not None:
            return in_folder == project and retry_in(folder) == attempt.retry
        own = next((each for each in attempt.attachments if each.name == "trace"), None)
        if own and (file := _file_of(own, report, None)):
            return file.size == size_of(results.traces[0])
        said = self._bare[results].attempt
        return own is not None and said.titles == attempt.titles and attempt.file.endswith(said.file)

    def _run_folder(self, results: ResultsFolder) -> Hashable:
        """A runner empties its output folder when it starts, so all that is in one is of one run."""
        bare = self._bare.get(results)
        is_in_place = bare and (bare.is_in_place or (not bare.is_named and results.folder is not None))
        return results.home.rpartition("/")[0] if is_in_place else results

    def finished(self) -> list[AttemptSource]:
        self._add_bare_traces()
        self._batch.notes += self._runs.merge_shards(self._reports)
        self._runs.tag(((artifact, source) for source, artifact in self._sources.items()), self._reports)
        twins: Counter[str] = Counter()
        for source in sorted(self._sources, key=lambda source: source.attempt.duration_ms or 0):
            plain = session_id(source.attempt, source.attempt.start_ms)
            source.id = session_id(source.attempt, source.attempt.start_ms, twins[plain])
            twins[plain] += 1
            # A path names one source, and a report gives many.
            source.path += f"#{source.id}" if source.report else ""
        self._batch.notes += counted(self._notes)
        return list(self._sources)

    def _add_bare_traces(self) -> None:
        by_run: dict[Hashable, list[AttemptSource]] = {}
        for results, source in self._bare_sources():
            self._sources[source] = run = self._run_folder(results)
            by_run.setdefault(run, []).append(source)
        cases = PytestCases([source for source in self._batch.sources if isinstance(source, JUnitSource)])
        for sources in by_run.values():
            if of_pytest := [each for each in sources if not each.attempt.file and "-py-" in each.attempt.key]:
                cases.name(of_pytest)
            in_order = sorted(sources, key=lambda each: (each.attempt.key, each.attempt.project, each.attempt.retry))
            for _, same in groupby(in_order, lambda each: (each.attempt.key, each.attempt.project)):
                chain = list(same)
                if [each.attempt.retry for each in chain] == list(range(len(chain))):
                    for earlier, later in pairwise(chain):
                        later.earlier = earlier
            if alone := sum(not each.is_of_pytest for each in sources):
                said = "Read {} without a report. Attempts that left no trace are unknown."
                self._notes.append(Note(said, "Playwright trace", alone))

    def _bare_sources(self) -> Iterator[tuple[ResultsFolder, AttemptSource]]:
        seen: dict[Hashable, AttemptSource] = {}
        for results in self._unclaimed:
            if results in self._damaged:
                self._batch.unreadable.append(Unreadable(results.path, self._damaged[results]))
            elif results in self._bare:
                attempt = self._bare[results].attempt
                source = AttemptSource(results.path, attempt, traces=[results.traces], tags=results.tags)
                if seen.setdefault((attempt.start_ms, attempt.key, size_of(results.traces[0])), source) is source:
                    for name in results.others:
                        if results.folder and (file := find(results.folder, name)):
                            source.attachments[ERROR_CONTEXT if name.endswith(".md") else f"attachments/{name}"] = file
                    if self._bare[results].lacks_annotations:
                        said = "In {} of an older Playwright, a skip looks like a pass and test.fail() like a failure."
                        self._notes.append(Note(f"{said} Pack the run's report too.", "trace"))
                    yield results, source
            elif not self._reports:
                self._notes.append(Note("Passed over {} of Playwright's with neither a trace nor a report.", "folder"))


def _place_of(path: str) -> tuple[str, str]:
    """The name of the attempt's folder that an attachment was written in, and its path there."""
    parts = path.split("/")
    depth = 2 if parts[-2:-1] == ["attachments"] else 1
    return "".join(parts[-depth - 1 : -depth]), "/".join(parts[-depth:])


def _file_of(attachment: Attachment, report: Report, results: ResultsFolder | None) -> File | None:
    if report.kind in (ReportKind.BLOB, ReportKind.HTML):
        return find(report.folder, attachment.path) if report.folder else None
    folder, path = _place_of(attachment.path)
    return find(results.folder, path) if results and results.folder and results.folder_name == folder else None


def _file_name(attachment: Attachment, earlier: Counter[str]) -> str:
    """Blob and HTML reports name files by their content, so the attachment's own name is used."""
    stem, ending = (
        in_folder_name(attachment.name.rpartition(".")[0] or attachment.name),
        posixpath.splitext(attachment.path)[1],
    )
    earlier[stem] += 1
    return f"attachments/{stem}{f'-{earlier[stem]}' if earlier[stem] > 1 else ''}{ending}"

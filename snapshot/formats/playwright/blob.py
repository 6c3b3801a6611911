"""The blob report: the events that a reporter got, one on each line."""

from base64 import b64decode
from contextlib import suppress

from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.playwright.attempts import (
    Attempt,
    Invocation,
    Output,
    ReportedStep,
    attachments_of,
    conclude,
    kind_of,
    message_of,
    metadata_of,
    phase_of,
    posix,
    run_tags,
    shard_of,
)
from trailsift.snapshot.formats.playwright.files import AttemptFiles
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.jsonio import JsonObject, items, members, text, whole
from trailsift.snapshot.problems import Problems

NEWEST_VERSION = 2
_STEP_EVENT = b'{"method":"onStep'


def read_blob(file: File, in_full: bool) -> Invocation:
    reader, problems = _Reader(file.name, in_full), Problems()
    lines = CaptureFile(file.name, problems, "logs")
    for first_line, block in lines.blocks(AttemptFiles(file.path, [], {file.name: file})):
        if not in_full:
            # Nine lines in ten are of steps. An empty object keeps the others on their lines.
            block = b"\n".join([b"{}" if line.startswith(_STEP_EVENT) else line for line in block.split(b"\n")])
        for line, event in zip(*lines.rows(block, first_line), strict=True):
            if event := members(event):
                reader.take(text(event.get("method")), members(event.get("params")), line)
    if problems.gaps:
        reader.run.damage = problems.gaps[0].reason
    elif not reader.has_ended:
        reader.run.damage = "it stops before the end of the run"
    return reader.finished()


class _Reader:
    def __init__(self, name: str, in_full: bool) -> None:
        self.run = Invocation()
        self.has_ended = False
        self._name = name
        self._in_full = in_full
        # By test id: an attempt that has only what is known before the test runs, and the test as it was declared.
        self._tests: dict[str, tuple[Attempt, JsonObject]] = {}
        self._attempts: dict[str | None, Attempt] = {}
        self._open_steps: dict[str | None, ReportedStep] = {}
        self._phases: dict[str | None, str | None] = {}

    def take(self, method: str | None, params: JsonObject, line: int) -> None:
        attempt, result = self._attempts.get(text(params.get("resultId"))), members(params.get("result"))
        match method:
            case "onStepBegin" if attempt:
                self._begin_step(attempt, members(params.get("step")), line)
            case "onStepEnd":
                self._end_step(members(params.get("step")))
            case "onTestBegin":
                self._begin(text(params.get("testId")) or "", result)
            case "onTestEnd":
                self._end(members(params.get("test")), result)
            case "onAttach" if attempt:
                attempt.attachments += attachments_of(params.get("attachments"))
            case "onStdIO" if attempt and self._in_full:
                attempt.output.append(Output(self._name, line, text(params.get("type")) or "stdout", _data(params)))
            case "onProject":
                project = members(params.get("project"))
                for suite in map(members, items(project.get("suites"))):
                    self._declare(suite, text(project.get("name")) or "", posix(text(suite.get("title")) or ""), ())
            case "onBlobReportMetadata":
                if (version := whole(params.get("version")) or 0) > NEWEST_VERSION:
                    raise UnreadableError(
                        f"it is a Playwright blob report of version {version}, and the newest that this trailsift "
                        f"reads is {NEWEST_VERSION}. Upgrade trailsift, or pack the run's JSON or HTML report"
                    )
                self.run.shard = shard_of(params.get("shard"))
            case "onConfigure":
                self.run.tags = run_tags(members(params.get("config")).get("metadata"))
            case "onError":
                self.run.errors.append(message_of(params.get("error")) or "")
            case "onEnd":
                self.run.start_ms, self.run.duration_ms = whole(result.get("startTime")), whole(result.get("duration"))
                self.has_ended = True

    def _declare(self, suite: JsonObject, project: str, file: str, titles: tuple[str, ...]) -> None:
        # Version 1 lists a suite's tests and suites apart.
        for entry in (members(each) for key in ("entries", "suites", "tests") for each in items(suite.get(key))):
            path = (*titles, text(entry.get("title")) or "")
            if test_id := text(entry.get("testId")):
                self._tests[test_id] = Attempt(file, path, project, 0, None, test_id=test_id), entry
            else:
                self._declare(entry, project, file, path)

    def _begin(self, test_id: str, result: JsonObject) -> None:
        if test_id in self._tests:
            test, _ = self._tests[test_id]
            retry, start = whole(result.get("retry")) or 0, whole(result.get("startTime"))
            attempt = Attempt(test.file, test.titles, test.project, retry, start, test_id=test_id)
            self._attempts[text(result.get("id"))] = attempt

    def _end(self, test: JsonObject, result: JsonObject) -> None:
        if attempt := self._attempts.get(text(result.get("id"))):
            _, declared = self._tests[attempt.test_id]
            annotations = (each.get("annotations") for each in (declared, test, result))
            attempt.metadata = metadata_of(declared.get("tags"), *annotations)
            attempt.duration_ms = whole(result.get("duration"))
            attempt.attachments += attachments_of(result.get("attachments"))
            status, expected = text(result.get("status")), text(test.get("expectedStatus"))
            conclude(attempt, status, expected, items(result.get("errors")))

    def _begin_step(self, attempt: Attempt, said: JsonObject, line: int) -> None:
        step_id, parent, title = text(said.get("id")), text(said.get("parentStepId")), text(said.get("title")) or ""
        self._phases[step_id] = phase = self._phases.get(parent) if parent else phase_of(title)
        if kind := kind_of(text(said.get("category"))):
            step = ReportedStep(kind, title, self._name, line, whole(said.get("startTime")), phase=phase)
            step.args = members(said.get("params"))
            if subtitle := text(said.get("subtitle")):
                step.title = f"{title} {subtitle}"
            attempt.steps.append(step)
            self._open_steps[step_id] = step

    def _end_step(self, said: JsonObject) -> None:
        self._phases.pop(text(said.get("id")), None)
        if step := self._open_steps.pop(text(said.get("id")), None):
            step.duration_ms, step.error = whole(said.get("duration")), message_of(said.get("error"))

    def finished(self) -> Invocation:
        self.run.attempts = list(self._attempts.values())
        begun = {attempt.test_id for attempt in self.run.attempts}
        for test, declared in self._tests.values():
            # In a damaged report, the test may well have run.
            if test.test_id not in begun and not self.run.damage:
                test.metadata = metadata_of(declared.get("tags"), declared.get("annotations"))
                conclude(test, "skipped", None, ())
                self.run.attempts.append(test)
        return self.run


def _data(params: JsonObject) -> str:
    data = text(params.get("data")) or ""
    with suppress(ValueError):
        return b64decode(data).decode(errors="replace") if params.get("isBase64") else data
    return data

"""The JSON report. Of an attempt's steps it has only those of `test.step`, and not when they began."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from trailsift.snapshot.formats.lines import json_document
from trailsift.snapshot.formats.playwright.attempts import (
    Attempt,
    Invocation,
    Output,
    ReportedStep,
    attachments_of,
    conclude,
    message_of,
    metadata_of,
    posix,
    run_tags,
    shard_of,
)
from trailsift.snapshot.formats.playwright.files import as_utf8
from trailsift.snapshot.inputs.folders import File
from trailsift.snapshot.jsonio import JsonObject, items, members, text, whole
from trailsift.snapshot.times import epoch_ms

_START = re.compile(rb'^(?:\xef\xbb\xbf)?(\{\s*"config"\s*:\s*\{)', re.MULTILINE)


def read_json_report(file: File, in_full: bool) -> Invocation:
    data = as_utf8(file.read())
    report = members(json_document(data[found.start(1) :] if (found := _START.search(data)) else data))
    config, stats = members(report.get("config")), members(report.get("stats"))
    run = Invocation([], epoch_ms(stats.get("startTime")), whole(stats.get("duration")), shard_of(config.get("shard")))
    run.tags = run_tags(config.get("metadata"))
    run.errors = [message_of(error) or "" for error in items(report.get("errors"))]
    for suite in map(members, items(report.get("suites"))):
        for titles, spec in _specs(suite, ()):
            for test in map(members, items(spec.get("tests"))):
                path, project = posix(text(suite.get("title")) or ""), text(test.get("projectName")) or ""
                test_id = str(len(run.attempts))
                for result in [members(each) for each in items(test.get("results"))] or [{"status": "skipped"}]:
                    retry, start = whole(result.get("retry")) or 0, epoch_ms(result.get("startTime"))
                    attempt = Attempt(path, titles, project, retry, start, test_id=test_id)
                    _fill(attempt, spec, test, result)
                    if in_full:
                        attempt.steps = list(_steps(result, file.name))
                        attempt.output = list(_output(result, file.name))
                    run.attempts.append(attempt)
    return run


def _specs(suite: JsonObject, titles: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], JsonObject]]:
    for spec in map(members, items(suite.get("specs"))):
        yield (*titles, text(spec.get("title")) or ""), spec
    for inner in map(members, items(suite.get("suites"))):
        yield from _specs(inner, (*titles, text(inner.get("title")) or ""))


def _fill(attempt: Attempt, spec: JsonObject, test: JsonObject, result: JsonObject) -> None:
    attempt.duration_ms = whole(result.get("duration"))
    attempt.metadata = metadata_of(spec.get("tags"), result.get("annotations") or test.get("annotations"))
    attempt.attachments = attachments_of(result.get("attachments"))
    errors = items(result.get("errors")) or [result.get("error")]
    conclude(attempt, text(result.get("status")), text(test.get("expectedStatus")), errors)


def _steps(parent: JsonObject, file: str) -> Iterator[ReportedStep]:
    for said in map(members, items(parent.get("steps"))):
        title, duration = text(said.get("title")) or "", whole(said.get("duration"))
        yield ReportedStep("step", title, file, None, None, duration, message_of(said.get("error")))
        yield from _steps(said, file)


def _output(result: JsonObject, file: str) -> Iterator[Output]:
    for stream in ("stdout", "stderr"):
        for chunk in map(members, items(result.get(stream))):
            with suppress(ValueError):
                said = text(chunk.get("text")) or b64decode(text(chunk.get("buffer")) or "").decode(errors="replace")
                yield Output(file, None, stream, said)

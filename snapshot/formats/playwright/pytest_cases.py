"""Gives pytest-playwright's traces the names and results that pytest's JUnit XML has for them."""

import re
import unicodedata
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from trailsift.snapshot.ci import build_of
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.junit import attempts as junit
from trailsift.snapshot.formats.junit.document import Document, parse, time_ms
from trailsift.snapshot.formats.junit.mending import as_utf8
from trailsift.snapshot.formats.junit.source import JUnitSource
from trailsift.snapshot.formats.playwright.attempts import Attempt
from trailsift.snapshot.formats.playwright.files import shared_folders
from trailsift.snapshot.formats.playwright.junit_report import output_in
from trailsift.snapshot.formats.playwright.source import AttemptSource

_ZONE = re.compile(r"(?:Z|[+-]\d\d:?\d\d)$")
_DAY_MS = 86_400_000
_SLACK_MS = 5000


class _File(NamedTuple):
    source: JUnitSource
    document: Document
    # Each test's attempts, by `_letters`.
    tests: dict[str, list[junit.CaseAttempt]]


def _letters(name: str) -> str:
    """A trace's title is a slug of the test's node id. This is what the two share with a case's class and name."""
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", name).lower())


def _title(source: AttemptSource) -> str:
    return _letters(source.attempt.key.replace("-py-", "-", 1))


class PytestCases:
    def __init__(self, sources: list[JUnitSource]) -> None:
        self._sources = sources
        self._files: dict[str, _File | None] = {}

    def name(self, traced: list[AttemptSource]) -> None:
        """Takes the attempts of one run's traces out of its JUnit XML. Those with no trace stay there."""
        files = (self._file(source) for source in self._sources if source.tags == traced[0].tags)
        if not (fitting := [file for file in files if file and _may_be_of(file, traced)]):
            return
        fitting.sort(key=lambda file: -shared_folders(file.source.path, traced[0].path))
        for title, same in groupby(sorted(traced, key=_title), _title):
            if (file := next((file for file in fitting if title in file.tests), None)) is None:
                continue
            told, sources = file.tests[title], list(same)
            # Older releases of the plugin write every attempt to one folder, where the last one's trace stays.
            is_numbered = any(source.attempt.retry for source in sources) or told[-1].outcome == "PASSED"
            for source in sources:
                retry = source.attempt.retry if is_numbered else len(told) - 1
                if retry < len(told) and told[retry].position not in file.source.without:
                    _tell(source, told[retry], retry, file.source.file.name)
                    file.source.without |= {told[retry].position}

    def _file(self, source: JUnitSource) -> _File | None:
        if source.path not in self._files:
            self._files[source.path] = None
            # Its own source says what is wrong with it.
            with suppress(UnreadableError):
                if document := parse(as_utf8(source.file.read())):
                    self._files[source.path] = file = _File(source, document, {})
                    for each in junit.attempts_of(document, source.file.modified_ms):
                        earlier = file.tests.setdefault(_letters(each.key), [])
                        earlier += [each] if each.position >= 0 and (each.retries or not earlier) else []
        return self._files[source.path]


def _may_be_of(file: _File, traced: list[AttemptSource]) -> bool:
    if (source := next((each for each in traced if file.tests.get(_title(each))), None)) is None:
        return False
    suite = file.document.cases[file.tests[_title(source)][0].position].suite
    stamp, began = suite.inherited("timestamp") or "", source.attempt.start_ms
    with suppress(ValueError):
        if began and (start := time_ms(stamp)):
            # Older releases of pytest write the local time, with no zone.
            slack = _SLACK_MS if _ZONE.search(stamp) else _DAY_MS
            return start - slack <= began <= start + float(suite.inherited("time") or "inf") * 1000 + slack
    return True


def _tell(source: AttemptSource, told: junit.CaseAttempt, retry: int, file: str) -> None:
    said, metadata = source.attempt, told.metadata or {}
    source.attempt = attempt = Attempt(
        told.test_file or "", (told.title,), told.setting.device or "", retry, said.start_ms
    )
    attempt.given_key, attempt.outcome, attempt.reason = told.key, told.outcome, told.reason
    attempt.duration_ms, attempt.output = told.duration_ms, list(output_in(told.output or [], file))
    attempt.metadata = {name: value for name, value in metadata.items() if not name.startswith("playwright_")}
    # The build that the file's other cases get, if the user names none.
    source.run_tags = {"build": day} if (day := build_of({}, None, told.started_ms)) else {}
    source.is_of_pytest = True

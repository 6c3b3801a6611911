"""One live check: read what is new, run the survey, and decide whether to pass, fail or wait."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from trailsift.engine.handlers.finding import describe, run_handler
from trailsift.engine.handlers.selection import own_streams
from trailsift.engine.live.expected import Expected
from trailsift.engine.live.needs import only_asks_presence, rule_queries
from trailsift.engine.live.phases import signs_so_far, window_start
from trailsift.engine.live.result import CheckResult, Poll, failed, failure_message, listed, passed
from trailsift.engine.live.source import LiveSource
from trailsift.engine.live.view import Evaluation, LiveReader
from trailsift.snapshot.captures import is_analytics, is_in_app_network
from trailsift.snapshot.errors import TrailsiftError
from trailsift.snapshot.formats.growing.capture import GrowingSession
from trailsift.snapshot.formats.growing.files import GrowingFiles
from trailsift.snapshot.formats.growing.logs import RunLogs
from trailsift.snapshot.problems import Gap, Problems
from trailsift.surveys.define.conditions import RuleExplanation
from trailsift.surveys.define.definition import Survey, definition_of
from trailsift.surveys.query.queries import query_for
from trailsift.surveys.session import blind_spots

# Looking at the files costs a few system calls, and works on any file system, which notifications do not.
POLL_SECONDS = 0.01
# The survey runs again this often even if nothing has arrived.
IDLE_SECONDS = 0.5
TIME_WINDOWS = ("trailhead", "trail")


class SurveyRaised(TrailsiftError):
    def __init__(self, survey: Survey[Any], session_id: str, raised: BaseException) -> None:
        error = describe(raised, definition_of(survey).handler)
        super().__init__(f"Survey {survey.name} failed on session {session_id}: {error}")
        self.raised = raised


def milliseconds_since(start: float) -> int:
    return round((time.monotonic() - start) * 1000)


class Check:
    def __init__(
        self,
        survey: Survey[Any],
        since: str,
        expected: Expected,
        log: Callable[[str], None],
        files: GrowingFiles,
        logs: RunLogs,
        capture: GrowingSession,
    ) -> None:
        self._survey = survey
        self._definition = definition_of(survey)
        self._since = since
        self._expected = expected
        self._log = log
        self._files = files
        self._logs = logs
        self._capture = capture
        self._streams = own_streams(survey)
        self._queries = rule_queries(survey)
        self._presence_only = only_asks_presence(survey) and expected.is_settled
        # What a handler or a derived stream will ask cannot be known, so it is taken to rest on both captures.
        opaque = self._definition.rule is None or self._streams
        self._assumed = [query_for("network", {}), query_for("analytics", {})] if opaque else []
        # These stay for the whole check, even if their files go.
        self._markers = Problems()
        self._files.note_losses(self._markers)
        self._logged: set[str] = set()
        self._source = LiveSource(files, logs, capture, math.inf if since in TIME_WINDOWS else None)
        self._evaluation = self._new_evaluation()

    def run(self, start: float, wait_ms: float) -> CheckResult:
        name, deadline = self._survey.name, start + wait_ms / 1000
        read_at = time.monotonic()
        self._read()
        while True:
            attempt = self._attempt()
            if self._passes(attempt) and not self._presence_only:
                # A veto may have landed on a stream that was read before the one that held the match.
                self._read()
                attempt = self._attempt()
            waited_ms = milliseconds_since(start)
            if attempt.errors:
                return failed(name, listed(attempt.errors), waited_ms)
            if self._passes(attempt):
                return passed(name, attempt.findings, waited_ms)
            if attempt.lost or read_at >= deadline:
                return failed(name, self._explained(attempt, waited_ms), waited_ms)
            read_at = self._wait(deadline)

    def _passes(self, attempt: Poll) -> bool:
        complete = not (attempt.lost or attempt.incomplete)
        return bool(attempt.findings) and not attempt.errors and (self._presence_only or complete)

    def _wait(self, deadline: float) -> float:
        """Reads until something arrives or it is time to go on. Returns when the last read began."""
        for query in self._queries:
            # A rule stops at its first miss. This way its later queries are up to date when they are reached.
            self._source.candidates(query)
        until = min(deadline, time.monotonic() + IDLE_SECONDS)
        while True:
            time.sleep(max(min(POLL_SECONDS, until - time.monotonic()), 0))
            read_at = time.monotonic()
            if self._read() or read_at >= until:
                return read_at

    def _read(self) -> bool:
        if listing_changed := self._files.refresh():
            self._files.note_losses(self._markers)
        return self._capture.read(self._files) or listing_changed

    def _new_evaluation(self) -> Evaluation:
        return Evaluation(self._source, self._streams, partial(signs_so_far, self._source, self._logs, self._capture))

    def _attempt(self) -> Poll:
        self._logs.refresh(self._files)
        # Once the window's start is known it holds, whatever arrives later.
        if self._source.cutoff == math.inf:
            cutoff = window_start(self._since, signs_so_far(self._source, self._logs, self._capture))
            if cutoff != math.inf:
                self._source = LiveSource(self._files, self._logs, self._capture, cutoff)
        self._source.update([*self._markers.gaps, *self._capture.problems.gaps])
        self._evaluation = self._new_evaluation()
        reader = LiveReader(self._evaluation, self._definition.phases)
        outcome = run_handler(self._survey, reader, self._log_once)
        if self._evaluation.stream_errors:
            return Poll(errors=self._evaluation.stream_errors)
        if outcome.raised is not None:
            raise SurveyRaised(self._survey, self._source.id, outcome.raised)
        attempt = Poll(errors=outcome.errors)
        for finding in outcome.findings:
            (attempt.findings if self._expected.matches(finding) else attempt.others).append(finding)
        self._judge_completeness(attempt, reader)
        return attempt

    def _log_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            self._log(f"[{self._survey.name}] {message}")

    def _judge_completeness(self, attempt: Poll, reader: LiveReader) -> None:
        source = self._source
        asked = {
            *reader.inconclusive,
            *(reason for query in self._queries for reason in blind_spots.gaps_under(source, query)),
        }
        assumed = {reason for query in self._assumed for reason in blind_spots.gaps_under(source, query)}
        gaps = [gap for gap in source.gaps if gap.reason in asked]
        # An unreadable line matters only to the queries that could have matched it.
        gaps += [gap for gap in source.gaps if gap.reason in assumed and gap.kind != "unreadable"]
        gaps += [gap for gap in source.gaps if gap.kind == "loss_marker" and self._is_checked(gap)]
        attempt.lost = [gap.reason for gap in gaps if gap.kind == "loss_marker" or not self._presence_only]
        attempt.lost += self._capture.broken
        attempt.incomplete = [
            *(gap.reason for gap in gaps),
            *reader.inconclusive,
            *(reason for query in self._assumed for reason in self._never_captured(query.collection)),
            *(f"{place} has no time, so only a mark can place it in a window" for place in source.untimed),
        ]

    def _is_checked(self, marker: Gap) -> bool:
        """Loss counts in any stream of the session, whether or not the survey reads it."""
        if (name := marker.stream) is None or is_analytics(name) or is_in_app_network(name):
            return True
        return any(name.lower() in stream.lower() for stream in self._source.captured_streams)

    def _never_captured(self, collection: str) -> list[str]:
        if not any(blind_spots.never_captured(self._source, query_for(collection, {}))):
            return []
        return [f"{collection} was never captured, and a handler or derived stream needs both network and analytics"]

    def _explained(self, attempt: Poll, waited_ms: int) -> str:
        answers = self._evaluation.has_match.items()
        queries = RuleExplanation(
            [str(q) for q, matched in answers if matched], [str(q) for q, matched in answers if not matched], []
        )
        found = bool(attempt.findings)
        if rule := self._definition.rule:
            # Queries that the rule never reached may raise, which is no reason to withhold its answer.
            with suppress(Exception):
                queries = rule.explain(LiveReader(self._evaluation, self._definition.phases))
                found = found or not (queries.missed or queries.vetoed_by or attempt.others)
            derived = {stream.name for stream in self._streams}
            captured = [
                query for query in self._queries if not any(("stream", name) in query.fields for name in derived)
            ]
            attempt.incomplete += [
                reason for query in captured for reason in blind_spots.never_captured(self._source, query)
            ]
        return failure_message(
            attempt, found=found, waited_ms=waited_ms, queries=queries, details=self._details(attempt)
        )

    def _details(self, attempt: Poll) -> dict[str, Sequence[str]]:
        details: dict[str, Sequence[str]] = {
            "Expected": [self._expected.text] if self._expected.text else [],
            "Found": [finding.summary for finding in attempt.findings],
            "Found instead": [self._expected.shown(finding) for finding in attempt.others],
            "Half written": self._capture.unfinished_lines,
        }
        if self._since != "session":
            window = f"since the {self._since}" if self._since in TIME_WINDOWS else f"since mark {self._since!r}"
            details["Window"] = [window + (", which has not begun" if self._source.cutoff == math.inf else "")]
        if not self._logs.any_seen and not self._files.captures:
            details["Note"] = [f"{self._files.path} has no logs or captures. Is it one session's own directory?"]
        return details

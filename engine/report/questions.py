"""Puts the page's questions to the gate, `why` and `explain`, over all the history that the inputs have."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from trailsift.engine.explain.explaining import Explainer
from trailsift.engine.explain.unknown import STORE_DROPPED
from trailsift.engine.gate.judging import gate_build
from trailsift.engine.history.builds import BuildKey, key_of, recent
from trailsift.engine.insights.excuses import default_base
from trailsift.engine.insights.histories import of_builds
from trailsift.engine.insights.why import explain_failures
from trailsift.engine.report.answers import (
    ExplainAnswer,
    GateAnswer,
    OlderVerdict,
    WhyAnswer,
    explain_answer,
    gate_answer,
    no_verdict,
    why_answer,
)
from trailsift.engine.report.batch import BatchListing, Build
from trailsift.engine.report.sessions import Sessions
from trailsift.engine.sql.opening import filtered
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.store.commits import BuildSpan

Question = Literal["gate", "why", "explain", "older"]
PageAnswer = GateAnswer | WhyAnswer | ExplainAnswer | list[OlderVerdict]

_OLDER = """
SELECT test, build, branch, target, device, verdict, duration_ms
FROM verdicts LEFT JOIN (SELECT session_id, duration_ms FROM sessions) USING (session_id) ORDER BY target, device
"""
_PARTIAL = (
    "Only what --build or --id names was read of these inputs, so this knows no other run. "
    "For the whole history, pack them into a store and report on that."
)
_NARROWED = "It judges only the tests that the filters select."


def subject_of(build: Build) -> str:
    """How the page names a build when it asks."""
    return f"{build.branch or ''}\n{build.name or ''}"


class Questions:
    """For any thread. A report's choice of builds, times and outcomes hides no run from these."""

    def __init__(self, batch: BatchListing, sessions: Sessions) -> None:
        self._batch, self._team, self._history = batch, sessions.team, sessions.history
        self._notes = [] if self._history.is_whole else [_PARTIAL]
        # A tag such as a branch or a commit would leave the gate without its base.
        self._tests = replace(self._history.filter, tag=())
        self._of_filters = filtered(self._history.database.fork(), self._tests)
        self.builds = self._of_filters.ordered_builds

    def answer(self, question: Question, subject: str) -> PageAnswer:
        if question == "why":
            return self.why(subject)
        if question == "older":
            return self.older([subject]).get(subject, [])
        if question == "explain":
            return self.explain(subject, self.explainer([subject]))
        for build in self._batch.builds:
            if subject_of(build) == subject:
                return self.gate(build)
        raise UsageError("This build is not among those that are served now.")

    def _span(self, build: Build) -> BuildSpan | None:
        return next((each for each in self.builds if key_of(each) == (build.name, build.branch)), None)

    def base_of(self, build: Build) -> str | None:
        return default_base(self._team.settings, self.builds, self._span(build))

    def gate(self, build: Build) -> GateAnswer:
        if (head := self._span(build)) is None:
            return no_verdict("no test ran in this build.")
        # A name may be missing or be shared by branches, so the head is given as the last build that there is.
        database = self._history.database.fork()
        if head is not self.builds[-1]:
            database = of_builds(database, self.builds[: self.builds.index(head) + 1])
        owners, file = self._history.owners, self._team.settings.found_at
        try:
            result = gate_build(database, None, self.base_of(build), self._tests, owners=owners, settings=file)
        except UsageError as error:
            # Such as an owner who has no test in this build or its base.
            return no_verdict(str(error))
        return gate_answer(result, [*self._notes, *[_NARROWED] * bool(self._tests or owners)])

    def explainer(self, session_ids: Collection[str]) -> Explainer:
        return Explainer(self._history.database.fork(), session_ids, self._team)

    def explain(self, session_id: str, explainer: Explainer, *, compare: bool = True) -> ExplainAnswer:
        diagnosis = explainer.explain(session_id, compare=compare)
        if session_id in self._history.unpacked:
            # The store that lacks them is a temporary one, and the page reads the session's own files.
            diagnosis.unknown = [each for each in diagnosis.unknown if not each.startswith(STORE_DROPPED)]
        return explain_answer(diagnosis, self._notes, compared=compare)

    def why(self, test: str, explainer: Explainer | None = None) -> WhyAnswer:
        found = explainer.why(test) if explainer else explain_failures(self._history.database.fork(), test)
        return why_answer(found, self._notes)

    def older(self, tests: Sequence[str]) -> dict[str, list[OlderVerdict]]:
        """For a long history, each test's verdicts in the recent builds before the page's first, oldest first."""
        covered: set[BuildKey] = {(build.name, build.branch) for build in self._batch.builds}
        first = next((at for at, build in enumerate(self.builds) if key_of(build) in covered), 0)
        builds = recent(self.builds[:first])
        if not (self._batch.older_runs and builds and tests):
            return {}
        positions = {key_of(build): at for at, build in enumerate(builds)}
        found: dict[str, list[OlderVerdict]] = {}
        rows = of_builds(self._of_filters, builds).of_tests(tests).tuples(_OLDER)
        for test, *verdict in sorted(rows, key=lambda row: positions[row[1], row[2]]):
            found.setdefault(test, []).append(OlderVerdict(*verdict))
        return found

"""`--fail-on`: how a survey's results pass or fail a build. A gate that could not see does not pass."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from trailsift.engine.handlers.finding import Targets, applies
from trailsift.engine.handlers.selection import Selected, dependencies_first
from trailsift.engine.results.document import SurveyRow
from trailsift.engine.results.tally import Recurring
from trailsift.engine.surveying.job import SurveyedSession
from trailsift.snapshot.text import plural
from trailsift.surveys import Survey

Verdict = tuple[int, str]


class _Sight:
    """What one survey could not see, over all the sessions."""

    def __init__(self) -> None:
        self.sessions = 0
        self.inconclusive: Recurring | None = None
        # By capture: the sessions in which the survey asked for it in vain, and the number that had it.
        self.lacking: dict[str, Recurring] = {}
        self.having: Counter[str] = Counter()

    def add(self, name: str, surveyed: SurveyedSession, does_apply: bool) -> None:
        session_id, unseen = surveyed.result.session.id, surveyed.unseen.get(name)
        reasons = [each.reason for each in surveyed.result.inconclusive if each.survey == name]
        if reasons := reasons or (unseen.cut_off if unseen else []):
            self.inconclusive = self.inconclusive or Recurring(session_id, reasons[-1])
            self.inconclusive.sessions += 1
        if does_apply:
            self.sessions += 1
            lacking = unseen.lacking if unseen else {}
            for capture, reason in lacking.items():
                self.lacking.setdefault(capture, Recurring(session_id, reason)).sessions += 1
            self.having.update([capture for capture in surveyed.captures if capture not in lacking])

    def verdicts(self, name: str, *, has_found: bool, require_captures: bool) -> Iterator[Verdict]:
        if unsure := self.inconclusive:
            where = f"{plural(unsure.sessions, 'session')}, first in {unsure.first}"
            yield 2, f"{name} is inconclusive in {where}: {unsure.text}"
        for capture, lack in self.lacking.items():
            if self.having[capture]:
                where = f"{lack.sessions:,} of {plural(self.sessions, 'session')}, first {lack.first}"
                advice = "" if require_captures else " --require-captures makes that exit 2."
                yield 2 * require_captures, f"{name} could not check {where}: {lack.text}.{advice}"
            else:
                # One that has found something fails the build anyway, and for a better reason.
                code = 2 * (require_captures or not has_found)
                yield code, f"{name} reads {capture}, which none of its sessions has. In {lack.first}, {lack.text}."


class Gates:
    """Is shown every session's result, and then gives its verdicts."""

    def __init__(self, gates: Sequence[Survey[Any]], selected: Sequence[Selected], targets: Targets) -> None:
        self._gates = list(dict.fromkeys(gates))
        self._targets = targets
        self._names = {each.survey: each.name for each in selected}
        # A filter by target leaves out the surveys for other targets. A label phase is no surer than its sources.
        self._sights = {
            gate: {survey: _Sight() for survey in dependencies_first([gate])} for gate in gates if gate in self._names
        }
        # Sessions that a filter left out, and might have let pass had all of them been readable.
        self._unjudged: Recurring | None = None

    @property
    def names(self) -> list[str]:
        return [self._names.get(gate, gate.name) for gate in self._gates]

    @property
    def watched(self) -> frozenset[str]:
        return frozenset(self._names[survey] for sights in self._sights.values() for survey in sights)

    def add(self, surveyed: SurveyedSession) -> None:
        summary = surveyed.result.session
        for gate, sights in self._sights.items():
            if applies(gate, summary, self._targets):
                for survey, sight in sights.items():
                    sight.add(self._names[survey], surveyed, applies(survey, summary, self._targets))
            else:
                sights[gate].add(self._names[gate], surveyed, does_apply=False)

    def add_unjudged(self, session_id: str, reason: str) -> None:
        self._unjudged = self._unjudged or Recurring(session_id, reason)
        self._unjudged.sessions += 1

    @property
    def unjudged(self) -> str | None:
        if (left := self._unjudged) is None:
            return None
        return (
            f"The filters left out {plural(left.sessions, 'session')} that may belong, first {left.first}: {left.text}"
        )

    def verdicts(self, rows: Sequence[SurveyRow], *, require_captures: bool) -> Iterator[Verdict]:
        """An exit code and its reason, for each thing that there is to say about the gates."""
        by_name = {row.id: row for row in rows}
        for gate in self._gates:
            name, sights = self._names.get(gate, gate.name), self._sights.get(gate, {})
            if not sights or not sights[gate].sessions:
                yield 0, f"{name} applies to none of these sessions, so it checked nothing."
            if not sights:
                continue
            if (row := by_name[name]).findings:
                yield 1, f"{name} has {plural(row.findings, 'finding')}, first in {row.session_ids[0]}."
            elif row.labels:
                yield 1, f"{name} has {plural(row.labels, 'label')}."
            has_found = bool(row.findings or row.labels)
            for survey, sight in sights.items():
                other = self._names[survey]
                for code, line in sight.verdicts(other, has_found=has_found, require_captures=require_captures):
                    yield code, line if survey is gate else f"{name} depends on {other}. {line}"
        if self.unjudged:
            yield 2 * bool(self._gates), self.unjudged

"""The answers that a written report carries. Each costs queries, so it has those likeliest to be asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from trailsift.engine.explain.explaining import Explainer
from trailsift.engine.insights.runs import grouped
from trailsift.engine.report.answers import ExplainAnswer, GateAnswer, OlderVerdict, WhyAnswer
from trailsift.engine.report.batch import BatchListing, Build, Problem, RunRow
from trailsift.engine.report.page import packed
from trailsift.engine.report.questions import Question, Questions, subject_of
from trailsift.engine.sql.threads import side_by_side
from trailsift.snapshot.errors import TrailsiftError

DEFAULT_EXPLAINED = 12
MOST_BRANCHES = 4
# Telling a run's history costs a row for each build of its test.
_MOST_HISTORY_ROWS = 40_000
_MOST_TOLD_RUNS = 2000
_LEAST_TOLD_TESTS = 50
# Among the page's blocks, these come before any run's steps.
_RANKS: dict[Question, float] = {"gate": 0.0, "explain": 0.02, "why": 0.04, "older": 0.06}
_Value = TypeVar("_Value")


class Prepared:
    """Answers by their subject.

    Args:
        explained: How many runs to compare with runs that passed, and how many tests to ask `why` about.
        gates: Whether to judge the latest builds.
    """

    def __init__(self, batch: BatchListing, questions: Questions, explained: int, *, gates: bool) -> None:
        self.problems: list[Problem] = []
        self._batch, self._questions = batch, questions
        self._gates: dict[str, GateAnswer] = {}
        self._explained: dict[str, ExplainAnswer] = {}
        self._whys: dict[str, WhyAnswer] = {}
        self._older: dict[str, list[OlderVerdict]] = {}
        failed = [run for run in reversed(batch.runs) if run.result in ("failed", "unfinished") and not run.unselected]
        with side_by_side() as pool:
            judging = [pool.submit(self._guarded, "The gate", partial(self._judge, e)) for e in self._heads() if gates]
            # Which runs block matters only if not all can be told of.
            told = self._told(failed)
            if len(told) < len(failed):
                for each in judging:
                    each.result()
                told = self._told(self._by_urgency(failed))
            tests = _tests_of(told)
            older = pool.submit(self._guarded, "Older builds", partial(questions.older, tests))
            explainer = self._guarded("explain", partial(questions.explainer, [r.id for r in told])) if told else None
            for each in judging:
                each.result()
            if explainer:
                tasks = self._tasks(self._by_urgency(told), explainer, explained)
                list(pool.map(partial(self._guarded, "explain"), tasks))
            self._older = older.result() or {}
        self.problems.sort(key=str)

    def _guarded(self, name: str, work: Callable[[], _Value]) -> _Value | None:
        """History that cannot be read must not cost the report of the runs that can."""
        try:
            return work()
        except TrailsiftError as error:
            if (problem := Problem(name, f"could not be asked. {error}")) not in self.problems:
                self.problems.append(problem)
            return None

    def _heads(self) -> list[Build]:
        """The latest build of each branch: of the latest branches, and of the base."""
        newest = list({build.branch: build for build in self._batch.builds}.values())
        newest.sort(key=self._batch.builds.index, reverse=True)
        base = self._questions.base_of(newest[0]) if newest else None
        newest[1:] = sorted(newest[1:], key=lambda build: f"branch={build.branch}" != base)
        return newest[:MOST_BRANCHES]

    def _judge(self, build: Build) -> None:
        self._gates[subject_of(build)] = self._questions.gate(build)

    def _by_urgency(self, newest_first: Sequence[RunRow]) -> list[RunRow]:
        """What blocks, the latest build's other failures, the latest of each group, and then the newest."""
        latest = self._batch.builds[-1]
        gate = self._gates.get(subject_of(latest))
        rows = (row for row in gate.rows if row.standing in ("failed", "unfinished")) if gate else ()
        blocking = {row.evidence.session for row in rows if row.evidence}
        deciding = {self._batch.runs[each.run].id for each in self._batch.verdicts if each.verdict == "failed"}
        examples = {run.failure.group: run.id for run in reversed(newest_first) if run.failure}

        def urgency(run: RunRow) -> tuple[bool, bool, bool, bool]:
            is_latest = (run.build, run.branch) == (latest.name, latest.branch)
            is_example = run.failure is None or examples[run.failure.group] == run.id
            return run.id in blocking, is_latest and run.id in deciding, is_example, is_latest

        return sorted(newest_first, key=urgency, reverse=True)

    def _told(self, runs: Sequence[RunRow]) -> list[RunRow]:
        most = max(_LEAST_TOLD_TESTS, _MOST_HISTORY_ROWS // max(1, len(self._questions.builds)))
        tests = {None, *_tests_of(runs)[:most]}
        return [run for run in runs if run.test in tests][:_MOST_TOLD_RUNS]

    def _tasks(self, runs: Sequence[RunRow], explainer: Explainer, most: int) -> Iterator[Callable[[], None]]:
        """One for each test, since its runs share what `why` finds. A bare result has nothing to compare."""
        compared = set([run.id for run in runs if not run.bare][:most])
        asked = set(self._worth_asking_why(_tests_of(runs))[:most])

        def explain(test: str | None, its: Sequence[RunRow]) -> None:
            for run in its:
                self._explained[run.id] = self._questions.explain(run.id, explainer, compare=run.id in compared)
            if test is not None and test in asked:
                self._whys[test] = self._questions.why(test, explainer)

        return (partial(explain, test, its) for test, its in grouped(runs, lambda run: run.test).items())

    def _worth_asking_why(self, tests: Sequence[str]) -> list[str]:
        """Bare results from one device and one version of the app give it next to nothing to compare."""
        wanted = set(tests)
        runs = grouped((run for run in self._batch.runs if run.test in wanted and not run.skipped), lambda e: e.test)
        return [
            test
            for test in tests
            if not all(run.bare for run in runs[test]) or len({(e.device, e.app_version) for e in runs[test]}) > 1
        ]

    def blocks(self) -> Iterator[tuple[float, str, bytes]]:
        """The rank, key and content of a block for each question."""
        found: dict[Question, Mapping[str, object]]
        found = {"gate": self._gates, "explain": self._explained, "why": self._whys, "older": self._older}
        for question, answers in found.items():
            if answers:
                yield _RANKS[question], f"answers-{question}", packed(sorted(answers.items(), key=lambda e: e[0]))

    def cited_lines(self) -> dict[str, list[tuple[str, int]]]:
        """By session, the lines that an answer links to."""
        clues = (clue for answer in self._explained.values() for clue in answer.clues)
        leads = (clue for gate in self._gates.values() for row in gate.rows for clue in row.clues)
        examples = (row.example for answer in self._whys.values() for row in answer.rows)
        cited: dict[str, list[tuple[str, int]]] = {}
        for each in (*(clue.evidence for clue in (*clues, *leads)), *examples):
            if each and each.file and each.line is not None:
                cited.setdefault(each.session, []).append((each.file, each.line))
        return cited


def _tests_of(runs: Iterable[RunRow]) -> list[str]:
    return list(dict.fromkeys(run.test for run in runs if run.test is not None))

"""A run beside some that passed: their steps, what they captured, and their first sighting of each trait."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from trailsift.engine.explain.diagnosis import FailingStep, Kind
from trailsift.engine.insights.answer import Citation
from trailsift.engine.insights.captures import read_captures
from trailsift.engine.insights.runs import Run, grouped
from trailsift.engine.insights.steps import STEPS, StepKey
from trailsift.engine.insights.traits import TRAIT_TABLES, firsts_sql, name_sql
from trailsift.engine.sql import Database
from trailsift.engine.sql.masking import outline_sql

_STEPS = f"""WITH {STEPS}
SELECT session_id, step, step_number, name, repeat, prompt, status, phase, start_ms, end_ms, file, line
FROM steps ORDER BY step"""
_SIGHTINGS = f""",
placed AS MATERIALIZED (SELECT *, first[3] AS file, first[4] AS line FROM firsts JOIN runs USING (position)),
-- One line of a file may hold several lines of a log, so the place alone does not tell which.
logged AS (
    SELECT session_id, 'deviceLog' AS kind, file, line, {name_sql("name")} AS trait, min(level) AS level,
        min(tag) AS tag, min(left(coalesce(message, text), 1000)) AS message
    FROM (
        SELECT *, {outline_sql("start")} AS outline FROM (
            SELECT session_id, file, line, level, tag, message, text, left(text, 1000) AS start
            FROM device_log SEMI JOIN placed USING (session_id, file, line)
        )
    ) JOIN log_names USING (outline) GROUP BY ALL
)
SELECT kind, capture, trait, session_id, file, line, time_ms, latest_ms, level, tag, message
FROM placed LEFT JOIN logged USING (session_id, kind, file, line, trait)
ORDER BY position, time_ms, file, line, regexp_matches(message, '^\\s'), trait
"""


class TraitRecord(NamedTuple):
    """A run's first record of a trait. `level`, `tag` and `message` are those of a log line."""

    kind: Kind
    capture: str
    trait: str
    session_id: str
    file: str
    line: int | None
    time_ms: int | None
    # The latest that it can have been, given a device's clock.
    latest_ms: int | None
    level: str | None
    tag: str | None
    message: str | None

    @property
    def evidence(self) -> Citation:
        return Citation(self.session_id, self.file, self.line)


class TakenStep(NamedTuple):
    session_id: str
    step: int
    step_number: int
    name: str
    repeat: int
    prompt: str
    status: str
    phase: str | None
    start_ms: int | None
    end_ms: int | None
    file: str
    line: int | None

    @property
    def key(self) -> StepKey:
        return StepKey(self.name, self.repeat)

    @property
    def evidence(self) -> Citation:
        return Citation(self.session_id, self.file, self.line)


class Contrast:
    """`database` holds just these runs.

    Attributes:
        until_ms: When the run failed. What came later cannot have caused it.
        own: The run's own sightings, in order of time.
        others: The passing runs' sightings, by capture and trait.
    """

    def __init__(
        self, database: Database, run: Run, passing: Sequence[Run], step: int | None, until_ms: int | None
    ) -> None:
        self.database, self.run, self.passing, self.until_ms = database, run, passing, until_ms
        self.steps = grouped((TakenStep(**row) for row in database.rows(_STEPS)), lambda each: each.session_id)
        self.own_steps = self.steps.get(run.session_id, [])
        if not run.failed:
            step = next((each.step for each in reversed(self.own_steps) if each.status != "complete"), None)
        self.step = next((each for each in self.own_steps if each.step == step), None)
        self._whole = read_captures(database)
        self.own: list[TraitRecord] = []
        self.others: dict[tuple[str, str], list[TraitRecord]] = defaultdict(list)
        has_traits = database.contents.has_rows(*TRAIT_TABLES)
        for row in database.rows(firsts_sql([run, *passing]) + _SIGHTINGS) if has_traits else ():
            each = TraitRecord(**row)
            (self.own if each.session_id == run.session_id else self.others[each.capture, each.trait]).append(each)

    @property
    def failing_step(self) -> FailingStep | None:
        return self.step and FailingStep(self.step.step_number, self.step.prompt, self.step.evidence)

    def is_whole(self, capture: str) -> bool:
        return self.run.session_id in self._whole.get(capture, ())

    def having(self, capture: str) -> list[str]:
        """The passing runs that hold the whole of a capture."""
        return [each.session_id for each in self.passing if each.session_id in self._whole.get(capture, ())]

    def is_in_time(self, time_ms: int | None) -> bool:
        return time_ms is None or self.until_ms is None or time_ms <= self.until_ms

    def lead_ms(self, time_ms: int | None) -> int | None:
        return None if time_ms is None or self.until_ms is None else self.until_ms - time_ms

    def step_at(self, session_id: str, time_ms: int | None) -> TakenStep | None:
        begun = (each for each in self.steps.get(session_id, ()) if time_ms and each.start_ms)
        return next((each for each in reversed([*begun]) if (each.start_ms or 0) <= (time_ms or 0)), None)

    def same_step(self, session_id: str, step: TakenStep | None) -> TakenStep | None:
        """A run's last go at the step."""
        return next((each for each in reversed(self.steps.get(session_id, [])) if step and each.key == step.key), None)

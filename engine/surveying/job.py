"""What a run sends to its workers, and what comes back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from trailsift.engine.inputs import Lot
from trailsift.engine.surveying.finding import Targets
from trailsift.engine.surveying.profile import SurveyProfile
from trailsift.engine.surveying.report import Excluded, SessionResult, StoreFailure
from trailsift.engine.surveying.selection import Selected
from trailsift.engine.surveying.shelves import ResultsGroup
from trailsift.engine.surveying.sql_surveys import Answer
from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Note
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.commits import ResultsEntry
from trailsift.surveys import EventStream

# By session, then by SQL survey.
Answers = Mapping[str, Mapping[str, Answer]]


class Code(NamedTuple):
    surveys: Sequence[Selected]
    # Each after those it depends on.
    streams: Sequence[EventStream]


class Job(msgspec.Struct):
    """What is the same for every lot of a run."""

    code: Code
    targets: Targets
    generated_at: str
    facts: Facts = msgspec.field(default_factory=Facts)
    filter: SessionFilter | None = None
    # Without a key, nothing is reused or written.
    key: bytes | None = None
    reusable: frozenset[str] = frozenset()
    write: bool = False
    profile: bool = False
    limit: int | None = None


class Task(NamedTuple):
    job: Job
    lot: Lot
    results: Sequence[ResultsGroup]
    answers: Answers


class Written(msgspec.Struct, array_like=True):
    """What the parent needs to add a session's labels to its entries."""

    directory: str | None
    inputs: str
    # The labels that each survey's entry has now, if any.
    labels: dict[str, Any]


class Surveyed(msgspec.Struct, array_like=True):
    result: SessionResult
    reused: list[str] = []
    written: Written | None = None
    # By survey. They are no part of the report, and are never stored.
    asides: dict[str, bytes] = {}
    # Of two different copies of a session, the one with more counts.
    detail: int = 1


class LotResult(msgspec.Struct):
    sessions: list[Surveyed] = []
    excluded: list[Excluded] = []
    unreadable: list[Unreadable] = []
    notes: list[Note] = []
    # A file of results in the lot's store, for the parent to commit.
    results: ResultsEntry | None = None
    store_errors: list[StoreFailure] = []
    # How many sessions `write` passed over, by reason.
    unwritten: dict[str, int] = {}
    log: list[str] = []
    profiles: dict[str, SurveyProfile] = {}

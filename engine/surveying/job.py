"""What a run sends to its workers, and what comes back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from trailsift.engine.handlers.finding import Targets
from trailsift.engine.handlers.selection import Selected
from trailsift.engine.inputs.portions import Portion
from trailsift.engine.results.document import SessionResult, StoreFailure
from trailsift.engine.results.storage import ResultsGroup
from trailsift.engine.surveying.profile import SurveyProfile
from trailsift.engine.surveying.sql_surveys import SqlRows
from trailsift.snapshot.ci import Facts
from trailsift.snapshot.filters import SessionFilter
from trailsift.snapshot.formats.format import Note
from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.commits import ResultsEntry
from trailsift.surveys import EventStream
from trailsift.surveys.session.blind_spots import Unseen

# By session, then by SQL survey.
SqlRowsBySession = Mapping[str, Mapping[str, SqlRows]]
# Some sessions' results in the order of their ids, in compressed blocks, each after its first id. See `held.py`.
Pile = list[tuple[str, bytes]]


class SurveyCode(NamedTuple):
    surveys: Sequence[Selected]
    # Each after those it depends on.
    streams: Sequence[EventStream]


class Job(msgspec.Struct):
    """What is the same for every portion of a run."""

    code: SurveyCode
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
    # The sessions that pass a filter with a SQL condition, which `filter` then lacks.
    passing_sql: frozenset[str] | None = None
    # The gates and the surveys that they depend on.
    watched: frozenset[str] = frozenset()
    fingerprints: bool = True
    # By SQL survey, the collections that its query reads.
    read_by_sql: dict[str, list[str]] = {}


class Task(NamedTuple):
    job: Job
    portion: Portion
    results: Sequence[ResultsGroup]
    sql_rows: SqlRowsBySession


class WrittenEntries(msgspec.Struct, array_like=True):
    """What the parent needs to add a session's labels to its entries."""

    directory: str | None
    inputs: str
    # The labels that each survey's entry has now, if any.
    labels: JsonObject


class SurveyedSession(msgspec.Struct, omit_defaults=True):
    result: SessionResult
    reused: list[str] = []
    written: WrittenEntries | None = None
    # By survey. They are no part of the report, and are never stored.
    asides: dict[str, bytes] = {}
    # Of two different copies of a session, the one with more counts.
    detail: int = 1
    # By survey. Only for gates, and for results that are stored.
    unseen: dict[str, Unseen] = {}
    # By survey, the tables that a later run must read again if it is to tell the same of a stored result.
    telling: dict[str, list[str]] = {}
    # Only for gates: what the session has, as `Query.capture` names it.
    captures: list[str] = []


class PortionResult(msgspec.Struct):
    piles: list[Pile] = []
    # The ids that the filter left out, after their source's path, or None in a store.
    filtered: list[tuple[str | None, list[str]]] = []
    # Those of them that might have passed had they been readable, and what was not.
    unjudged: dict[str, str] = {}
    unreadable: list[Unreadable] = []
    notes: list[Note] = []
    # A file of results in the portion's store, for the parent to commit.
    results: ResultsEntry | None = None
    store_errors: list[StoreFailure] = []
    # How many sessions `write` passed over, by reason.
    unwritten: dict[str, int] = {}
    log: list[str] = []
    profiles: dict[str, SurveyProfile] = {}

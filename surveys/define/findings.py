"""Findings and labels, as authors write them and as reports hold them."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic

import msgspec
from typing_extensions import TypeVar

from trailsift.surveys.records.evidence import Evidence
from trailsift.surveys.records.record import Record

Data = TypeVar("Data", default=Any, covariant=True)


@dataclass(frozen=True)
class Finding(Generic[Data]):
    """One thing that a survey saw in one session.

    Args:
        summary: What was seen, in a line.
        evidence: The records that prove it. There must be at least one.
        data: A JSON object, dataclass or pydantic model for label phases and readers to select and group on.
    """

    summary: str
    evidence: Iterable[Record | Evidence]
    data: Data | None = None
    _: KW_ONLY
    # Older surveys set these beside the summary. They are moved into `data`.
    feature: str | None = None
    kind: str | None = None
    confidence: Any = None


class ReportedFinding(msgspec.Struct, Generic[Data], omit_defaults=True):
    """A finding once its survey has run."""

    survey: str
    session: str
    summary: str
    evidence: list[Evidence]
    data: Data
    version: str | None = None


@dataclass(frozen=True)
class Label:
    """A conclusion about the batch, backed by findings that the label phase was given."""

    name: str
    findings: Iterable[ReportedFinding[Any]]
    _: KW_ONLY
    type: str | None = None
    reasoning: str | None = None
    data: Any = None


@dataclass(frozen=True)
class ReachedLabel:
    """A label once its phase has run, as the surveys that depend on it see it."""

    survey: str
    name: str
    type: str | None
    reasoning: str | None
    data: Any
    findings: Sequence[ReportedFinding[Any]]
    # The ids of the sessions that those findings are in.
    runs: Sequence[str]
    version: str | None

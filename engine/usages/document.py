"""The published document. Fields are emitted in the order they are declared, and new ones go last."""

import os
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from trailsift.snapshot.jsonio import JsonObject

INCOMPLETENESS = "incompleteness"
HINT = "hint"


def _as_unicode(value: object) -> object:
    return os.fsencode(value).decode(errors="replace") if isinstance(value, str) else value


# File names and command-line arguments can hold bytes that JSON cannot.
SystemText = Annotated[str, BeforeValidator(_as_unicode)]


class _Part(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
    )


class Diagnostic(_Part):
    """A reason the report may be incomplete, or a remark on the query."""

    kind: str
    """What happened. An open set."""
    subject: SystemText
    """The file, folder, tool or trailmap it happened to."""
    message: SystemText
    """For people. The wording may change."""
    severity: str
    """`incompleteness` (usages may be missing) or `hint`. An open set."""

    @classmethod
    def incomplete(cls, kind: str, subject: object, message: str) -> "Diagnostic":
        return cls(kind=kind, subject=str(subject), message=message, severity=INCOMPLETENESS)


class StepUsage(_Part):
    """A step that calls the tool."""

    step_index: int | None
    """Its position in `trail:`, from 0. Null for the trailhead."""
    step: str
    """Its text."""
    classifiers: list[SystemText]
    """Its recording keys that call the tool."""
    declared_classifiers: list[SystemText]
    """All its recording keys, empty recordings included."""


class TrailUsage(_Part):
    """A trail that calls the tool."""

    trail: SystemText
    """`path` without `.trail.yaml` or `.yaml`. Unique only together with `root`."""
    path: SystemText
    """The file, relative to `root`."""
    root: SystemText
    """The scanned root it was found in."""
    title: str | None
    """Its `config.title`."""
    classifiers: list[SystemText]
    """The recording keys that call the tool. May hold the name of a multi-device configuration."""
    skip: dict[SystemText, str] | None
    """Its `config.skip`, which filters nothing here."""
    steps: list[StepUsage]
    """The calling steps, trailhead first."""
    devices: list[SystemText]
    """Every classifier the trail declares."""
    invoking_devices: list[SystemText]
    """The `devices` that would run the tool. Choose CI lanes by these."""


class Sighting(_Part):
    """One call in a stored run."""

    session: str
    """The run's session id."""
    file: str
    """The call's log, relative to the session."""
    time_ms: int | None
    """When, in epoch milliseconds."""


class _Calls(_Part):
    runs: int
    """How many runs called the tool."""
    calls: int
    """How many times."""
    failed_calls: int
    """How many of those calls did not succeed."""
    failure_rate: float | None
    """`failedCalls` over `calls`. Null if there were none."""
    devices: list[str]
    """The devices of those runs, sorted."""
    last_seen: Sighting | None
    """The latest call."""


class ObservedTrail(_Calls):
    """The stored runs of one trail that called the tool."""

    trail: str | None
    """Its test key, else its id, else its title."""
    in_trail_file: bool | None
    """Whether one of `usages` has these runs' trail id, or without one their title. Null if they have neither."""
    sessions: list[str]
    """The runs' session ids, sorted."""


class Observed(_Calls):
    """What stored runs did with the tool."""

    trails: list[ObservedTrail]
    """By trail, most runs first."""


class SearchedStore(_Part):
    """The stored runs that were searched."""

    location: SystemText
    """The store."""
    sessions: int
    """How many of its sessions passed the filters. This is what a zero result covers."""
    incomplete_sessions: list[str]
    """Those with a log that could not be read, which may have been a call."""


def _is_none(value: object) -> bool:
    return value is None


class ToolUsages(_Part):
    """One tool and the trails that call it."""

    tool: SystemText
    """Its name."""
    usages: list[TrailUsage]
    """The trails that call it directly, by root and then path."""
    change_kind: str
    """`named`, `added`, `removed`, `modified` or `impactedViaCallers`. An open set."""
    source_paths: list[SystemText]
    """The scripts that declare it. Empty for built-in, class-backed and removed tools."""
    observed: Observed | None = Field(default=None, exclude_if=_is_none)
    """Present only with `--store`."""


class WorkingTree(_Part):
    """The checkout that was compared with the ref."""

    head_sha: str
    """The commit checked out."""
    dirty: bool
    """Whether a tracked file has uncommitted changes."""


class ChangedSince(_Part):
    """How the scripted tools differ from a git ref. The four lists are sorted and disjoint."""

    ref: SystemText
    """The ref as typed."""
    resolved_sha: str
    """The commit it names."""
    added: list[str]
    """Tools only in the working tree."""
    removed: list[str]
    """Tools only at the ref."""
    modified: list[str]
    """Tools whose script, imports, descriptor or trailmaps differ."""
    impacted_via_callers: list[str]
    """Unchanged tools that seem to call a changed one, at any depth."""
    working_tree: WorkingTree | None
    """Null if git cannot say."""


class UsagesReport(_Part):
    """The trails that use some tools: the output of `trailsift usages --json`."""

    schema_version: Literal[1]
    """Raised only when a field is removed or changes its meaning."""
    trails_root: SystemText
    """The primary root."""
    scanned_roots: list[SystemText]
    """The roots that were read, primary first. This is what a zero result covers."""
    tools: list[ToolUsages]
    """One item per tool, unused ones included."""
    warnings: list[str]
    """The message of each `incompleteness` diagnostic."""
    diagnostics: list[Diagnostic]
    """Everything that could not be read or compared, then the hints."""
    changed_since: ChangedSince | None = None
    """Null unless the tools were chosen by `--changed-since`."""
    generated_by: str | None
    """The version of the program that wrote this."""
    store: SearchedStore | None = Field(default=None, exclude_if=_is_none)
    """Present only with `--store`."""


def json_schema() -> JsonObject:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **UsagesReport.model_json_schema()}

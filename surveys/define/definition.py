"""Defining surveys: handlers, SQL surveys and label phases, and what each is given."""

import inspect
import sys
from collections.abc import AsyncIterable, Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.surveys.define.conditions import Rule
from trailsift.surveys.define.findings import Data, Finding, Label, ReachedLabel, ReportedFinding
from trailsift.surveys.define.naming import Named
from trailsift.surveys.records.evidence import Evidence
from trailsift.surveys.records.record import Record
from trailsift.surveys.records.summary import Summary
from trailsift.surveys.session.phases import Scope, parse_scope
from trailsift.surveys.session.session import Session, reader_of

Declared = TypeVar("Declared", default=Any)
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Other = TypeVar("Other")
_Some: TypeAlias = Item | Iterable[Item] | Literal[False] | None
Returned: TypeAlias = _Some[Item] | Awaitable[_Some[Item]] | AsyncIterable[Item]
Handler = Callable[[Session], Returned[Finding[Declared]]] | Callable[[Session, "Context"], Returned[Finding[Declared]]]
_TYPESCRIPT_KEYS = {
    "find": "Put @survey above a function of (session), or write rule(...).",
    "finding": "Write rule(summary, network=..., ...).",
    "label": "Put @the_survey.label above a function of (batch).",
    "depends_on": "It belongs to a label phase: write @the_survey.label(depends_on=[...]).",
}


class Options(TypedDict, total=False):
    """What any survey can say about itself."""

    description: str
    # Only for a survey that is not defined under a name of its own.
    name: str
    platforms: Sequence[str]
    app_ids: Sequence[str]
    targets: Sequence[str]
    scope: Scope
    requires_finished_session: bool
    warning: bool
    # The type of its findings' `data`. A handler's return annotation says the same.
    data_type: type[Any]
    # Defaults for the older fields of `Finding`.
    feature: str
    kind: str


class Context:
    """The second argument of a handler."""

    def __init__(self, log: Callable[[str], None], findings: list[Finding[Any]], errors: list[str]) -> None:
        self._log = log
        self._findings = findings
        self._errors = errors

    def found(self, summary: str, evidence: Iterable[Record | Evidence], data: Any = None) -> None:
        """Adds a finding. These come before any that the handler returns."""
        self._findings.append(Finding(summary, evidence, data))

    def log(self, message: str) -> None:
        """Writes to the run's log, never to the report."""
        self._log(str(message))

    def error(self, message: str) -> None:
        """Records an error against this session. The handler goes on, and its findings are kept."""
        self._errors.append(str(message))


@dataclass(frozen=True)
class Outcome(Generic[Data]):
    """What one survey concluded, within the reading survey's scope."""

    findings: Sequence[ReportedFinding[Data]]
    labels: Sequence[ReachedLabel]


@dataclass(frozen=True)
class Batch(Generic[Data]):
    # The survey's own findings, in session order.
    findings: Sequence[ReportedFinding[Data]]
    # Every session in scope, with findings or without.
    sessions: Sequence[Summary]
    log: Callable[[str], None]
    _dependencies: Mapping["Survey[Any]", Outcome[Any]]

    def group_by(self, key: Callable[[ReportedFinding[Data]], Key]) -> dict[Key, list[ReportedFinding[Data]]]:
        """The survey's own findings by key, in the order each key first appears."""
        groups: dict[Key, list[ReportedFinding[Data]]] = {}
        for finding in self.findings:
            groups.setdefault(key(finding), []).append(finding)
        return groups

    def of(self, dependency: "Survey[Other]") -> Outcome[Other]:
        """The findings and labels of a survey listed in `depends_on`."""
        if dependency not in self._dependencies:
            raise UsageError(f"batch.of({getattr(dependency, 'name', dependency)}) needs it listed in depends_on.")
        return self._dependencies[dependency]


LabelPhase = Callable[[Batch[Data]], Returned[Label]]


def _listed(options: Options, name: Literal["platforms", "app_ids", "targets"]) -> tuple[str, ...] | None:
    if (values := options.get(name)) is None:
        return None
    listed = tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else (values,)
    if not all(isinstance(value, str) for value in listed):
        raise UsageError(f"{name} takes a list of strings, not {values!r}.")
    return listed


def _check_options(options: Mapping[str, Any]) -> None:
    for key, value in options.items():
        if key in _TYPESCRIPT_KEYS:
            raise UsageError(f"{key} is not an option of a survey. {_TYPESCRIPT_KEYS[key]}")
        if key not in Options.__annotations__:
            raise unknown_name("survey option", key, list(Options.__annotations__))
        kind = Options.__annotations__[key]
        if kind in (str, bool) and not isinstance(value, kind | None):
            raise UsageError(f"{key} takes {'a string' if kind is str else 'True or False'}, not {value!r}.")


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        # Annotations are evaluated on demand there, and one may name what only a type checker imports.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _arity(function: Any, what: str, *allowed: int) -> int:
    if callable(function):
        parameters = _signature(function).parameters.values()
        positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
        required = sum(each.default is each.empty or each.name == "ctx" for each in positional)
        if (count := max(required, min(len(positional), 1))) in allowed:
            return count
    raise UsageError(f"{getattr(function, '__name__', repr(function))} must be a function of {what}.")


class RuleHandler:
    """A class rather than a closure, so that workers get a rule's conditions and compile them for themselves."""

    def __init__(self, conditions: dict[str, Any], summary: str, data: Any, confidence: Any) -> None:
        self._arguments = conditions, summary, data, confidence
        self.rule = Rule(conditions)

    def __call__(self, session: Session) -> Finding[Any] | None:
        _, summary, data, confidence = self._arguments
        evidence = self.rule.match(reader_of(session))
        return Finding(summary, evidence, data, confidence=confidence) if evidence else None

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleHandler, self._arguments


@dataclass
class Definition:
    """What the engine needs to run a survey. It is kept off `Survey`, whose every plain name is released for good."""

    # The run phases that it sees, or None for all.
    phases: frozenset[str] | None
    data_type: type[Any] | None
    # Defaults for its findings' `data`.
    legacy_data: dict[str, Any]
    handler: Callable[..., Any] | None = None
    takes_context: bool = False
    sql: str | None = None
    label_phase: Callable[[Batch[Any]], Any] | None = None
    # Whether it is known to find nothing, and be sure of it, in a session that has no capture and no gap.
    needs_captures: bool = False

    @property
    def finds(self) -> bool:
        """False for a label phase alone."""
        return self.handler is not None or self.sql is not None

    @property
    def rule(self) -> Rule | None:
        return self.handler.rule if isinstance(self.handler, RuleHandler) else None


class Survey(Named, Generic[Data]):
    """A named check. Make one with `survey`, `rule`, `sql_survey` or `label_survey`."""

    def __init__(self, options: Options, described_by: Callable[..., Any] | None = None) -> None:
        _check_options(options)
        super().__init__(options.get("name"), getattr(described_by, "__name__", "survey").replace("<lambda>", "survey"))
        docstring = inspect.cleandoc(described_by.__doc__ or "") if inspect.isfunction(described_by) else ""
        self.description = options.get("description") or " ".join(docstring.partition("\n\n")[0].split()) or None
        platforms = _listed(options, "platforms")
        self.platforms = platforms and tuple(platform.lower() for platform in platforms)
        self.app_ids = _listed(options, "app_ids")
        self.targets = _listed(options, "targets")
        self.requires_finished_session = options.get("requires_finished_session", False)
        self.warning = options.get("warning", False)
        self.depends_on: tuple[Survey[Any], ...] = ()
        legacy_data = {key: options.get(key) for key in ("feature", "kind") if options.get(key) is not None}
        self._definition = Definition(parse_scope(options.get("scope", "all")), options.get("data_type"), legacy_data)

    def __getstate__(self) -> dict[str, Any]:
        # Workers only find, and a label phase may hold what cannot be sent to them.
        return {**super().__getstate__(), "_definition": replace(self._definition, label_phase=None), "depends_on": ()}

    @overload
    def label(self, phase: LabelPhase[Data], /) -> LabelPhase[Data]: ...
    @overload
    def label(
        self, /, *, depends_on: Iterable["Survey[Any]"] = ()
    ) -> Callable[[LabelPhase[Data]], LabelPhase[Data]]: ...
    def label(self, phase: Any = None, /, *, depends_on: Iterable["Survey[Any]"] = ()) -> Any:
        """Gives the survey a label phase, which runs once over the findings of the whole batch."""
        if phase is None:
            return lambda phase: _set_label_phase(self, phase, depends_on)
        return _set_label_phase(self, phase, depends_on)


def definition_of(survey: Survey[Any]) -> Definition:
    return survey._definition  # noqa: SLF001


def _set_label_phase(survey: Survey[Any], phase: Any, depends_on: Iterable[Survey[Any]]) -> Any:
    _arity(phase, "(batch)", 1)
    if definition_of(survey).label_phase is not None:
        raise UsageError(f"{survey.name} already has a label phase. Add another with @label_survey(depends_on=...).")
    dependencies = tuple(depends_on) if isinstance(depends_on, Iterable) else (depends_on,)
    if isinstance(depends_on, Mapping) or not all(isinstance(each, Survey) for each in dependencies):
        raise UsageError(f"depends_on takes a list of surveys themselves, not {depends_on!r}.")
    definition_of(survey).label_phase, survey.depends_on = phase, dependencies
    return phase


@overload
def survey(handler: Handler[Declared], /, **options: Unpack[Options]) -> Survey[Declared]: ...
@overload
def survey(**options: Unpack[Options]) -> Callable[[Handler[Declared]], Survey[Declared]]: ...
def survey(handler: Any = None, /, **options: Unpack[Options]) -> Any:
    """Makes a survey of a function of `(session)` or `(session, ctx)` that returns or yields findings."""
    if handler is None:
        _check_options(options)
        return lambda handler: survey(handler, **options)
    if isinstance(handler, str | Mapping):
        raise UsageError('survey takes its options as keywords, as in @survey(description="...").')
    made: Survey[Any] = Survey(options, handler)
    definition = definition_of(made)
    definition.takes_context = _arity(handler, "(session) or (session, ctx)", 1, 2) == 2
    definition.handler = handler
    return made


def sql_survey(query: str, **options: Unpack[Options]) -> Survey[Any]:
    """A survey whose findings are a query's rows.

    The query gives `session_id`, `summary` and `file`, and may give `line`. Other columns become `data`.
    It sees all the sessions that the survey applies to at once, so it can compare them.
    """
    if not isinstance(query, str) or not query.strip():
        raise UsageError(f"sql_survey takes a SQL query, not {query!r}.")
    made: Survey[Any] = Survey({**options, "requires_finished_session": True})
    definition_of(made).sql = query
    return made


def label_survey(
    *, depends_on: Iterable[Survey[Any]] = (), **options: Unpack[Options]
) -> Callable[[LabelPhase[Any]], Survey[Any]]:
    """Makes a survey of a label phase alone, to draw conclusions from other surveys."""

    def define(phase: LabelPhase[Any]) -> Survey[Any]:
        made: Survey[Any] = Survey(options, phase)
        _set_label_phase(made, phase, depends_on)
        return made

    return define

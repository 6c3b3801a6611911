"""Defining surveys: handlers, rules, SQL surveys and label phases."""

import inspect
import sys
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from trailsift.snapshot.errors import UsageError, unknown_name
from trailsift.surveys.define.batch import Batch
from trailsift.surveys.define.findings import Data, Finding, Label
from trailsift.surveys.define.naming import Named
from trailsift.surveys.define.rules import CONDITION_KEYS, Rule
from trailsift.surveys.query.types import Conditions
from trailsift.surveys.records.evidence import Evidence
from trailsift.surveys.records.plain_data import plain
from trailsift.surveys.records.record import Record
from trailsift.surveys.session.phases import Scope, parse_scope
from trailsift.surveys.session.session import Session

Declared = TypeVar("Declared", default=Any)
Item = TypeVar("Item")
_Some: TypeAlias = Item | Iterable[Item] | Literal[False] | None
Returned: TypeAlias = _Some[Item] | Awaitable[_Some[Item]] | AsyncIterable[Item]
LabelPhase = Callable[[Batch[Data]], Returned[Label]]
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


class RuleOptions(Options, Conditions, total=False):
    confidence: Any


class Context:
    """The second argument of a handler."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self._log = log
        self._findings: list[Finding[Any]] = []
        self._errors: list[str] = []

    def found(self, summary: str, evidence: Iterable[Record | Evidence], data: Any = None) -> None:
        """Adds a finding. These come before any that the handler returns."""
        self._findings.append(Finding(summary, evidence, data))

    def log(self, message: str) -> None:
        """Writes to the run's log, never to the report."""
        self._log(str(message))

    def error(self, message: str) -> None:
        """Records an error against this session. The handler goes on, and its findings are kept."""
        self._errors.append(str(message))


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
        self._phases = parse_scope(options.get("scope", "all"))
        self._data_type = options.get("data_type")
        self._legacy_data = {key: options.get(key) for key in ("feature", "kind") if options.get(key) is not None}
        self._handler: Callable[..., Any] | None = None
        self._takes_context = False
        # Whether it is known to find nothing, and doubt nothing, in a session that has no capture and no gap.
        self._needs_captures = False
        self._sql: str | None = None
        self._label_phase: Callable[[Batch[Any]], Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Workers only find, and a label phase may hold what cannot be sent to them.
        return {**super().__getstate__(), "_label_phase": None, "depends_on": ()}

    @property
    def _finds(self) -> bool:
        return self._handler is not None or self._sql is not None

    @property
    def _rule(self) -> Rule | None:
        return self._handler.rule if isinstance(self._handler, _RuleHandler) else None

    @overload
    def label(self, phase: LabelPhase[Data], /) -> LabelPhase[Data]: ...
    @overload
    def label(
        self, /, *, depends_on: Iterable["Survey[Any]"] = ()
    ) -> Callable[[LabelPhase[Data]], LabelPhase[Data]]: ...
    def label(self, phase: Any = None, /, *, depends_on: Iterable["Survey[Any]"] = ()) -> Any:
        """Gives the survey a label phase, which runs once over the findings of the whole batch."""
        if phase is None:
            return lambda phase: self._set_label_phase(phase, depends_on)
        return self._set_label_phase(phase, depends_on)

    def _set_label_phase(self, phase: Any, depends_on: Iterable["Survey[Any]"]) -> Any:
        _arity(phase, "(batch)", 1)
        if self._label_phase is not None:
            raise UsageError(f"{self.name} already has a label phase. Add another with @label_survey(depends_on=...).")
        dependencies = tuple(depends_on) if isinstance(depends_on, Iterable) else (depends_on,)
        if isinstance(depends_on, Mapping) or not all(isinstance(each, Survey) for each in dependencies):
            raise UsageError(f"depends_on takes a list of surveys themselves, not {depends_on!r}.")
        self._label_phase, self.depends_on = phase, dependencies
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
    made._takes_context = _arity(handler, "(session) or (session, ctx)", 1, 2) == 2
    made._handler = handler
    return made


class _RuleHandler:
    """A class rather than a closure, so that workers get a rule's conditions and compile them for themselves."""

    def __init__(self, conditions: dict[str, Any], summary: str, data: Any, confidence: Any) -> None:
        self._arguments = conditions, summary, data, confidence
        self.rule = Rule(conditions)

    def __call__(self, session: Session) -> Finding[Any] | None:
        _, summary, data, confidence = self._arguments
        evidence = self.rule.match(session)
        return Finding(summary, evidence, data, confidence=confidence) if evidence else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _RuleHandler, self._arguments


def rule(
    summary: str | None = None, *, data: Declared | None = None, **options: Unpack[RuleOptions]
) -> Survey[Declared]:
    """A survey that makes one finding in each session where all its conditions hold."""
    if summary is not None and not (isinstance(summary, str) and summary.strip()):
        raise UsageError(f'A rule takes a summary, then keywords: rule("Paid", network=...), not {summary!r}.')
    if data is not None and not isinstance(plain(data), dict):
        raise UsageError(f"A rule's data is a dict, dataclass or model, not {data!r}.")
    given: dict[str, Any] = dict(options)
    for key in given:
        if key not in RuleOptions.__annotations__:
            raise unknown_name("rule option", key, ["data", *RuleOptions.__annotations__])
    conditions = {key: given.pop(key) for key in CONDITION_KEYS if key in given}
    confidence = given.pop("confidence", None)
    if data is not None and not isinstance(data, Mapping):
        given.setdefault("data_type", type(data))
    made: Survey[Declared] = Survey(Options(**given))  # type: ignore[typeddict-item]
    made._handler = _RuleHandler(conditions, summary or made.description or "The rule matched", data, confidence)
    made.description = made.description or summary
    return made


def sql_survey(query: str, **options: Unpack[Options]) -> Survey[Any]:
    """A survey whose findings are a query's rows.

    The query gives `session_id`, `summary` and `file`, and may give `line`. Other columns become `data`.
    It sees all the sessions that the survey applies to at once, so it can compare them.
    """
    if not isinstance(query, str) or not query.strip():
        raise UsageError(f"sql_survey takes a SQL query, not {query!r}.")
    made: Survey[Any] = Survey({**options, "requires_finished_session": True})
    made._sql = query
    return made


def label_survey(
    *, depends_on: Iterable[Survey[Any]] = (), **options: Unpack[Options]
) -> Callable[[LabelPhase[Any]], Survey[Any]]:
    """Makes a survey of a label phase alone, to draw conclusions from other surveys."""

    def define(phase: LabelPhase[Any]) -> Survey[Any]:
        made: Survey[Any] = Survey(options, phase)
        made._set_label_phase(phase, depends_on)
        return made

    return define

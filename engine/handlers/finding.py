"""Runs one survey's handler on one session, and checks what it gives."""

import inspect
import os
import sysconfig
import traceback
import typing
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec
from typing_extensions import Format, get_annotations

from trailsift.snapshot.errors import StoreError, TrailsiftError, UsageError
from trailsift.snapshot.jsonio import whole_characters
from trailsift.surveys import Context, EventStream, Evidence, Finding, Record, ReportedFinding, Session, Summary, Survey
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.define.streams import derivation_of, derive_into, fail_in
from trailsift.surveys.records.evidence import redact
from trailsift.surveys.records.plain_data import plain, plain_text, typed
from trailsift.surveys.session.reader import SessionReader, Shared

# The app ids of each target.
Targets = Mapping[str, Collection[str]]
# What an author's code may raise without stopping the batch. A damaged store does stop it.
AUTHOR_ERRORS = (Exception, SystemExit)
FATAL_ERRORS = (StoreError,)
# Before a derived stream's name, where an error names a survey.
STREAM_PREFIX = "stream:"
LIBRARIES = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")})
_data_types: WeakKeyDictionary[Survey[Any], Any] = WeakKeyDictionary()


class Handled(NamedTuple):
    # None are kept if the handler raised.
    findings: list[ReportedFinding[Any]]
    # What it passed to `ctx.error`.
    errors: list[str]
    raised: BaseException | None = None


def applies(survey: Survey[Any], summary: Summary, targets: Targets) -> bool:
    return (
        (survey.platforms is None or summary.platform in survey.platforms)
        and (survey.app_ids is None or summary.app_id in survey.app_ids)
        and (
            survey.targets is None
            or any(target == summary.target or summary.app_id in targets.get(target, ()) for target in survey.targets)
        )
    )


def may_apply(survey: Survey[Any], summary: Summary, targets: Targets) -> bool:
    """Whether it would apply for some values of what the summary leaves unsaid."""
    return (
        (survey.platforms is None or summary.platform in (None, *survey.platforms))
        and (survey.app_ids is None or summary.app_id in (None, *survey.app_ids))
        and (
            survey.targets is None
            or summary.target in (None, *survey.targets)
            or any(summary.app_id in (None, *targets[target]) for target in survey.targets if targets.get(target))
        )
    )


def derive_streams(streams: Iterable[EventStream], shared: Shared) -> Iterator[tuple[str, str]]:
    """Works out each stream in turn, and gives the name and the error of those that fail."""
    for stream in streams:
        try:
            derive_into(stream, shared)
        except FATAL_ERRORS:
            raise
        except AUTHOR_ERRORS as error:
            fail_in(stream, shared)
            yield f"{STREAM_PREFIX}{stream.name}", describe(error, derivation_of(stream).derive)


def run_handler(
    survey: Survey[Any], reader: SessionReader, log: Callable[[str], None], name: str | None = None
) -> Handled:
    """`name` is the survey's name in this run, if that is not its own."""
    definition, session = definition_of(survey), Session(reader)
    assert definition.handler
    found: list[Finding[Any]] = []
    errors: list[str] = []
    try:
        if definition.takes_context:
            returned = definition.handler(session, Context(log, found, errors))
        else:
            returned = definition.handler(session)
        # A generator adds to `found` as it is run.
        returned = collect(returned, Finding)
        findings = [reported(each, survey, name or survey.name, session.id) for each in found + returned]
    except FATAL_ERRORS:
        raise
    except AUTHOR_ERRORS as error:
        return Handled([], errors, error)
    return Handled(findings, errors)


def collect(returned: Any, kind: type[Any]) -> list[Any]:
    """What a handler or label phase gave, whether it returned, yielded or must be awaited."""
    if returned is None or returned is False:
        return []
    if isinstance(returned, kind):
        return [returned]
    if type(returned) is not list and not inspect.isgenerator(returned):
        if inspect.isawaitable(returned) or isinstance(returned, AsyncIterable):
            return collect(_wait_for(returned), kind)
        if isinstance(returned, str | bytes | Mapping) or not isinstance(returned, Iterable):
            returned = [returned]
    items = list(returned)
    for item in items:
        if not isinstance(item, kind):
            raise UsageError(f"Return or yield {kind.__name__}(...) objects, or nothing. This gave {_kind_of(item)}.")
    return items


def _kind_of(value: Any) -> str:
    name = type(value).__name__
    return "None" if value is None else f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def _wait_for(pending: Any) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def finish() -> Any:
        try:
            return [item async for item in pending] if isinstance(pending, AsyncIterable) else await pending
        except asyncio.CancelledError as error:
            # This one is no Exception, so it would end the batch. Ctrl-C cancels the task itself, and should.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError("It awaited something that was cancelled.").with_traceback(error.__traceback__) from None

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A notebook's own loop is running in this thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, finish()).result()
    return asyncio.run(finish())


def reported(finding: Finding[Any], survey: Survey[Any], name: str, session_id: str) -> ReportedFinding[Any]:
    if not isinstance(finding.summary, str) or not finding.summary.strip():
        raise UsageError(f"A finding needs a summary, not {finding.summary!r}.")
    is_many = isinstance(finding.evidence, Iterable) and not isinstance(finding.evidence, str)
    given: Iterable[Any] = finding.evidence if is_many else [finding.evidence]
    evidence = [each.as_evidence() if isinstance(each, Record) else _own_evidence(each) for each in given]
    if not evidence:
        raise UsageError(f"The finding {finding.summary!r} has no evidence. Cite at least one record.")
    data = {} if finding.data is None else plain(finding.data)
    if not isinstance(data, dict):
        raise UsageError(f"A finding's data is a dict, dataclass or model, not {_kind_of(finding.data)}.")
    legacy = {"feature": finding.feature, "kind": finding.kind, "confidence": finding.confidence}
    defaults = definition_of(survey).legacy_data
    if defaults or any(value is not None for value in legacy.values()):
        data = plain(defaults | {key: value for key, value in legacy.items() if value is not None}) | data
    if declared := data_type_of(survey):
        typed(data, declared)
    return ReportedFinding(name, session_id, plain_text(finding.summary), evidence, data, survey.version)


def _own_evidence(given: Any) -> Evidence:
    if not isinstance(given, Evidence):
        hint = " `find` gives None when nothing matches." if given is None else ""
        hint = " Unpack it: [*records, other]." if isinstance(given, list) else hint
        raise UsageError(f"Evidence is a record or session.evidence(...), not {_kind_of(given)}.{hint}")
    return msgspec.convert(plain(given), Evidence)


def data_type_of(survey: Survey[Any]) -> Any:
    """The type of the survey's `data`: as declared, or the `T` of a `Finding[T]` in its handler's return type."""
    if survey not in _data_types:
        definition = definition_of(survey)
        _data_types[survey] = definition.data_type or _annotated_type(definition.handler)
    return _data_types[survey]


def _annotated_type(handler: Any) -> Any:
    if not inspect.isfunction(handler):
        return None
    try:
        # Only the return type is resolved, since a parameter's may be imported for type checkers alone.
        returned = get_annotations(handler, format=Format.FORWARDREF).get("return")
        holder = SimpleNamespace(__annotations__={"return": returned})
        pending = [typing.get_type_hints(holder, inspect.unwrap(handler).__globals__)["return"]]
    except NameError:
        return None
    for hint in pending:
        if typing.get_origin(hint) is Finding:
            return None if (declared := typing.get_args(hint)[0]) is Any else declared
        pending += typing.get_args(hint)
    return None


def _spelling_hint(error: AttributeError) -> str:
    """For names that Trailblaze spells in camelCase, and for what a session keeps in its summary."""
    from difflib import get_close_matches

    if not error.name or not type(error.obj).__module__.startswith("trailsift.surveys."):
        return ""
    names = {name: name for name in dir(error.obj) if not name.startswith("_")}
    if isinstance(error.obj, Session):
        names = {name: f"summary.{name}" for name in Summary.__struct_fields__} | {"logs": "trailblaze_logs"} | names
    return "".join(f". Did you mean {names[near]!r}?" for near in get_close_matches(error.name, names, n=1))


def describe(error: BaseException, function: Any = None) -> str:
    """The error in a line, with the author's own file and line: where it was raised, or else where `function` is."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("trailsift.")
    ]
    own = [place for place in places if not place[0].startswith((*LIBRARIES, "<frozen", "<string>"))]
    if not own and (code := getattr(function, "__code__", None)):
        own = [(code.co_filename, code.co_firstlineno)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        own, message = [(error.filename, error.lineno or 1)], error.msg
    # trailsift's own messages quote no session content, and name keys such as `token`.
    message = message if isinstance(error, TrailsiftError) else redact(message)
    message += _spelling_hint(error) if isinstance(error, AttributeError) else ""
    kind = "" if type(error) is UsageError else f"{type(error).__name__}: "
    return whole_characters(f"{kind}{message}".removesuffix(": ") + "".join(f" ({at}:{line})" for at, line in own[-1:]))

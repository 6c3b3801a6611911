"""Why each survey did or did not find something in one session."""

from collections.abc import Iterator, Sequence
from typing import Any

from trailsift.engine.handlers.finding import AUTHOR_ERRORS, applies, derive_streams, describe, run_handler
from trailsift.engine.handlers.selection import select, streams_for
from trailsift.engine.inputs.portions import Portion, open_portion
from trailsift.engine.inputs.session_ids import find_session
from trailsift.engine.loading import SurveySet
from trailsift.engine.scan.source import Scan, ShardSource
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.discovery import discover
from trailsift.snapshot.formats.format import Discovered, Note, Reading, read_source
from trailsift.snapshot.formats.records import Bundle
from trailsift.snapshot.problems import Unreadable
from trailsift.snapshot.store.state import StoreState
from trailsift.snapshot.text import one_line, plural
from trailsift.surveys import Survey
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.query.queries import Query
from trailsift.surveys.records.summary import summary_of
from trailsift.surveys.session.reader import SessionReader, Shared

_QUERIES_SHOWN = 50


def explain_surveys(loaded: SurveySet, inputs: Sequence[str], wanted: str) -> Iterator[str]:
    with discover(inputs) as batch:
        portion, name = _portion_with(batch, wanted)
        for shards in open_portion(portion, batch.facts, None, _fail, lambda session_id, path: None):
            rows = [row for row in shards[0].sessions if row["session_id"] == name]
            if not rows:
                continue
            summary = summary_of(rows[0], name)
            with Scan(shards).session(shards[0], rows[0], summary) as source:
                yield one_line(f"{summary.id}: {summary.outcome}")
                yield from map(one_line, _explain(loaded, source))


def _fail(said: Unreadable | Note) -> None:
    if isinstance(said, Unreadable):
        raise UnreadableError(f"{said.path}: {said.message}")


def _portion_with(batch: Discovered, wanted: str) -> tuple[Portion, str]:
    # A source that is named after the session spares reading the others.
    named = [source for source in batch.sources if wanted in source.name]
    portions: dict[str, Portion] = {}
    for source in named or batch.sources:
        ids = [each for found in read_source(source, skim=True) for each in _ids_in(found, strict=bool(named))]
        portions |= dict.fromkeys(ids, Portion(sources=[source]))
    if len(named) == len(portions) == 1 and not batch.stores:
        wanted = next(iter(portions))
    for shard in (shard for location in batch.stores for shard in StoreState(location).live_shards()):
        portions |= dict.fromkeys(shard.session_ids, Portion(shards=[shard]))
    name = find_session(wanted, portions)
    return portions[name], name


def _ids_in(found: Reading, *, strict: bool) -> list[str]:
    if isinstance(found, Unreadable | Note):
        if strict:
            _fail(found)
        return []
    return found.ids("sessions") if isinstance(found, Bundle) else [found.id]


def _explain(loaded: SurveySet, source: ShardSource) -> Iterator[str]:
    shared = Shared(source)
    selected = select(loaded.surveys)
    for name, error in derive_streams(streams_for(selected, loaded.streams), shared):
        yield f"{name} failed: {error}"
    for name, survey, _ in selected:
        definition = definition_of(survey)
        yield ""
        if not applies(survey, source.summary, loaded.targets):
            scope = {"platforms": survey.platforms, "app_ids": survey.app_ids, "targets": survey.targets}
            wanted = ", ".join(f"{field}={list(values)}" for field, values in scope.items() if values is not None)
            facts = (source.summary.platform, source.summary.app_id, source.summary.target)
            yield f"{name}: skipped. It is for {wanted}, and this is {', '.join(filter(None, facts)) or 'unknown'}."
        elif definition.handler is None:
            yield f"{name}: has no queries to explain. It is {'a SQL survey' if definition.sql else 'a label phase'}."
        else:
            yield from _explain_handler(name, survey, shared, source)


def _explain_handler(name: str, survey: Survey[Any], shared: Shared, source: ShardSource) -> Iterator[str]:
    definition = definition_of(survey)
    reader, asked, logged = SessionReader(shared, definition.phases), dict[str, Query](), list[str]()
    if definition.phases is not None:
        # Working the phases out asks queries of its own, which are not the survey's.
        shared.phases  # noqa: B018
    source.observer = lambda query, plan: asked.setdefault(str(query), query)
    findings, errors, raised = run_handler(survey, reader, logged.append, name)
    source.observer = None
    yield f"{name}: {plural(len(findings), 'finding') if findings else 'failed' if raised else 'no finding'}"
    try:
        if definition.rule:
            told = definition.rule.explain(reader)
            for verdict, queries in (("matched", told.matched), ("missed", told.missed), ("vetoed by", told.vetoed_by)):
                yield from (f"  {verdict:12} {query}" for query in queries)
        else:
            for text, query in list(asked.items())[:_QUERIES_SHOWN]:
                count = sum(1 for _ in reader.matches(query))
                yield f"  {'matched' if count else 'missed':12} {text}{f': {count:,}' if count else ''}"
            if len(asked) > _QUERIES_SHOWN:
                yield f"  {'':12} and {len(asked) - _QUERIES_SHOWN:,} more queries"
    except AUTHOR_ERRORS as error:
        raised = raised or error
    yield from (f"  {'found':12} {each.summary} ({each.evidence[0].location})" for each in findings)
    yield from (f"  {'inconclusive':12} {reason}" for reason in reader.inconclusive)
    yield from (f"  {'logged':12} {line}" for line in logged)
    yield from (f"  {'error':12} {error}" for error in [*errors, *([describe(raised)] if raised else [])])

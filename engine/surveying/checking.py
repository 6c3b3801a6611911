"""Mistakes in surveys that can be found without a session."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from trailsift.engine.loading.files import NOT_LOADED
from trailsift.engine.loading.sources import SourceFiles
from trailsift.engine.loading.survey_set import SurveySet, find_surveys
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.paths import Input, as_paths
from trailsift.surveys import Survey
from trailsift.surveys.define.definition import definition_of
from trailsift.surveys.define.naming import origin_of
from trailsift.surveys.query.queries import COLLECTIONS, Query

_VERBS = ("find", "find_last", "filter", "has", "count", "all")


def check_surveys(paths: Iterable[Input], trailmaps: Iterable[Input]) -> tuple[SurveySet, list[str]]:
    """What loads, and a message for each mistake that says how to mend it."""
    from trailsift.engine.live import finished_only_problems

    loaded, mistakes = find_surveys(as_paths(paths), as_paths(trailmaps), builtin=False)
    own = [survey for survey in loaded.surveys if not origin_of(survey).is_trailsift]
    if not (own or loaded.streams or mistakes):
        if passed_over := [note for note in loaded.notes if note.startswith(NOT_LOADED)]:
            raise UsageError(" ".join(["This workspace has only TypeScript surveys.", *passed_over]))
        raise UsageError("There are no surveys to check here. Run it inside a workspace, or pass --surveys PATH.")
    defining = list(dict.fromkeys(origin_of(each).file for each in (*own, *loaded.streams)))
    sources = SourceFiles([])
    for file in dict.fromkeys(file for each in defining for file in sources.closure(each)[0]):
        mistakes += _written_queries(file, sources.read(file) or b"")
    for survey in own:
        mistakes += [f"{origin_of(survey).file}: {survey.name}: {each}" for each in _sql_mistakes(survey)]
        mistakes += finished_only_problems(survey)
    return loaded, mistakes


def _written_queries(file: str, source: bytes) -> Iterator[str]:
    """Compiles each query in a handler as far as it is written out, as in `session.network.find(pth="/cart")`."""
    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except SyntaxError as error:
        yield f"{file}:{error.lineno}: {error.msg}"
        return
    for call in sorted(calls, key=lambda call: call.lineno):
        try:
            if collection := _collection_queried(call):
                given = {keyword.arg: _value(keyword.value) for keyword in call.keywords if keyword.arg}
                # The value of a field is not known before the run unless it is a literal. Any field takes a function.
                given = {name: value for name, value in given.items() if name != "sql" or value is not _unknown}
                _check_query(Query(collection, given))
        except UsageError as error:
            yield f"{file}:{call.lineno}: {error}"


def _collection_queried(call: ast.Call) -> str | None:
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in _VERBS:
        return None
    owner = call.func.value
    if isinstance(owner, ast.Call) and isinstance(owner.func, ast.Attribute) and owner.func.attr == "of_type":
        owner = owner.func.value
    return owner.attr if isinstance(owner, ast.Attribute) and owner.attr in COLLECTIONS else None


def _unknown(value: Any) -> bool:
    return True


def _value(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return _unknown


def _check_query(query: Query) -> None:
    for name, condition in query.fields:
        if name == "sql":
            from trailsift.engine.scan.verdicts import check_condition

            check_condition(query.collection, condition)


def _sql_mistakes(survey: Survey[Any]) -> Iterator[str]:
    definition = definition_of(survey)
    try:
        for query in definition.rule.queries() if definition.rule else ():
            _check_query(query)
        if definition.sql:
            from trailsift.engine.surveying.sql_surveys import check_query

            check_query(definition.sql)
    except UsageError as error:
        yield str(error)

"""Defining surveys, and what their handlers may give."""

import asyncio
import json
from dataclasses import dataclass

import pytest

from support.authoring import error_of, one_request
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import Finding, Label, label_survey, rule, sql_survey, survey

MENU = {"path": "/menu"}


def found(session, summary="Saw it", **more):
    return Finding(summary, session.network.all(), **more)


@survey
def documented(session):
    """The first paragraph,
    on two lines.

    The rest is for whoever reads the code.
    """


assigned = rule("Saw the menu", network=MENU)


def test_a_survey_takes_the_name_and_the_docstring_it_is_defined_with():
    rows = try_survey([documented, assigned], one_request()).report.surveys
    assert [(row.id, row.description) for row in rows] == [
        ("documented", "The first paragraph, on two lines."),
        ("assigned", "Saw the menu"),
    ]


def test_surveys_with_no_name_are_called_survey_and_numbered_if_they_collide():
    alone = try_survey(rule(network=MENU), one_request())
    several = try_survey([rule(network=MENU), survey(lambda s: found(s)), rule(network=MENU, name="x")], one_request())
    assert [finding.survey for finding in alone.findings] == ["survey"]
    assert [finding.survey for finding in several.findings] == ["survey#1", "survey#2", "x"]


def relabel():
    made = rule(network=MENU)
    made.label(lambda batch: None)
    made.label(lambda batch: None)


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: survey(42), r"must be a function of \(session\)"),
        (lambda: survey(lambda: None), r"must be a function of \(session\)"),
        (lambda: survey(lambda a, b, c: None), r"must be a function of \(session\)"),
        (lambda: survey("Paid"), "options as keywords"),
        (lambda: survey(appIds=["a"]), "Did you mean 'app_ids'"),
        (lambda: survey(footprint={}), "Unknown survey option 'footprint'"),
        (lambda: survey(find=found), "Put @survey above a function"),
        (lambda: survey(depends_on=[assigned]), "belongs to a label phase"),
        (lambda: survey(warning="no"), "warning takes True or False"),
        (lambda: survey(found, name=3), "name takes a string"),
        (lambda: survey(found, platforms=5), "platforms takes a list of strings"),
        (lambda: survey(found, confidence=1), "Unknown survey option 'confidence'"),
        (lambda: rule(network=MENU).label("x"), r"must be a function of \(batch\)"),
        (relabel, "already has a label phase"),
        (lambda: label_survey(depends_on=["assigned"])(lambda batch: None), "surveys themselves"),
        (lambda: label_survey(depends_on={"a": assigned})(lambda batch: None), "surveys themselves"),
        (lambda: sql_survey(" "), "takes a SQL query"),
        (lambda: rule({"network": MENU}), "takes a summary, then keywords"),
        (lambda: rule(network=MENU, data=[1]), "data is a dict"),
        (lambda: try_survey(found, one_request()), "found is not a survey"),
    ],
)
def test_mistakes_are_refused_at_definition(define, message):
    with pytest.raises(UsageError, match=message):
        define()


def yields(session):
    yield found(session, "one")
    yield found(session, "two")


async def awaits(session):
    await asyncio.sleep(0)
    return [found(session, "one"), found(session, "two")]


async def yields_later(session):
    for finding in yields(session):
        await asyncio.sleep(0)
        yield finding


@pytest.mark.parametrize(
    ("handler", "summaries"),
    [
        (lambda session: None, []),
        (lambda session: False, []),
        (lambda session: [], []),
        (lambda session: found(session, "one"), ["one"]),
        (lambda session: tuple(yields(session)), ["one", "two"]),
        (yields, ["one", "two"]),
        (awaits, ["one", "two"]),
        (yields_later, ["one", "two"]),
    ],
)
def test_a_handler_returns_yields_or_awaits(handler, summaries):
    assert try_survey(survey(handler), one_request()).summaries == summaries


def test_an_async_handler_runs_where_a_loop_is_already_running():
    async def notebook():
        return try_survey(survey(awaits), one_request())

    assert asyncio.run(notebook()).summaries == ["one", "two"]


def test_ctx_adds_findings_first_logs_aside_and_records_errors_without_stopping():
    @survey
    def checks(session, ctx):
        yield found(session, "returned")
        ctx.log("halfway")
        ctx.error("one check failed")
        ctx.found("added", session.network.all(), {"n": 1})

    trial = try_survey(checks, one_request(), allow_errors=True)
    assert [(each.summary, each.data) for each in trial.findings] == [("added", {"n": 1}), ("returned", {})]
    assert trial.errors == ["one check failed"]
    assert trial.log == ["[checks] halfway"]
    assert "halfway" not in trial.report.to_json()


def test_a_raise_costs_one_survey_one_session_and_names_the_authors_line():
    @survey
    def fragile(session, ctx):
        ctx.found("added", session.network.all())
        yield found(session, f"{1 // (session.id == 'session_2')}")

    trial = try_survey([fragile, assigned], one_request(), one_request(), allow_errors=True)
    line = test_a_raise_costs_one_survey_one_session_and_names_the_authors_line.__code__.co_firstlineno + 4
    assert trial.summaries == ["Saw the menu", "added", "1", "Saw the menu"]
    (error,) = trial.errors
    assert error.startswith("ZeroDivisionError: ")
    assert error.endswith(f"({__file__}:{line})")


@pytest.mark.parametrize(
    ("invalid", "message"),
    [
        (lambda session: found(session, " "), "needs a summary"),
        (lambda session: found(session, 7), "needs a summary"),
        (lambda session: Finding("x", []), "has no evidence"),
        (lambda session: Finding("x", [session.tools.find()]), "not None. `find` gives None"),
        (lambda session: Finding("x", [session.network.all()]), "not a list. Unpack it"),
        (lambda session: Finding("x", "network.ndjson"), "not a str"),
        (lambda session: found(session, data=[1]), "data is a dict"),
        (lambda session: found(session, data={"r": session.network.find()}), "Cite a record as evidence"),
        (lambda session: {"summary": "x"}, "This gave a dict"),
        (lambda session: 1, "This gave an int"),
    ],
)
def test_one_invalid_finding_discards_the_valid_ones(invalid, message):
    assert message in error_of(lambda session: [found(session), invalid(session)])


@pytest.mark.parametrize(
    ("handler", "hint"),
    [
        (lambda session: session.screenText, "Did you mean 'screen_text'?"),
        (lambda session: session.logs, "Did you mean 'trailblaze_logs'?"),
        (lambda session: session.platform, "Did you mean 'summary.platform'?"),
        (lambda session: session.summary.appId, "Did you mean 'app_id'?"),
        (lambda session: session.network.findLast(), "Did you mean 'find_last'?"),
        (lambda session: session.network.find().durationMs, "Did you mean 'duration_ms'?"),
        (lambda session: session.network.find()["path"], "write record.path"),
        (lambda session: session.analytics.find("Paid"), "Its fields are name, source"),
    ],
)
def test_typescript_habits_get_a_hint(handler, hint):
    assert hint in error_of(handler)


def test_a_reported_finding_names_its_survey_and_session_and_always_has_data():
    report = json.loads(try_survey(assigned, SessionBuilder("run").request("GET", "/menu")).report.to_json())
    (finding,) = report["sessions"][0]["findings"]
    assert finding | {"evidence": None} == {
        "survey": "assigned",
        "session": "run",
        "summary": "Saw the menu",
        "evidence": None,
        "data": {},
    }


def test_sets_in_data_come_out_sorted():
    @dataclass
    class Seen:
        codes: set[int]

    data = {"z": set("fedcba"), "a": [Seen({500, 64, 1000})]}
    (finding,) = try_survey(survey(lambda session: found(session, data=data)), one_request()).findings
    assert list(finding.data.items()) == [("z", list("abcdef")), ("a", [{"codes": [64, 500, 1000]}])]


def test_legacy_fields_move_into_data_which_beats_the_finding_which_beats_the_survey():
    @survey(feature="survey", kind="survey")
    def old(session):
        yield found(session)
        yield found(session, feature="finding", confidence=0.5)
        yield found(session, feature="finding", data={"feature": "data"})

    declared = rule(network=MENU, feature="menu", kind="view", confidence="high", data={"kind": "data"})
    assert [finding.data for finding in try_survey([old, declared], one_request()).findings] == [
        {"feature": "survey", "kind": "survey"},
        {"feature": "finding", "kind": "survey", "confidence": 0.5},
        {"feature": "data", "kind": "survey"},
        {"feature": "menu", "kind": "data", "confidence": "high"},
    ]


def test_a_warning_is_marked_in_the_report_and_leaves_the_outcome_alone():
    report = try_survey([rule(network=MENU, warning=True), assigned], one_request()).report
    assert [(row.warning, row.findings) for row in report.surveys] == [(True, 1), (False, 1)]
    assert report.ok
    assert report.sessions[0].session.outcome == "PASSED"


def test_text_may_be_a_subclass_of_str():
    class Text(str):
        pass

    found = survey(lambda session: Finding(Text("seen"), session.network.all()))
    found.label(lambda batch: Label(Text("name"), batch.findings, type=Text("type")))
    assert '"name":"name","type":"type"' in try_survey(found, one_request()).report.to_json()


def test_a_task_that_fails_or_is_cancelled_is_the_surveys_error():
    async def fail():
        return {}["missing"]

    async def in_a_group(session):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())

    async def cancelled(session):
        task = asyncio.create_task(asyncio.sleep(1))
        task.cancel()
        await task

    assert error_of(in_a_group).startswith("KeyError: 'missing'")
    assert "awaited something that was cancelled" in error_of(cancelled)

"""Every collection, verb, query field and match rule."""

import re

import pytest

from support.authoring import ask
from trailsift.engine import run_surveys
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import UsageError, pack
from trailsift.surveys import ge, gt, le, lt, one_of, survey
from trailsift.surveys.query import types
from trailsift.surveys.query.queries import COLLECTIONS

CART = {"n": 1, "on": True, "note": None, "a.b": "dot", "tags": ["x", "y"], "user": {"plan": {"id": 7, "name": "Pro"}}}


def shop():
    return (
        SessionBuilder()
        .request("GET", "https://API.example.com:443/menu?store=5", request_headers={"X-Client": "app/2"})
        .request("POST", "/pay", 201, request_body={"tender": "CARD"}, response_body="Paid", duration_ms=900)
        .request("PUT", "http://cdn.example.com:8080/pay/9", 302, response_headers={"Location": "/done"})
        .request("POST", "/pay", 503)
        .request("GET", "/gone", "failed")
        .request("GET", "/hung", None)
        .analytics("Cart Viewed", CART, source="ui")
        .analytics("Paid", {"n": "1", "cents": 450.0, "items": [{"id": 1, "qty": 2}, {"id": 2, "qty": 1}]})
        .analytics("Café", {"n": True}, stream="vendor.analytics")
        .event("memory", {"heap": {"kb": 900}})
        .event("notes", "plain text")
        .tool("tap", {"text": "Pay"}, device_name="seller", duration_ms=20)
        .tool("swipe", {"to": {"x": 5}}, error="Stuck", duration_ms=800)
        .step("Open the Menu", recorded_tools=["launch", "tap"])
        .step("Pay now", "failed")
        .step("Leave", "unknown")
        .screen("Your Total", {"text": "Tip", "source": "hint", "visible": False})
        .screen("Thanks")
        .device_log("1790000000.100 41 41 I Shop: ready", "1790000000.200 42 43 E Till: FATAL error")
        .span("draw", "ui", {"error": "late"}, duration_ms=3)
        .span("fetch", "net", duration_ms=40)
    )


# Each query, with the positions in its collection of the records that it matches.
CASES = {
    "network": [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"method": "post"}, [1, 3]),
        ({"method": ["put", "POST"]}, [1, 2, 3]),
        ({"method": []}, []),
        ({"method": re.compile("^P.T")}, [2]),
        ({"method": "POST", "status": 503}, [3]),
        ({"url": "https://api.example.com/gone"}, [4]),
        ({"host": "cdn.example.com:8080"}, [2]),
        ({"host": "api.example.com", "path": "/menu"}, [0]),
        ({"path": "/pay"}, [1, 3]),
        ({"path": "/PAY"}, []),
        ({"path": re.compile("pay")}, [1, 2, 3]),
        ({"path": re.compile("PAY$", re.IGNORECASE)}, [1, 3]),
        ({"path": lambda path: path.endswith("9")}, [2]),
        ({"path": one_of("/menu", re.compile("^/h"))}, [0, 5]),
        ({"query": "store=5"}, [0]),
        ({"query": lambda query: query.startswith("store")}, [0]),
        ({"status": "ok"}, [0, 1, 2]),
        ({"status": "error"}, [3]),
        ({"status": "failed"}, [4, 5]),
        ({"status": lambda code: code is None}, [4, 5]),
        ({"status": ge(302)}, [2, 3]),
        ({"status": gt(302)}, [3]),
        ({"status": le(201)}, [0, 1]),
        ({"status": lt(201)}, [0]),
        ({"status": one_of(201, ge(500), "failed")}, [1, 3, 4, 5]),
        ({"duration_ms": gt(899.5)}, [1]),
        ({"request_body": '"tender":"card"'}, [1]),
        ({"request_body": re.compile("card")}, []),
        ({"request_body": ""}, [1]),
        ({"response_body": "PAID"}, [1]),
        ({"response_body": lambda body: len(body) == 4}, [1]),
        ({"request_headers": {"x-client": "app/2"}}, [0]),
        ({"request_headers": {"x-client": "APP/2"}}, []),
        ({"request_headers": {}}, [0]),
        ({"response_headers": {"LOCATION": re.compile("done")}}, [2]),
        ({"sql": "status BETWEEN 201 AND 302 -- a comment"}, [1, 2]),
        ({"sql": "failed", "path": "/hung"}, [5]),
        ({"sql": "request_body LIKE '%CARD%'"}, [1]),
        ({"where": lambda request: request.route == "/pay/{id}"}, [2]),
    ],
    "analytics": [
        ({"name": "Paid"}, [1]),
        ({"source": re.compile("")}, [0]),
        ({"stream": "vendor.analytics"}, [2]),
        ({"properties": {"n": 1}}, [0]),
        ({"properties": {"n": 1.0}}, [0]),
        ({"properties": {"n": "1"}}, [1]),
        ({"properties": {"n": True}}, [2]),
        ({"properties": {"n": ge(1)}}, [0]),
        ({"properties": {"n": one_of("1", True)}}, [1, 2]),
        ({"properties": {"cents": 450}}, [1]),
        ({"properties": {"note": None}}, [0]),
        ({"properties": {"note": re.compile("")}}, []),
        ({"properties": {"cents": lambda cents: cents is None}}, [0, 2]),
        ({"properties": {"on": re.compile("^true$"), "tags": re.compile("^x,y$")}}, [0]),
        ({"properties": {"cents": re.compile("^450$")}}, [1]),
        ({"properties": {"user": re.compile("object Object")}}, [0]),
        ({"properties": {"a.b": "dot"}}, [0]),
        ({"properties": {"user.plan": {}}}, []),
        ({"properties": {"user": {"plan": {"id": gt(6)}}}}, [0]),
        ({"properties": {"tags": ["y", "x", "y"]}}, [0]),
        ({"properties": {"tags": []}}, [0]),
        ({"properties": {"tags": "x"}}, []),
        ({"properties": {"items": [{"id": 1, "qty": 2}]}}, [1]),
        ({"properties": {"items": [{"id": 1, "qty": 1}]}}, []),
        ({"contains": '"name":"café","properties":{"n":true}'}, [2]),
        ({"contains": "cents"}, [1]),
        ({"sql": "properties->>'$.user.plan.name' = 'Pro'"}, [0]),
        ({"where": lambda event: event.raw["name"] == "Paid"}, [1]),
    ],
    "events": [
        ({"stream": re.compile("analytics")}, [0, 1, 2]),
        ({"data": {"heap": {"kb": 900}}}, [3]),
        ({"data": "plain text"}, [4]),
        ({"contains": "HEAP"}, [3]),
        ({"sql": "data->>'name' = 'Paid'"}, [1]),
    ],
    "tools": [
        ({"name": "tap"}, [0]),
        ({"successful": False}, [1]),
        ({"args": {"to": {"x": 5}}}, [1]),
        ({"device_name": lambda name: name.isalpha()}, [0]),
        ({"duration_ms": le(20)}, [0]),
        ({"sql": "error = 'Stuck'"}, [1]),
        ({"where": lambda call: call.log.get("exceptionMessage")}, [1]),
    ],
    "objectives": [
        ({"prompt": "MENU"}, [0]),
        ({"status": "failed"}, [1]),
        ({"status": one_of("complete", "unknown")}, [0, 2]),
        ({"recorded_tool": "tap"}, [0]),
        ({"recorded_tool": "ta"}, []),
        ({"sql": "step = 3"}, [2]),
    ],
    "trailblaze_logs": [
        ({"type": "TrailblazeToolLog"}, [1, 2]),
        ({"type": ["AgentDriverLog", "ObjectiveCompleteLog"]}, [4, 6, 8, 9]),
        ({"type": "MaestroDriverLog"}, [8, 9]),
        ({"type": "ToolLog"}, []),
        ({"duration_ms": 800}, [2]),
        ({"contains": '"toolname":"swipe"'}, [2]),
        ({"sql": "fields->>'toolName' = 'tap'"}, [1]),
    ],
    "screen_text": [
        ({"text": "total"}, [0]),
        ({"source": "hint"}, [1]),
        ({"capture_id": "capture-9"}, [2]),
        ({"visible": True}, [0, 2]),
        ({"sql": "step_index = 1"}, [2]),
    ],
    "device_log": [
        ({"text": "fatal"}, [1]),
        ({"text": re.compile("fatal")}, []),
        ({"text": one_of("READY", "nothing")}, [0]),
        ({"level": "error"}, [1]),
        ({"tag": "Shop"}, [0]),
        ({"pid": 42}, [1]),
        ({"message": "ready"}, [0]),
        ({"message": "Shop"}, []),
        ({"sql": "line = 2 AND text LIKE '% E %'"}, [1]),
    ],
    "trace": [
        ({"name": "fetch"}, [1]),
        ({"category": "ui"}, [0]),
        ({"args": {"error": "late"}}, [0]),
        ({"duration_us": gt(3000)}, [1]),
        ({"sql": "duration_us = 3000"}, [0]),
    ],
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Enough copies of the session for its queries to be pushed down, and a store of them."""
    root = tmp_path_factory.mktemp("shop")
    for number in range(5):
        shop().write(root / "sessions", f"shop_{number}")
    pack(root / "sessions", root / "store", keep=["bodies"], jobs=1)
    return root


@pytest.mark.parametrize("form", ["sessions", "store"])
@pytest.mark.parametrize("name", CASES)
def test_each_verb_gives_the_records_that_a_query_matches(inputs, form, name):
    @survey
    def checks(session):
        collection = getattr(session, name)
        records = collection.all()
        assert list(collection) == records
        assert len(collection) == len(records)
        for query, positions in CASES[name]:
            expected = [records[at] for at in positions]
            assert collection.filter(**query) == collection.filter(query) == expected, query
            assert collection.find(**query) == next(iter(expected), None), query
            assert collection.find_last(**query) == next(reversed(expected), None), query
            assert (collection.has(**query), collection.count(**query)) == (bool(expected), len(expected)), query

    report = run_surveys(checks, inputs / form, jobs=1)
    assert [result.errors for result in report.sessions] == [[]] * 5


def test_every_field_has_a_case_and_a_type():
    for name, (_, fields) in COLLECTIONS.items():
        typed = types.Queries.__annotations__[name].__args__[0]
        assert set(typed.__annotations__) == set(fields)
        assert {field for query, _ in CASES[name] for field in query} | {"where"} == set(fields)


def test_a_verb_takes_a_function_of_the_record_beside_fields():
    assert ask(shop(), lambda s: s.network.find(lambda request: request.status > 300, method="POST").status) == 503


def test_a_field_is_tested_only_on_records_that_passed_the_earlier_ones():
    calls = []

    def noting(name):
        return lambda value: calls.append(name) or True

    ask(
        shop(),
        lambda s: s.network.filter(where=noting("where"), status=noting("status"), url=noting("url"), method="PUT"),
    )
    assert calls == ["url", "status", "where"]


def test_a_capture_that_never_happened_is_an_empty_collection():
    names = [name for name in COLLECTIONS if name != "trailblaze_logs"]
    sizes = ask(SessionBuilder(), lambda s: {(len(getattr(s, name)), bool(getattr(s, name))) for name in names})
    assert sizes == {(0, False)}


def test_of_type_gives_a_collection_of_those_logs():
    def question(session):
        logs = session.trailblaze_logs.of_type("TrailblazeToolLog", "AgentDriverLog")
        return len(logs), logs.find(contains="swipe").log["durationMs"], logs.has(type="ObjectiveStartLog")

    assert ask(shop(), question) == (4, 800, False)


def test_stream_takes_the_exact_name():
    assert ask(shop(), lambda s: [len(s.stream(name)) for name in ("analytics", "vendor", "memory")]) == [2, 0, 1]


def test_a_survey_that_changes_a_record_misleads_no_other():
    def question(session):
        session.analytics.find().properties.clear()
        return session.analytics.find().properties

    assert ask(shop(), question) == CART


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [
        ("network", {"pth": "/pay"}, "Unknown network query field 'pth'. Did you mean 'path'. Valid: method, url"),
        ("network", {"path": None}, "'path' takes a string"),
        ("network", {"path": ["/a", "/b"]}, "write one_of"),
        ("network", {"status": "200"}, "'ok', 'error' or 'failed'"),
        ("network", {"where": "status > 1"}, "takes a function"),
        ("network", {"sql": "stat > 1"}, "Its columns are session_id"),
        ("tools", {"successful": "no"}, "takes True or False"),
        ("analytics", {"properties": "n"}, "takes a dict"),
        ("objectives", {"status": "passed"}, "Valid: complete, failed, unknown"),
    ],
)
def test_a_bad_query_is_refused(name, query, message):
    with pytest.raises(UsageError, match=message):
        ask(shop(), lambda session: getattr(session, name).filter(**query))


def test_a_function_written_once_still_sees_its_own_values_each_time():
    def question(session):
        count, found = session.network.count, []
        for wanted in (201, 404):
            found += [count(status=lambda code: code == wanted), count(status=lambda code, own=wanted: code == own)]  # noqa: B023
            found.append(count(status=eval("lambda code: code == wanted", {"wanted": wanted})))
        return found

    assert ask(shop(), question) == [1, 1, 1, 0, 0, 0]

"""Declarative rules."""

import re

import pytest

from support.authoring import ask
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import UsageError
from trailsift.surveys import explain_finding, ge, match_finding, rule

CART, PAY, REFUND = ({"network": {"path": path}} for path in ("/cart", "/pay", "/refund"))
PAID = {"analytics": {"name": "Paid"}}


def checkout():
    return (
        SessionBuilder()
        .request("GET", "/cart", at=1_000)
        .request("GET", "/cart", 304, at=5_000)
        .request("POST", "/pay", 201, at=6_000)
        .analytics("Paid", at=6_500)
        .tool("tap", at=7_000)
        .step("Pay", at=8_000)
        .screen("Thanks")
        .device_log("done")
        .span("draw", "ui")
    )


def evidence_for(session=None, **conditions):
    trial = try_survey(rule(**conditions), session or checkout())
    assert len(trial.findings) <= 1
    return [each.summary for finding in trial.findings for each in finding.evidence]


FIRST, SECOND, PAYMENT = "GET /cart → 200", "GET /cart → 304", "POST /pay → 201"


@pytest.mark.parametrize(
    ("conditions", "evidence"),
    [
        (CART, [FIRST]),
        ({**CART, "evidence": "all"}, [FIRST, SECOND]),
        ({"network": [{"path": "/pay"}, {"method": "GET"}]}, [PAYMENT, FIRST]),
        ({"network": [{"path": "/pay"}, {"method": "POST"}]}, [PAYMENT, PAYMENT]),
        ({"network": [{"path": "/pay"}, {"path": "/refund"}]}, []),
        ({"network": lambda request: request.status == 304}, [SECOND]),
        ({**REFUND, **PAID}, []),
        ({**PAY, "absent": REFUND}, [PAYMENT]),
        ({**PAY, "absent": {"network": [{"path": "/refund"}, {"path": "/cart"}]}}, []),
        ({**PAY, "absent": {**REFUND, **PAID}}, []),
        ({**CART, "at_least": 2}, [FIRST, SECOND]),
        ({**CART, "at_least": 3}, []),
        ({"network": {}, "at_least": 2, "evidence": "all"}, [FIRST, SECOND, PAYMENT]),
        ({"any_of": [REFUND, PAID, PAY]}, ["Paid"]),
        ({"any_of": [REFUND, PAID, PAY], "evidence": "all"}, ["Paid", PAYMENT]),
        ({"any_of": [REFUND], **PAY}, []),
        ({"any_of": [{**PAY, "absent": PAID}, CART]}, [FIRST]),
        ({"all_of": [{**CART, "at_least": 2}, {"any_of": [REFUND, PAID]}]}, [FIRST, SECOND, "Paid"]),
        ({"all_of": [CART, REFUND]}, []),
        ({"in_order": [CART, PAY, PAID]}, [FIRST, PAYMENT, "Paid"]),
        ({"in_order": [PAY, CART]}, []),
        ({"in_order": [CART, CART]}, [FIRST, SECOND]),
        ({"in_order": [PAY, PAY]}, []),
        ({"in_order": [CART, PAY, PAID], "within_ms": 1_500}, [SECOND, PAYMENT, "Paid"]),
        ({"in_order": [CART, PAY, PAID], "within_ms": 1_499}, []),
        ({"network": {"status": ge(300), "sql": "method = 'GET'"}}, [SECOND]),
    ],
)
def test_conditions(conditions, evidence):
    assert evidence_for(**conditions) == evidence


def test_evidence_follows_a_fixed_order_of_collections():
    order = ["network", "analytics", "events", "tools", "objectives", "screen_text", "device_log", "trailblaze_logs"]
    (finding,) = try_survey(rule(trace={}, **{name: {} for name in reversed(order)}), checkout()).findings
    kinds = ["network", "analytics", "event", "tool", "objective", "screen-text", "device-log", "log", "trace"]
    assert [each.kind for each in finding.evidence] == kinds


def test_the_summary_falls_back_to_the_description_and_then_to_a_fixed_line():
    rules = [rule("Own", description="Described", **PAY), rule(description="Described", **PAY), rule(**PAY)]
    assert try_survey(rules, checkout()).summaries == ["Own", "Described", "The rule matched"]


def test_lines_of_one_file_keep_their_order_within_a_millisecond():
    session = SessionBuilder().analytics("A", at=5).analytics("B", at=5)
    first, second = ({"analytics": {"name": name}} for name in "AB")
    assert evidence_for(session, in_order=[first, second]) == ["A", "B"]
    assert evidence_for(session, in_order=[second, first]) == []


def test_in_order_aligns_a_measured_device_clock_and_doubts_an_unmeasured_one():
    def session():
        return SessionBuilder().request("POST", "/pay", at=1_000).event("app", {}, clock="device", at=10_500)

    earlier = rule(in_order=[{"events": {"stream": "app"}}, PAY])
    start = SessionBuilder.START_MS
    sample = {"hostBeforeMs": start, "hostAfterMs": start, "deviceMs": start + 10_000}
    measured = session().file("session_device_clock.json", {"devices": [{"deviceId": "d", "samples": [sample]}]})
    assert try_survey(earlier, measured).findings
    trial = try_survey(earlier, session())
    assert not trial.findings
    assert "cannot be aligned" in trial.inconclusive[0]


def test_match_finding_takes_keywords_a_dict_or_a_rule():
    def question(session):
        ways = [match_finding(session, **PAY), match_finding(session, PAY), match_finding(session, rule(**PAY))]
        return [[record.path for record in way] for way in ways], match_finding(session, PAY, absent=PAID)

    assert ask(checkout(), question) == ([["/pay"]] * 3, None)


def test_explain_finding_runs_every_query_and_shows_regexes_and_functions():
    def is_late(event):
        return False

    conditions = {
        "network": [{"path": "/refund"}, {"path": re.compile("^/pay")}],
        "analytics": {"where": is_late},
        "absent": {**PAID, "tools": {"name": "swipe"}},
    }
    told = ask(checkout(), lambda session: explain_finding(session, conditions))
    assert told.matched == ["network(path=re.compile('^/pay'))"]
    assert told.missed == ["network(path='/refund')", "analytics(where=<is_late>)"]
    assert told.vetoed_by == ["analytics(name='Paid')"]


def test_explain_finding_tells_a_wrong_order_from_a_missing_record():
    told = ask(checkout(), lambda session: explain_finding(session, in_order=[PAY, CART]))
    assert told.matched == ["network(path='/pay')", "network(path='/cart')"]
    assert told.missed == ["network(path='/pay') then network(path='/cart')"]


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({}, "needs a query that must match"),
        ({"network": []}, "needs a query that must match"),
        ({"absent": PAY}, "needs a query that must match"),
        ({"any_of": [{"absent": PAY}]}, "needs a query that must match"),
        ({"screenText": {}}, "Did you mean 'screen_text'"),
        ({"network": {"pth": "/"}}, "Did you mean 'path'"),
        ({"network": "/pay"}, "takes a dict of query fields"),
        ({**PAY, "absent": {"path": "/"}}, "Unknown collection 'path'.* Write absent as"),
        ({**PAY, "evidence": "last"}, "Valid: first, all"),
        ({**PAY, "at_least": 0}, "count of 1 or more"),
        ({**PAY, "within_ms": 5}, "applies to in_order"),
        ({**PAY, "any_of": []}, "any_of takes a list that is not empty"),
        ({"in_order": PAY}, "in_order takes a list"),
        ({"in_order": [{**PAY, **PAID}]}, "Each step of in_order is one query"),
        ({"in_order": [PAY, {"device_log": {}}]}, "lines have no time"),
    ],
)
def test_mistakes_are_refused_at_definition(conditions, message):
    with pytest.raises(UsageError, match=message):
        rule("x", **conditions)

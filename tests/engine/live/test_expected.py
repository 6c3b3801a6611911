import re

import pytest

from support.live import ANALYTICS, NETWORK, exchange, tracked
from trailsift.snapshot.errors import UsageError
from trailsift.surveys import Finding, gt, rule, survey

DATA = {"n": 1, "paid": True, "note": None, "tags": ["a", "b"], "items": [{"k": "tea", "n": 1}, {"k": "bun", "n": 2}]}
ordered = rule("Ordered", network={}, data=DATA)


@survey
def drinks(session):
    for order in session.analytics.filter(name="Order Placed"):
        yield Finding("Ordered", [order], order.properties)


@pytest.mark.parametrize(
    ("data", "matches"),
    [
        ({}, True),
        ({"n": 1.0, "paid": True, "note": None}, True),
        ({"n": "1"}, False),
        ({"n": True}, False),
        ({"paid": 1}, False),
        ({"missing": None}, False),
        ({"tags": ["b", "a", "a"]}, True),
        ({"tags": []}, True),
        ({"tags": ["c"]}, False),
        ({"tags": "a"}, False),
        ({"tags": {}}, False),
        ({"n": []}, False),
        ({"items": [{"k": "bun", "n": 2}, {"k": "tea"}]}, True),
        ({"items": [{"k": "bun", "n": 1}]}, False),
        ({"tags": [".*"]}, False),
    ],
)
def test_match_rules(run, live, data, matches):
    run.add(NETWORK, exchange("a"))
    assert live.check(ordered, expected={"data": data}).passed is matches


def test_other_findings_do_not_end_the_wait_and_are_not_returned(run, live):
    run.add(ANALYTICS, tracked("Order Placed", drink="Tea"))
    latte = {"data": {"drink": "Latte"}}
    message = live.check(drinks, expected=latte).message
    assert 'Expected: {"data":{"drink":"Latte"}}\n  Found instead: Ordered {"data":{"drink":"Tea"}}' in message
    run.soon(ANALYTICS, tracked("Order Placed", drink="Latte"))
    assert [finding.data for finding in live.check(drinks, 20_000, expected=latte).findings] == [{"drink": "Latte"}]


def test_evidence_is_matched_as_its_json(run, live):
    run.add(NETWORK, exchange("a", 201))
    assert live.check(ordered, expected={"evidence": [{"kind": "network", "detail": {"status": 201, "durationMs": 5}}]})
    assert not live.check(ordered, expected={"evidence": [{"detail": {"status": 200}}]})


@pytest.mark.parametrize(
    "expected", [[], "x", {"drink": "Latte"}, {"summary": re.compile("x")}, {"data": {"n": gt(0)}}, {"data": len}]
)
def test_what_could_never_match_is_refused(live, expected):
    with pytest.raises(UsageError, match="expected"):
        live.check(ordered, expected=expected)

import re

import pytest

from support.live import ANALYTICS, NETWORK, event, exchange, lines, tracked
from trailsift.snapshot import limits
from trailsift.snapshot.formats.growing import capture
from trailsift.surveys import Finding, one_of, rule, survey

handler = survey(lambda session: Finding("x", session.analytics.filter(name="Order Placed")))


def test_the_real_limit_is_over_ten_times_trailblazes_and_is_named(run, live):
    tick = rule("x", events={"stream": "ticks"})
    run.add("events/ticks.ndjson", "1\n" * 500_000)
    assert live.check(tick)
    run.add("events/ticks.ndjson", "1\n")
    result = live.check(tick, wait_ms=20_000)
    assert not result and re.search("limit of 500,000 records.*mark", result.message)


@pytest.fixture
def crowded(run, monkeypatch):
    monkeypatch.setattr(capture, "RECORDS_HELD", 10)
    run.add(ANALYTICS, *[tracked("Scrolled")] * 20, tracked("Order Placed"))
    run.add("events/memory.ndjson", *[event({})] * 20)
    run.add(NETWORK, exchange("a"))
    return run


@pytest.mark.parametrize("name", ["Order Placed", re.compile("^order", re.IGNORECASE), one_of("Order Placed", "Paid")])
def test_a_rule_holds_only_the_streams_and_event_names_it_asks_for(crowded, live, name):
    result = live.check(rule("x", network={}, analytics={"name": name}, absent={"analytics": {"name": "Error"}}))
    assert result.findings[0].evidence[1].line == 21


@pytest.mark.parametrize(
    ("greedy", "since"),
    [
        (handler, "session"),
        (rule("x", analytics={"name": "Order Placed"}), "trail"),
        (rule("x", analytics=[{"name": "Order Placed"}, {"source": "app"}]), "session"),
        (rule("x", analytics={"name": "Order Placed"}, events={"stream": "analytics"}), "session"),
    ],
)
def test_other_checks_hold_streams_whole(crowded, live, greedy, since):
    assert "limit of 10 records" in live.check(greedy, since=since).message


def test_a_mark_is_a_way_under_the_limit(crowded, live):
    live.mark("act")
    crowded.add(ANALYTICS, tracked("Order Placed"))
    assert live.check(handler, since="act")


def test_size_is_limited_too(run, live, monkeypatch):
    monkeypatch.setattr(capture, "BYTES_HELD", 2000)
    run.soon(NETWORK, exchange("a", body="x" * 2000))
    assert "limit of 2.0 kB" in live.check(rule("x", network={"path": "/never"}), wait_ms=20_000).message


def test_a_line_over_the_limit_is_skipped_and_counted(run, live, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 100)
    placed = rule("x", analytics={"name": "Order Placed"})
    run.add(ANALYTICS, "x" * 101)
    assert "analytics.ndjson:1: the line is longer than the limit" in live.check(placed).message
    run.add(ANALYTICS, "xx\n" + lines(tracked("Order Placed")))
    assert live.check(placed).findings[0].evidence[0].line == 2

import pytest

from support.live import ANALYTICS, NETWORK, event, exchange, tracked
from trailsift.surveys import Finding, StreamRow, event_stream, rule, survey


@event_stream("orders")
def orders(session):
    for placed in session.analytics.filter(name="Order Placed"):
        yield StreamRow(placed.time_ms, {"cents": placed.properties["cents"]}, placed)


@event_stream("big-orders", depends_on=[orders])
def big_orders(session):
    return [StreamRow(row.time_ms, row.data, row) for row in session.stream("orders") if row.data["cents"] > 500]


big = rule("x", events={"stream": "big-orders"})


@survey
def forgiving(session):
    try:
        return Finding("x", session.stream("orders"))
    except KeyError:
        return Finding("x", session.analytics.all())


def test_streams_of_the_surveys_own_file_are_derived_at_each_read(run, live):
    run.soon(ANALYTICS, tracked("Order Placed", cents=100))
    run.soon(ANALYTICS, tracked("Order Placed", cents=900))
    assert live.check(big, wait_ms=20_000).findings[0].evidence[0].location == "events/big-orders.ndjson:1"
    assert len(live.check(forgiving).findings[0].evidence) == 2


@pytest.mark.parametrize("reader", [big, forgiving])
def test_a_stream_that_throws_fails_the_check(run, live, reader):
    run.add(ANALYTICS, tracked("Order Placed"))
    result = live.check(reader, wait_ms=20_000)
    assert not result and "stream orders failed: KeyError: 'cents'" in result.message


def test_a_stream_that_is_not_asked_for_is_not_derived(run, live):
    run.add(ANALYTICS, tracked("Order Placed"))
    assert live.check(survey(lambda session: Finding("x", session.stream("analytics"))))


def test_reading_one_needs_a_complete_capture(bare_run, live):
    bare_run.add(ANALYTICS, tracked("Order Placed", cents=900))
    assert "network was never captured" in live.check(big).message
    bare_run.add(NETWORK, exchange("a"))
    assert live.check(big)
    bare_run.add("capture-incomplete.txt")
    assert "found, but data was lost" in live.check(big).message


def test_derived_rows_on_disk_do_not_exist(run, live):
    run.add("events/derived.json", {"format": 1, "streams": {"old": {"rows": 1}}})
    run.add("events/old.ndjson", event({}))
    assert not live.check(rule("x", events={"stream": "old"}))

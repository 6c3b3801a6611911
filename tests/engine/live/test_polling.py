"""The result, the wait, lost data and the second read."""

import re

import pytest

from support.live import ANALYTICS, NETWORK, event, exchange, lines, request, response, tracked
from trailsift.engine import LiveSession
from trailsift.snapshot.errors import TrailsiftError, UsageError
from trailsift.surveys import Finding, label_survey, rule, sql_survey, survey

# A check that is given this long and does not return early runs into the assertion on `waited_ms`.
LONG = 20_000
placed = rule(
    "Order placed", network={"path": "/checkout", "status": "ok"}, analytics={"name": "Order Placed"}, data={"n": 1}
)
clean = rule("Clean checkout", network={"path": "/checkout"}, absent={"analytics": {"name": "Error"}})
with_function = rule("Checked out", network={"path": lambda path: path == "/checkout"})
checked_out = rule("Checked out", network={"path": "/checkout"})


@survey
def requests(session):
    return [Finding(request.path, [request]) for request in session.network]


def test_it_waits_for_every_query(run, live):
    run.soon(NETWORK, request("a"))
    run.soon(ANALYTICS, tracked("Order Placed"))
    run.soon(NETWORK, response("a"))
    result = live.check(placed, wait_ms=LONG)
    assert (result.survey, result.passed, result.message) == ("placed", True, "placed passed: Order placed")
    assert result.waited_ms < LONG
    (finding,) = result.findings
    assert (finding.survey, finding.session, finding.data, len(finding.evidence)) == ("placed", "order_1", {"n": 1}, 2)


def test_finding_nothing_is_a_false_result_that_names_the_queries(run, live):
    run.add(NETWORK, exchange("a"))
    result = live.check(placed, wait_ms=40)
    assert (bool(result), result.passed, result.findings) == (False, False, [])
    assert result.waited_ms >= 40
    assert result.message.splitlines() == [
        f"placed failed: nothing found in {result.waited_ms} ms",
        "  Matched: network(path='/checkout', status='ok')",
        "  Missed: analytics(name='Order Placed')",
    ]


def test_a_handlers_queries_are_named_too(run, live):
    run.add(NETWORK, exchange("a"))
    result = live.check(survey(lambda session: session.network.has(method="POST") and session.analytics.find(name="X")))
    assert "Matched: network(method='POST')\n  Missed: analytics(name='X')" in result.message


@pytest.mark.parametrize(
    ("refused", "reason"),
    [
        (rule("x", network={}, requires_finished_session=True), "requires_finished_session"),
        (sql_survey("FROM network"), "requires_finished_session"),
        (label_survey()(lambda batch: None), "only a label phase"),
        (rule("x", network={}, platforms=["ios"]), "does not apply"),
        (rule("x", network={}, app_ids=["other"]), "does not apply"),
        (rule("x", network={}, targets=["other"]), "does not apply"),
    ],
)
def test_some_surveys_fail_at_once(run, live, refused, reason):
    run.add(NETWORK, exchange("a"))
    result = live.check(refused, wait_ms=LONG)
    assert (result.passed, result.waited_ms) == (False, 0)
    assert reason in result.message


def test_a_survey_scoped_to_this_session_runs(run, live):
    run.add(NETWORK, exchange("a"))
    assert live.check(rule("x", network={}, platforms=["Android"], app_ids=["test.example.coffee"], targets=["coffee"]))


def test_a_handler_that_throws_throws(run, live):
    with pytest.raises(ZeroDivisionError):
        live.check(survey(lambda session: 1 / 0), wait_ms=LONG)
    with pytest.raises(TrailsiftError, match="evidence"):
        live.check(survey(lambda session: Finding("No proof", [])))


def test_ctx_error_fails_with_its_text_and_ctx_log_is_not_repeated(run):
    @survey
    async def wary(session, ctx):
        ctx.log("looking")
        if found := session.network.all():
            ctx.found("Seen", found)
            ctx.error("the total is wrong")

    logged = []
    run.soon(NETWORK, exchange("a"))
    result = LiveSession(run.dir, log=logged.append).check(wary, wait_ms=LONG)
    assert (result.passed, result.findings, result.message) == (False, [], "wary failed: the total is wrong")
    assert logged == ["[wary] looking"]


@pytest.mark.parametrize("marker", ["", ".network", ".analytics", ".memory"])
def test_only_a_presence_check_survives_lost_data(run, live, marker):
    run.add(NETWORK, exchange("a"))
    run.add("events/memory.ndjson")
    run.add(f"capture-incomplete{marker}.txt", "buffer overflowed")
    assert live.check(checked_out)
    assert live.check(checked_out, expected={"survey": "checked_out", "summary": "Checked out", "data": {}})
    doubtful = [(clean, None), (with_function, None), (requests, None), (checked_out, {"evidence": []})]
    for each, expected in doubtful:
        result = live.check(each, wait_ms=LONG, expected=expected)
        assert (result.passed, result.findings) == (False, []) and result.waited_ms < LONG
        assert "found, but data was lost" in result.message and "buffer overflowed" in result.message


def test_a_loss_ends_the_wait(run, live):
    run.soon("capture-incomplete.txt")
    result = live.check(placed, wait_ms=LONG)
    assert "nothing found and data was lost" in result.message and result.waited_ms < LONG


def test_a_loss_in_a_stream_with_no_file_counts_only_if_the_survey_names_it(run, live):
    run.add(NETWORK, exchange("a"))
    run.add("capture-incomplete.errors.txt")
    assert live.check(clean)
    assert "data was lost" in live.check(rule("x", events={"stream": "errors"}), wait_ms=LONG).message


def test_a_loss_is_remembered_for_the_call_and_no_longer(run, live):
    marker = run.dir / "capture-incomplete.txt"
    run.add(NETWORK, exchange("a"))
    run.add(marker.name)
    tidy = survey(lambda session: marker.unlink(missing_ok=True) or Finding("x", session.network.all()))
    assert not live.check(tidy)
    assert live.check(tidy)


def test_a_stream_that_was_never_captured_proves_nothing(bare_run, live):
    bare_run.add(NETWORK, exchange("a"))
    assert live.check(with_function)
    assert re.search(r"found, but the capture is incomplete\n.*no analytics stream", live.check(clean).message)
    assert "analytics was never captured" in live.check(requests).message
    assert "no analytics stream" in live.check(placed).message
    bare_run.soon("events/com.example.Analytics.phone.ndjson", tracked("Viewed"))
    assert live.check(clean, wait_ms=LONG)
    assert live.check(requests)


def test_a_capture_notice_says_at_once_that_a_stream_will_not_come(run, live):
    run.add("events/capture-notices.ndjson", event({"stream": "analytics", "message": "no plugin"}))
    live.mark("later")
    run.add(NETWORK, exchange("a"))
    for each in (clean, requests):
        result = live.check(each, wait_ms=LONG, since="later")
        assert "analytics was not captured (no plugin)" in result.message and result.waited_ms < LONG
    assert live.check(with_function)


@pytest.mark.parametrize(
    ("name", "text"), [(ANALYTICS, lines(tracked("Error"))), ("capture-incomplete.txt", "")], ids=["veto", "loss"]
)
def test_the_second_read_catches_what_landed_during_the_first(run, live, name, text):
    def lands_meanwhile(request):
        run.add(name, text)
        return True

    run.add(NETWORK, exchange("a"))
    assert not live.check(rule("x", network={"where": lands_meanwhile}, absent={"analytics": {"name": "Error"}}))


def test_a_half_written_line_waits_for_its_end(run, live):
    line = lines(tracked("Café")).replace("\\u00e9", "\udcc3\udca9")
    head, end = line[: line.index("\udca9")], line[line.index("\udca9") :]
    cafe = rule("x", analytics={"name": "Café"}, absent={"analytics": {"name": "Error"}})
    run.add(ANALYTICS, tracked("Viewed"), head)
    assert "Half written: events/analytics.ndjson:2" in live.check(cafe).message
    run.soon(ANALYTICS, end[:-1])
    run.soon(ANALYTICS, "\n")
    assert live.check(cafe, wait_ms=LONG).findings[0].evidence[0].line == 2


def test_bytes_that_were_read_are_not_read_again(run, live):
    run.add(ANALYTICS, tracked("First"), *[tracked("Filler")] * 100)
    both = rule("x", analytics=[{"name": "First"}, {"name": "Last"}])
    assert not live.check(both)
    with (run.dir / ANALYTICS).open("r+b") as file:
        file.write(b"x" * 60)
    run.add(ANALYTICS, tracked("Last"))
    assert live.check(both)
    assert not LiveSession(run.dir).check(both)


def test_an_unreadable_line_casts_doubt_only_where_it_could_matter(run, live):
    run.add(ANALYTICS, "{broken\n")
    run.soon(NETWORK, exchange("a"))
    run.soon(ANALYTICS, tracked("Order Placed"))
    assert live.check(placed, wait_ms=LONG).findings[0].evidence[1].line == 2
    assert live.check(requests)
    assert "Lost: events/analytics.ndjson:1: it is not JSON" in live.check(clean, wait_ms=LONG).message


def test_files_are_read_however_they_were_saved(run, live):
    run.add(ANALYTICS, "\ufeff")
    live.mark("empty")
    run.add(NETWORK, "\ufeff" + exchange("a").replace("\n", "\r\n\r\n"))
    run.add(ANALYTICS, tracked("Order Placed"))
    for since in ("session", "empty"):
        assert live.check(clean, since=since).findings[0].evidence[0].detail["at"][1] == "network.ndjson:3"
        assert live.check(placed, since=since)
    (run.dir / NETWORK).write_text(exchange("a"), encoding="utf-16")
    assert "UTF-16" in live.check(checked_out).message


def test_a_rewritten_file_is_lost_data_within_a_check_and_read_afresh_by_the_next(run, live):
    def rewrites(session):
        if found := session.network.filter(path="/checkout"):
            (run.dir / NETWORK).write_text(exchange("b", path="/a-much-longer-path"))
        return found and Finding("x", found)

    run.add(NETWORK, exchange("a"))
    assert "network.ndjson: it was cut short or rewritten" in live.check(survey(rewrites)).message
    assert live.check(requests).findings[0].summary == "/a-much-longer-path"
    (run.dir / NETWORK).write_text(exchange("c", path="/c"))
    assert live.check(requests).findings[0].summary == "/c"


def test_a_link_out_of_the_session_is_not_followed(bare_run, live, tmp_path):
    (tmp_path / "outside").write_text(exchange("a"))
    (bare_run.dir / NETWORK).symlink_to(tmp_path / "outside")
    result = live.check(checked_out)
    assert not result and "leads out of the session" in result.message


@pytest.mark.parametrize("wait_ms", [-1, "5", None, float("nan"), True])
def test_a_wrong_wait_is_refused(live, wait_ms):
    with pytest.raises(UsageError, match="wait_ms"):
        live.check(placed, wait_ms)

"""A link to a place opens the record that is there, whatever its kind."""

import json
from urllib.parse import parse_qs, urlencode

import pytest

from support.junit import case, suite, write_xml
from support.shop import RECORDINGS
from trailsift.engine.insights import show_record
from trailsift.engine.report import write_report
from trailsift.snapshot.text import place_of
from trailsift.surveys import Finding, survey

SHOWN = ".panel, [aria-current]:not(a), details[open][data-arrive], details[open]:has(> summary [aria-current])"


def write_session_of_every_kind(script):
    session = script("one").begin("Pay").tool("assertPaid", ok=False, trace="t", took=900)
    for words in ("Waiting", "Still waiting", "Declined"):
        seen = {"traceId": "t", "visibleStrings": [{"text": words}, {"text": f"Below {words}", "visible": False}]}
        session.action("AssertCondition", "red", log=seen, conditionDescription="Paid", succeeded=False)
    session.finish(False).end("Failed")
    request = {"id": "a", "method": "POST", "url": "https://shop.test/pay", "timestampMs": session.now - 300}
    response = {"phase": "RESPONSE_END", "statusCode": 402, "responseBodyRef": {"blobPath": "bodies/a.json"}}
    session.write("network.ndjson", request | {"phase": "REQUEST_START"}, request | response)
    session.write("bodies/a.json", {"error": "no funds"})
    session.write("events/shop.ndjson", {"timeMs": session.now, "data": {"cart": "emptied"}})
    with (session.path / "events/shop.ndjson").open("a") as events:
        events.write("{broken\n{}\n")
    spans = [{"name": name, "cat": "driver", "ts": session.now * 1000, "dur": 5000} for name in ("launch", "settle")]
    session.write("trace.json", spans)
    (session.path / "device.log").write_text("1.000 1 1 I Shop: first\n1.000 1 1 E Shop: second\n")
    (session.path / "capture-incomplete.txt").write_text("The proxy died")
    (session.path / "recording.trail.yaml").write_text("- tapOn: Pay")
    return session


PLACES = {
    "001_TrailblazeSessionStatusChangeLog.json": "SessionStatus.Started",
    "002_ObjectiveStartLog.json": "Step 1: Pay",
    "003_TrailblazeToolLog.json:4": "assertPaid",
    "005_MaestroDriverLog.json": "AssertCondition 005_MaestroDriverLog.json",
    "007_ObjectiveCompleteLog.json": "Step 1: Pay",
    "network.ndjson:1": "POST /pay",
    "network.ndjson:2": "network.ndjson:2 is a part of this exchange. POST /pay",
    "bodies/a.json": "no funds",
    "events/shop.ndjson:1": "emptied",
    "events/shop.ndjson:2": "not JSON",
    "device.log:2": "E Shop: second",
    "trace.json:1": "settle",
    "capture-incomplete.txt": "The proxy died",
    "host_ci_context.json": '"ci_job_id": "7"',
}


def test_every_place_that_show_accepts_opens_its_record(tab, script, report, logs, viewer, zipped):
    write_session_of_every_kind(script)
    for place in PLACES:
        assert show_record(logs, "one", place).records
    for open_page in (lambda: tab.open(report()), lambda: tab.open(viewer).drop(zipped(logs))):
        open_page()
        for place, words in PLACES.items():
            assert words in tab.go(urlencode({"run": "one", "at": place})).text(SHOWN), place
            assert tab.count(".not-found") == 0
        assert "tapOn: Pay" in tab.go("at=recording.trail.yaml").text("pre")
        assert "no record at device.log:3" in tab.go("at=device.log:3").text(".not-found")


def test_a_screen_a_log_line_a_span_and_a_problem_each_have_a_url(tab, script, report):
    write_session_of_every_kind(script)
    page = report()
    for start, control, place, words in (
        ("", "[aria-label='Screen 2']", "005_MaestroDriverLog.json", "Still waiting"),
        ("tab=device", ".log-lines a:text('2')", "device.log:2", "second"),
        ("tab=trace", "summary:has-text('settle')", "trace.json:1", "settle"),
        ("tab=info", ".lines a:has-text('capture-incomplete')", "capture-incomplete.txt", "The proxy died"),
    ):
        tab.open(page, start).click(control).page.wait_for_url(lambda url: "at=" in url)
        assert parse_qs(tab.query)["at"] == [place]
        assert words in tab.open(page, tab.query).text(SHOWN)


def test_a_retried_assertion_opens_on_its_deciding_screen_and_the_others_can_be_cited(tab, script, report):
    write_session_of_every_kind(script)
    session = script("bare", "shop/bare").begin("Wait")
    tree = {"trailblazeNodeTree": {"driverDetail": {"text": "Shop"}}}
    for succeeded in (False, False, True):
        session.action("AssertCondition", "red", log=tree, conditionDescription="Ready", succeeded=succeeded)
    session.action("TapPoint", "blue").finish().end()

    def screen(query):
        return tab.go(query).text(".screen [aria-pressed=true]")

    tab.open(report())
    assert [screen("run=one"), screen("run=bare")] == ["3", "3"]
    assert [screen(f"run=bare&at=00{number}_MaestroDriverLog.json") for number in (3, 4, 5)] == ["1", "2", "3"]
    tab.click(".entry:has-text('TapPoint')").click(".entry:has-text('AssertCondition')")
    assert screen(tab.query) == "3"


def test_evidence_picks_its_record_among_those_at_one_place(tab, script, report, tmp_path):
    @survey
    def cites(session):
        hidden = session.screen_text.find(text="Below Still waiting", visible=False)
        yield Finding("Seen", [hidden, session.evidence("A note", "notes.txt", line=9)])

    @survey
    def steps(session):
        if every_step := list(session.objectives):
            yield Finding("Steps", every_step)

    notes = "".join(f"note {number} password=hunter{number}\n" for number in range(1, 30))
    (write_session_of_every_kind(script).path / "notes.txt").write_text(notes)
    tab.open(report(surveys=[cites]), "at=finding:0").click(".evidence a")
    assert tab.texts(".cited-record mark") == ["Below Still waiting"]
    tab.go("at=finding:0").click(".evidence a:has-text('notes.txt')")
    assert tab.text(".log-lines [aria-current]") == "9 note 9 password=[redacted]"
    assert tab.texts(".log-lines .muted") == [str(number) for number in range(6, 13)]

    # Playwright's JSON report gives all the steps of a test one place.
    written = write_report(
        RECORDINGS / "1.66/report.json", tmp_path, surveys=[steps], warnings=False, explain=0, jobs=1
    )
    results = json.loads((tmp_path / "surveys.json").read_text())["sessions"]
    run = next(each for each in results if each["findings"] and len(each["findings"][0]["evidence"]) > 1)
    tab.open(written.page, f"run={run['session']['id']}&at=finding:0").click(".evidence a >> nth=1")
    assert tab.text(".panel h2").startswith("Step 2")
    for number in (0, 1):
        tab.click(f".step[data-status] > .is-step >> nth={number}")
        assert tab.go(tab.query).text(".panel h2").startswith(f"Step {number + 1}")


def test_a_junit_result_and_its_output_can_be_cited(tab, report, logs):
    output = "<system-out>\nhello\nagain</system-out>"
    write_xml(logs / "TEST-cart.xml", suite(case("totals", f'<failure message="No total">at Cart</failure>{output}')))
    tab.open(report())
    last_line = tab.page.locator(".log-lines a").last.inner_text()
    assert "again" in tab.go(f"at=TEST-cart.xml:{last_line}").text(".log-lines [aria-current]")
    result = tab.text(".card header .muted")
    assert "at Cart" in tab.go(f"at={result}").text("pre")
    assert tab.count(".not-found") == 0


# In the page, as there are a thousand links and each round trip costs more than a view does.
FOLLOW_EVERY_LINK = """async ([runs, shown]) => {
    const { port1, port2 } = new MessageChannel();
    const settled = async () => {
        do await new Promise((done) => ((port1.onmessage = done), port2.postMessage(0)));
        while (document.querySelector("[aria-busy]"));
    };
    const go = (query) => (history.replaceState(null, "", query), dispatchEvent(new Event("popstate")), settled());
    const found = [];
    for (const run of runs) {
        await go(`?run=${run}&tab=findings`);
        document.querySelectorAll("details.finding").forEach((finding) => finding.reveal());
        for (const link of [...document.querySelectorAll(".evidence a")].map((a) => a.getAttribute("href"))) {
            await go(link);
            const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
            found.push({ link, text: texts(shown).join(" "), marked: texts("mark"), lost: texts(".not-found") });
        }
    }
    return found;
}"""


def words_of(evidence):
    """What the record itself must show, by the survey's own account of it."""
    detail = evidence.get("detail", {})
    return {
        "network": lambda: [detail["url"], str(detail.get("status", "no response"))],
        "analytics": lambda: [detail["name"]],
        "screen-text": lambda: [detail["text"]],
        "objective": lambda: [f"Step {detail['step']}", detail["prompt"]],
        "tool": lambda: [detail["name"]],
        "device-log": lambda: [evidence["summary"].rstrip("…")],
        "custom": lambda: [evidence["summary"][:40]],
    }.get(evidence["kind"], list)()


@pytest.fixture(scope="module")
def demo_report(demo, tmp_path_factory):
    return write_report(demo.store, tmp_path_factory.mktemp("report"), surveys=demo.surveys, explain=0, jobs=1)


def test_every_evidence_link_of_the_demo_opens_the_cited_record(tab, demo_report):
    results = json.loads(demo_report.page.with_name("surveys.json").read_text())["sessions"]
    cited = {
        (
            result["session"]["id"],
            place_of(each["file"], each.get("line")),
            each["kind"],
        ): each
        for result in results
        for finding in result["findings"]
        for each in finding["evidence"]
    }
    runs = sorted({run for run, _, _ in cited})
    followed = set()
    for found in tab.open(demo_report.page).page.evaluate(FOLLOW_EVERY_LINK, [runs, SHOWN]):
        link = {name: value for name, [value] in parse_qs(found["link"][1:]).items()}
        followed.add(key := (link["run"], link["at"], link["kind"]))
        evidence = cited[key]
        place = [str(evidence["line"])] if link["kind"] == "device-log" else [link["at"]]
        assert found["lost"] == []
        assert [words for words in place + words_of(evidence) if words not in found["text"]] == [], found["link"]
        assert found["marked"] == (words_of(evidence) if link["kind"] == "screen-text" else [])
    assert followed == set(cited)
    assert {kind for _, _, kind in cited} >= {"network", "analytics", "screen-text", "objective", "device-log", "log"}


def test_a_survey_with_the_name_of_a_built_in_warning_does_not_hide_it(tab, demo, demo_report, tmp_path):
    def warnings(page):
        rows = json.loads(page.with_name("summary.json").read_text())["attempts"]
        return [(row["session_id"], each["summary"]) for row in rows for each in row["warnings"]]

    plain = write_report(demo.store, tmp_path, max_size=1, explain=0, jobs=1)
    assert warnings(demo_report.page) == warnings(plain.page)
    run, summary = next(each for each in warnings(plain.page) if "answered 503" in each[1])
    assert f"server_errors (built-in): {summary}" in tab.open(demo_report.page, f"run={run}").text(".notice")
    assert {"server_errors", "server_errors (built-in)"} <= set(tab.click(".tabs a:text('Findings')").texts(".chip"))


def test_a_warning_survey_replaces_its_built_in_namesake_with_a_note(script, logs, tmp_path):
    @survey(warning=True)
    def server_errors(session):
        return None

    script("one").end()
    assert write_report(logs, tmp_path, surveys=[server_errors]).notes == [
        "Your warning survey server_errors runs in place of the built-in one of that name."
    ]

"""A run's page: how logs fold into steps, where it opens, and its tabs."""

import json
import zipfile

import pytest
import yaml

from support import REFERENCE_DATA, needs_reference_data
from trailsift.snapshot import pack
from trailsift.surveys import Finding, survey


def node(top, children=(), **detail):
    bounds = {"top": top, "right": 500, "bottom": top + (1000 if children and not top else 100)}
    return {"driverDetail": {"class": "androidAccessibility", **detail}, "bounds": bounds, "children": list(children)}


TREE = node(
    0,
    [
        node(100, text="Total: $8.50", resourceId="shop:id/total", className="TextView"),
        node(300, [node(300, text="Latte")], className="Row"),
        node(500, className="Row"),
        node(700, className="Row"),
    ],
    className="Frame",
)


def write_rich_session(script):
    session = script("rich", rawYaml="- step: Pay")
    began = session.now
    session.begin("Pay").tool("tapOn", trace="llm-1", took=500, text="Pay", password="hunter2")
    session.action(colour="navy", x=250, y=100, log={"traceId": "llm-1", "trailblazeNodeTree": TREE})
    usage = {"inputTokens": 1200, "outputTokens": 30, "promptCost": 0.01, "completionCost": 0.002}
    messages = [{"role": "user", "message": "Where is Pay?"}]
    session.log("TrailblazeLlmRequestLog", traceId="llm-1", llmMessages=messages, llmRequestUsageAndCost=usage)
    session.log("McpSamplingLog", traceId="llm-1", usageAndCost=usage)
    session.action("Swipe", "teal", direction="UP", log={"after": 900}).finish().end()
    request = {"method": "POST", "url": "https://shop.test/pay", "timestampMs": began + 250}
    response = {"phase": "RESPONSE_END", "responseBodyRef": {"inlineText": '{"error":"declined"}'}}
    session.write(
        "network.ndjson",
        {"id": "a", "phase": "REQUEST_START", **request},
        {"id": "a", "statusCode": 402, **response},
        {
            "id": "b",
            "method": "GET",
            "url": "https://shop.test/menu",
            "timestampMs": began,
            "statusCode": 200,
            **response,
        },
    )
    session.write(
        "events/analytics.ndjson", *({"timeMs": began + 300 + n, "data": {"name": f"Seen {n}"}} for n in range(5))
    )
    (session.path / "device.log").write_text("".join(f"1.0 1 1 I Shop: line {n}\n" for n in range(1, 900)))
    (session.path / "recording.trail.yaml").write_text("- tapOn: Pay")
    (session.path / "video.webm").write_bytes(b"not much of a film")
    return session


def test_logs_fold_into_steps_and_a_failed_run_opens_at_its_failure(tab, script, report):
    run = script("one").step("Sign in", "login", isTrailhead=True)
    run.begin("Open").tool("tapOld", ok=False).log("SelfHealInvokedLog").finish(False).step("Open", "tapNew")
    run.begin("Look").tool("maybe", trace="t", took=900).tool("probe", ok=False, trace="t").finish()
    run.begin("Wait")
    for succeeded in (False, False, True):
        run.action("AssertCondition", conditionDescription="Ready", succeeded=succeeded)
    run.finish().begin("Pay").tool("tapPay").tool("assertPaid", ok=False, log={"exceptionMessage": "No receipt"})
    run.finish(False).step("Clean up", "reset", ok=False, isTeardown=True).end("FailedWithSelfHeal")

    tab.open(report())
    assert tab.texts(".step-label") == ["Step 1 · Trailhead", *(f"Step {n}" for n in "22345"), "Step 6 · Teardown"]
    assert tab.marks(".is-step") == ["passed", "failed", "passed", "passed", "passed", "failed", "failed"]
    rows = ["login", "tapOld", "Self-heal", "tapNew", "maybe", "AssertCondition", "tapPay", "assertPaid", "reset"]
    assert tab.texts(".entry:not(.is-step) b") == rows
    assert tab.texts(".entry:not(.is-step):has(.mark.failed) b") == ["tapOld", "assertPaid", "reset"]
    assert tab.texts(".entry .chip") == ["retried", "+1", "×3"]
    assert tab.text(".entry[aria-current] b") == "assertPaid"
    assert "No receipt" in tab.text(".panel")
    assert "Look" in tab.go("step=3").text(".entry[aria-current]")


def test_the_keyboard_moves_through_the_timeline_and_the_url_follows(tab, script, report):
    script("one").step("Pay", "first", "second", "third").end()
    tab.open(report(), "mine=kept").page.locator(".entry[aria-current]").focus()
    tab.page.keyboard.press("ArrowDown")
    assert tab.query == "mine=kept&at=004_TrailblazeToolLog.json"
    tab.page.reload()
    assert tab.settle().text(".panel h2") == "second"
    tab.click("button:text('Play')").page.wait_for_selector(".panel h2:text('third')")
    assert tab.click(".tabs a:text('Info')").query == "mine=kept&run=one&tab=info"
    tab.page.go_back()
    assert tab.settle().text(".panel h2") == "third"


def test_requests_events_and_findings_share_the_timeline(tab, script, report):
    @survey
    def declined(session):
        line = session.device_log.find(text="line 800")
        yield Finding("Payment declined", [session.analytics.find(name="Seen 4"), line])

    write_rich_session(script)
    tab.open(report(surveys=[declined]))
    assert tab.texts(".entry:not(.is-step) b") == ["GET", "tapOn", "POST", "Seen 4", "declined", "Swipe"]
    assert tab.texts(".fold summary") == ["4 events"]
    assert tab.page.locator(".shot .tap circle").first.get_attribute("cx") == "250"
    assert tab.click(".entry:has-text('Swipe')").count(".shot .swipe") == 1
    assert '"error": "declined"' in tab.click(".entry:has-text('POST')").text(".panel")
    assert "Seen 2" in tab.go("at=events/analytics.ndjson:3").text(".entry[aria-current]")
    assert tab.click("#show-events").texts(".fold") == []
    tab.click(".entry.is-finding").click(".evidence a:has-text('device.log')")
    assert tab.text(".log-lines [aria-current]") == "800 1.0 1 1 I Shop: line 800"


def test_every_tab_shows_what_the_session_holds(tab, script, report):
    write_rich_session(script)
    tab.open(report(), "llm=0")
    assert "1 LLM call 1,200 tokens in, 30 out · $0.0120" in tab.text()
    assert "Where is Pay?" in tab.text()
    assert tab.go("tab=network").count(".rows > details") == 2
    assert "declined" in tab.go("tab=network&status=failed").unfold(".rows summary:has-text('402')").inner_text()
    tab.go("tab=device").page.get_by_label("Search the log").fill("LINE 898")
    assert tab.count(".log-lines > div") == 1
    assert "- step: Pay" in tab.go("tab=config").text()
    assert "- tapOn: Pay" in tab.go("tab=recording").text()
    assert tab.go("tab=video").count("video") == 1
    assert "Session rich" in tab.go("tab=info").text()
    assert (tab.go("tab=lightbox").count(".tile img"), tab.click("a:text('Every frame')").count(".tile img")) == (1, 2)

    with tab.page.expect_download() as saving:
        tab.click("button:text('Save screenshots')")
    with zipfile.ZipFile(saving.value.path()) as saved:
        assert [saved.read(name)[:4] for name in saved.namelist()] == [b"\x89PNG"] * 2
    assert tab.requests == []


def test_a_store_says_what_it_dropped_and_shows_what_it_kept(tab, script, report, logs, tmp_path):
    write_rich_session(script)
    pack([logs], tmp_path / "light")
    tab.open(report(tmp_path / "light"))
    for query, part in (
        ("tab=lightbox", "screenshots"),
        ("tab=inspect", "trees"),
        ("tab=llm", "llm"),
        ("at=network.ndjson:1", "bodies"),
    ):
        advice = f"dropped when the store was packed. Use the original files, or pack with --keep {part}."
        assert advice in tab.go(query).text(".absent")

    pack([logs], tmp_path / "whole", keep="all")
    tab.open(report(tmp_path / "whole"))
    for query, shown in (
        ("tab=lightbox", "img"),
        ("tab=inspect", ".tree"),
        ("llm=0", ".message"),
        ("at=network.ndjson:1", "pre"),
    ):
        assert tab.go(query).count(shown) > 0
        assert tab.count(".absent") == 0


def test_a_node_offers_selectors_best_first(tab, script, report):
    def selectors():
        return [yaml.safe_load(text) for text in tab.page.locator(".selectors pre").all_inner_texts()]

    write_rich_session(script)
    tab.open(report()).click("a:text('Inspect UI')")
    screen = tab.page.locator(".inspector .shot")
    screen.click(position={"x": 20, "y": screen.bounding_box()["height"] * 0.15})
    by_id, by_text, *_ = (selector["androidAccessibility"] for selector in selectors())
    assert (by_id, by_text) == ({"resourceIdRegex": "shop:id/total"}, {"textRegex": r"Total: \$8\.50"})

    tab.page.keyboard.press("ArrowDown")
    row = {"androidAccessibility": {"classNameRegex": "Row"}}
    assert selectors()[0] == {**row, "containsChild": {"androidAccessibility": {"textRegex": "Latte"}}}
    tab.click("[role=treeitem] >> nth=5")
    assert selectors() == [{**row, "index": 2}]
    assert tab.query.endswith("&node=5")


SELECTORS_OF_EVERY_NODE = """async tree => {
    const { flatten } = await import("trailsift/model/tree.js");
    const { selectorsFor } = await import("trailsift/model/selectors.js");
    const nodes = flatten(tree, "android");
    return nodes.map(node => selectorsFor(nodes, node).map(({ selector }) => selector));
}"""


def real_trees():
    captures = sorted((REFERENCE_DATA / "data" / "waypoints").rglob("*.example.json"))[::100]
    return [json.loads(path.read_text("utf-8"))["trailblazeNodeTree"] for path in captures]


@pytest.mark.parametrize("trees", [lambda: [TREE], pytest.param(real_trees, marks=needs_reference_data)])
def test_the_waypoint_engine_finds_each_selector_exactly_once(tab, viewer, tmp_path, trees):
    from trailsift.surveys.waypoints import load_waypoints
    from trailsift.surveys.waypoints.matcher import Matcher

    tab.open(viewer)
    for tree in trees():
        offered = tab.page.evaluate(SELECTORS_OF_EVERY_NODE, tree)
        assert all(offered)
        # Asking for two of each makes the engine say how many it found.
        required = [{"selector": selector, "minCount": 2} for selectors in offered for selector in selectors]
        (tmp_path / "all.waypoint.yaml").write_text(json.dumps({"id": "all", "android": {"required": required}}))
        [waypoint] = load_waypoints(tmp_path)
        verdict = Matcher((waypoint.blocks["android"].required,), generic=False).judge(json.dumps(tree).encode())
        assert [found for _, found in verdict.missed[0].failed] == [1] * len(required)


def test_linked_images_lie_beside_the_report(tab, script, report, tmp_path):
    script("one").begin("Pay").action(colour="red").finish().end()
    page = report(link_images=True)
    image = tab.open(page).page.locator(".shot img")
    assert image.get_attribute("src") == "one/shot_2.png"
    assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 50


def test_a_hosted_screenshot_is_fetched_only_when_the_reader_allows_it(tab, script, report, hosting):
    elsewhere = script("farm").action(colour="red").path
    with hosting(elsewhere) as host:
        session = script("one").begin("Pay").action(log={"screenshotFile": f"{host}/shot_1.png?size=1"}).finish().end()
        tab.open(report(session.path))
        assert tab.requests == []
        image = tab.click("button:has-text('Load screenshots from 127.0.0.1')").page.locator(".shot img")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 50

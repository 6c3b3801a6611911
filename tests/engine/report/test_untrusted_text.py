"""Whatever a session says stays text, and no path in it leads out of it."""

import json
from urllib.parse import urlencode

from PIL import Image

from support import cli
from trailsift.engine.report.index import write_index
from trailsift.surveys import Finding, Label, survey

MARKUP = "</script><!--\"'><img src=x onerror=alert(1) class=injected><svg onload=alert(1)>"
SCRIPT_URL = "javascript:alert(1)"
OPEN_EVERYTHING = "document.querySelectorAll('details').forEach(item => item.reveal?.())"


def write_hostile_session(script, name, at):
    config = {"id": MARKUP, "title": MARKUP, "target": MARKUP, "metadata": {MARKUP: SCRIPT_URL, "owner": MARKUP}}
    started = {
        "trailConfig": config,
        "rawYaml": MARKUP,
        "trailSourceUrl": SCRIPT_URL,
        "targetAppInfo": {"appId": MARKUP},
    }
    session = script(name, device=f"android-{MARKUP}", build=MARKUP, at=at, **started).begin(MARKUP)
    session.tool(MARKUP, ok=False, log={"exceptionMessage": MARKUP, "deviceName": MARKUP}, **{MARKUP: MARKUP})
    tree = {"driverDetail": {"class": "web", "ariaName": MARKUP, "url": SCRIPT_URL}, "bounds": {"right": MARKUP}}
    session.action(MARKUP, x=MARKUP, y=1, log={"screenshotFile": SCRIPT_URL, "trailblazeNodeTree": tree})
    session.log("TrailblazeLlmRequestLog", llmMessages=[{"role": MARKUP, "message": MARKUP}], instructions=MARKUP)
    session.finish(False, MARKUP).end("Failed", exceptionMessage=MARKUP, exceptionStackTrace=MARKUP)
    request = {"id": "a", "phase": "REQUEST_START", "method": MARKUP, "url": SCRIPT_URL, "timestampMs": session.now}
    session.write(
        "network.ndjson", {**request, "requestHeaders": {MARKUP: MARKUP}, "requestBodyRef": {"inlineText": MARKUP}}
    )
    session.write("events/analytics.ndjson", {"timeMs": session.now, "data": {"name": MARKUP}})
    (session.path / "device.log").write_text(MARKUP)
    (session.path / "recording.trail.yaml").write_text(MARKUP)


def assert_only_text(tab, query):
    tab.go(query)
    for _ in range(3):
        tab.page.evaluate(OPEN_EVERYTHING)
        tab.settle()
    assert "<img src=x onerror" in tab.text("#app"), query
    assert tab.count(".injected, [onload], [onerror], #app script") == 0, query
    addresses = tab.page.locator("#app [href], #app [src]").evaluate_all(
        "all => all.map(item => item.getAttribute('href') ?? item.getAttribute('src'))"
    )
    assert [address for address in addresses if not address.startswith("?")] == [], query


def test_markup_and_script_urls_stay_text_in_every_view(tab, script, skip, report, viewer, zipped, logs):
    @survey(warning=True, description=MARKUP)
    def echo(session):
        yield Finding(MARKUP, [session.network.find()], data={MARKUP: SCRIPT_URL})

    @echo.label
    def named(batch):
        yield Label(MARKUP, batch.findings, reasoning=MARKUP)

    write_hostile_session(script, "a", 0)
    write_hostile_session(script, "b", 1)
    skip(MARKUP, MARKUP)
    tabs = ("timeline", "lightbox", "inspect&node=0", "llm", "network", "device", "config", "recording", "info")
    views = [f"run=a&tab={name}" for name in tabs] + ["view=runs&group=owner", f"run={MARKUP}"]
    views += [f"view=trail&pick=a,b&mode={mode}" for mode in ("map", "grid", "replay")]
    views += [f"view=compare&lane={lane}" for lane in ("tools", "screens", "events")]
    views += ["run=a", urlencode({"view": "test", "test": MARKUP, "target": MARKUP})]
    tab.open(report(surveys=[echo], explain=1))
    for query in (*views, "view=overview", "view=labels", "run=a&tab=findings", "run=a&at=finding:0"):
        assert_only_text(tab, query)
    tab.open(viewer).drop(zipped(logs))
    for query in views:
        assert_only_text(tab, query)


def test_an_index_links_to_no_script_url(tab, tmp_path):
    results = [{"session_id": "a", "title": MARKUP, "outcome": MARKUP, "logs_zip_url": SCRIPT_URL}]
    document = {"metadata": {"ci_build_url": SCRIPT_URL, "git_branch": MARKUP}, "results": results}
    (tmp_path / "test_report.json").write_text(json.dumps(document))
    write_index([tmp_path / "test_report.json"], tmp_path / "index.html")
    assert_only_text(tab.open(tmp_path / "index.html"), "view=runs")


def test_no_path_in_a_session_leads_out_of_it_or_out_of_the_output(script, logs, tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "private.png")
    session = script("one").begin(MARKUP).action(colour="red")
    for reference in ("../../private.png", str(tmp_path / "private.png"), "link.png", "page.html"):
        session.action(log={"screenshotFile": reference})
    (session.path / "link.png").symlink_to(tmp_path / "private.png")
    (session.path / "page.html").write_text(MARKUP)
    session.finish().end().write("session_result.json", {"session_id": "../../escaped", "title": MARKUP})

    out = tmp_path / "site" / "out"
    cli("report", logs, "--output-dir", out, "--link-images", "--storyboard")
    written = [path for path in tmp_path.rglob("*") if path.is_file() and logs not in path.parents]
    assert [path.name for path in written if out not in path.parents] == ["private.png"]
    assert [path.name for path in written if path.parent.parent == out] == ["shot_2.png"]
    assert "<img src=x" not in (out / "storyboard.html").read_text()

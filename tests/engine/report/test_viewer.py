"""The viewer reads zips in the browser, and agrees with the Python reader about what is in them."""

import json
import shutil
import zipfile

import pytest

from support import cli
from support.awkward import on_awkward_sessions
from trailsift.engine.demo.history import write_history


def test_the_command_writes_a_page_with_no_run_in_it(tab, tmp_path):
    cli("viewer", "--output", tmp_path / "new" / "viewer.html")
    assert "Drop session zips here" in tab.open(tmp_path / "new" / "viewer.html").text()
    assert "is a folder" in cli("viewer", "--output", tmp_path, code=3).stderr


def test_dropped_zips_join_in_order_and_can_be_removed(tab, viewer, script, skip, logs, zipped):
    flat = zipped(script("one").begin("Pay").action(colour="red", x=9, y=9).finish().end().path, "flat.zip")
    shutil.rmtree(logs)
    script("two", "shop/refund").step("Refund", "tap", ok=False).end("Failed")
    skip("shop/tip", "Not on phones")

    tab.open(viewer).drop(flat)
    assert tab.text("h1") == "Pay"
    assert tab.page.locator(".shot img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 50
    tab.drop(zipped(logs))
    assert tab.texts(".matrix h2") == ["Failed", "Passed", "Skipped"]
    assert tab.go("run=0").text("h1") == "Pay"
    tab.unfold("summary:has-text('2 archives')")
    assert tab.page.get_by_role("button", name="Share").is_disabled()
    tab.click("[aria-label='Remove flat.zip']")
    assert tab.texts(".matrix .lead") == ["Refund", "shop/tip"]
    assert tab.requests == []


def test_a_zip_of_zips_is_read(tab, viewer, script, tmp_path, zipped):
    (tmp_path / "artifact").mkdir()
    for name in ("a", "b"):
        zipped(script(name, f"shop/{name}").end().path, f"artifact/{name}.zip")
    assert tab.open(viewer).drop(zipped(tmp_path / "artifact")).texts(".matrix .lead") == ["A", "B"]


def test_a_stray_file_named_like_a_log_hides_no_sessions(tab, viewer, script, logs, zipped):
    for name in ("a", "b"):
        script(name, f"shop/{name}").end()
    (logs / "1046_findings.json").write_text("{}")
    assert tab.open(viewer).drop(zipped(logs)).texts(".matrix .lead") == ["A", "B"]


def test_linked_zips_are_fetched_and_a_refusal_is_explained(tab, viewer, script, tmp_path, zipped, hosting):
    zipped(script("one").step("Pay", "tap").end().path, "shared.zip")
    zipped(script("two", "shop/refund").end().path, "private.zip")
    shutil.copy(viewer, tmp_path)
    with hosting(tmp_path) as host:
        tab.open(f"{host}/viewer.html", "zip=private.zip&tab=info&mine=1")
        assert (tab.text("h1"), tab.text(".tabs [aria-current]")) == ("Refund", "Info")
        tab.unfold("summary:has-text('1 archive')")
        tab.page.get_by_label("Link to a zip").fill("shared.zip")
        assert "shared.zip queued" in tab.click("button:text('Add')").text(".archives")
        assert tab.click("button:text('Open')").texts(".matrix .lead") == ["Refund", "Pay"]
        assert tab.query == "mine=1&zip=private.zip&zip=shared.zip"

        tab.open(
            viewer, f"zip={host}/shared.zip&zip={host}/private.zip&zip={host}/shared-gone.zip&zip=javascript:alert(1)"
        )
        assert tab.text("h1") == "Pay"
        refused, gone, script_url = tab.texts(".archives .bad")
        assert "Access-Control-Allow-Origin" in refused
        assert "answered 404" in gone
        assert "Only http and https" in script_url


def test_an_archive_that_cannot_be_read_says_why(tab, viewer, script, tmp_path, zipped):
    good = zipped(script("one").end().path, "good.zip")
    content = good.read_bytes()
    (tmp_path / "cut.zip").write_bytes(content[:-30])
    flags = content.index(b"PK\x01\x02") + 8
    (tmp_path / "locked.zip").write_bytes(content[:flags] + b"\x01" + content[flags + 1 :])
    with zipfile.ZipFile(tmp_path / "empty.zip", "w") as archive:
        archive.writestr("notes.txt", "nothing")

    tab.open(viewer).drop(*(tmp_path / f"{name}.zip" for name in ("cut", "locked", "empty", "good")))
    for said, cause in zip(tab.texts(".archives .bad"), ("cut off", "encrypted", "no session"), strict=True):
        assert cause in said
    assert tab.text("h1") == "Pay"


def test_damage_inside_a_session_is_listed_and_the_rest_is_shown(tab, viewer, script, tmp_path):
    session = script("one").step("Pay", "tap", "swipe").end()
    (session.path / "009_Cut.json").write_text('{"class": "x')
    (session.path / "capture-incomplete.txt").write_text("The proxy died")
    (session.path / "network.ndjson").write_bytes(b'\xef\xbb\xbf{"id":"a","method":"get","url":"/a"}\r\n\r\n{"id":')
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        for path in session.path.iterdir():
            archive.write(path, path.name)
    (tmp_path / "one.zip").write_bytes((tmp_path / "one.zip").read_bytes().replace(b'"swipe"', b'"swope"'))

    tab.open(viewer).drop(tmp_path / "one.zip")
    assert tab.texts(".entry:not(.is-step) b") == ["GET", "tap"]
    problems = tab.click("a:text('4 problems')").text(".lines")
    for words in ("004_TrailblazeToolLog.json It is damaged", "009_Cut.json", "network.ndjson:3", "The proxy died"):
        assert words in problems


def write_awkward_sessions(script):
    script("ends_twice").step("Pay", "tap").end().end("Failed", exceptionMessage="crashed")
    script("unfinished", at=1).step("Pay", "tap").begin("Wait")
    script("out_of_calls", at=2).begin("Pay").end("MaxCallsLimitReached", maxCalls=5, objectivePrompt="Pay")
    script("timed_out", at=3).end("TimeoutReached", message="too slow")
    script("cancelled", at=4).end("Cancelled", cancellationMessage="stop")
    script("older_heal", at=5).step("Pay").end("SucceededWithFallback")
    script("ci_overrides", at=6).step("Pay").end().write("session_result.json", {"outcome": "error", "title": "By CI"})
    script("untitled", None, at=7, trailFilePath="/repo/trails/a/b.trail.yaml").step("Pay", isTrailhead=True).end()
    script("by_class", None, at=8, testClassName="MCP", testMethodName="explore").end()

    # The device's clock is a minute behind, and the files' names say nothing of their order.
    skewed = script("skewed", at=9).step("First").begin("Second")
    received = "2026-09-21T14:22:20.600Z"
    skewed.log("TrailblazeToolLog", -60_000, toolName="tap", clock="device", hostReceivedAt=received, durationMs=50)
    skewed.log("TrailblazeProgressLog", 60_200).finish().end()
    for number, path in enumerate(sorted(skewed.path.glob("0*"), reverse=True)):
        path.rename(path.with_name(f"a{number}{path.name[3:]}"))


def what_is_shown(tab, session_id):
    tab.go(f"run={session_id}")
    tab.page.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.reveal())")
    return {
        "heading": tab.texts(".title, .heading .muted, main > .reason"),
        "entries": tab.texts(".entry"),
        "marks": tab.marks(".entry"),
        "opensAt": tab.texts(".entry[aria-current]"),
        "tabs": tab.texts(".tabs a"),
    }


def assert_agreement(tab, viewer, report, zipped, folder, tmp_path):
    from trailsift.engine import open_store
    from trailsift.snapshot import pack

    pack([folder], tmp_path / "store", redact=False)
    store = open_store(tmp_path / "store")
    sessions = store.sql("SELECT session_id, outcome, failed, self_healed FROM sessions").rows()
    assert len(sessions) > 5
    tab.open(report(folder, redact=False))
    from_python = {session_id: what_is_shown(tab, session_id) for session_id, *_ in sessions}

    objectives = store.sql("SELECT session_id, prompt, status FROM objectives ORDER BY step").rows()
    tab.open(viewer).drop(zipped(folder))
    for session_id, outcome, failed, healed in sessions:
        for name, shown in what_is_shown(tab, session_id).items():
            assert shown == from_python[session_id][name], session_id
        verdict = (
            "failed"
            if failed
            else {"PASSED": "healed" if healed else "passed", "CANCELLED": "cancelled"}.get(outcome, "unfinished")
        )
        assert tab.marks(".title") == [verdict]
        steps = [[prompt, status] for owner, prompt, status in objectives if owner == session_id]
        shown = tab.page.locator(".step[data-status]").evaluate_all(
            "all => all.map(step => [step.querySelector('.prompt').textContent, step.dataset.status])"
        )
        assert shown == steps


def test_the_viewer_and_python_make_the_same_steps_and_verdicts(tab, viewer, report, script, logs, zipped, tmp_path):
    # Runs around the demo's first self-heal, and its broken trail.
    write_history(logs, 3, first=2 * 24 + 6)
    write_history(logs, 2, first=6 * 24 + 13)
    write_awkward_sessions(script)
    assert_agreement(tab, viewer, report, zipped, logs, tmp_path)


@on_awkward_sessions
def test_they_agree_on_the_conformance_sessions(tab, viewer, report, zipped, awkward_sessions, tmp_path):
    assert_agreement(tab, viewer, report, zipped, awkward_sessions, tmp_path)


@pytest.mark.parametrize("odd", [7, {"class": 3, "raw": [1]}])
def test_fields_of_the_wrong_type_do_not_break_a_page(tab, viewer, report, script, logs, zipped, odd):
    fields = """promptStep objectiveResult trailblazeTool executableTools action traceId screenshotFile deviceWidth
        durationMs llmMessages llmResponse actions llmRequestUsageAndCost recordingResult displayName deviceName
        viewHierarchy trailblazeNodeTree sessionStatus toolName"""
    session = script("odd", trailConfig=odd, trailblazeDeviceInfo=odd, targetAppInfo=odd)
    kinds = "ObjectiveStart MaestroDriver TrailblazeTool TrailblazeLlmRequest SelfHealInvoked TrailblazeSnapshot"
    for kind in (*kinds.split(), "ObjectiveComplete", "TrailblazeSessionStatusChange"):
        session.log(f"{kind}Log", **dict.fromkeys(fields.split(), odd))
    session.write("events/a.ndjson", odd, {"data": odd, "timeMs": odd})
    session.write("network.ndjson", odd, dict.fromkeys(["id", "method", "url", "phase", "requestHeaders"], odd))
    (session.path / "session_device_clock.json").write_text(json.dumps({"devices": odd}))
    views = [f"run=0&tab={name}" for name in ("timeline", "lightbox", "inspect", "llm", "network", "config", "info")]
    views += [
        "view=runs",
        "view=trail&pick=0",
        "view=trail&pick=0&mode=replay",
        "view=compare&base=0&vs=0&lane=screens",
    ]
    for opened in (lambda: tab.open(report()), lambda: tab.open(viewer).drop(zipped(logs))):
        opened()
        for query in views:
            assert tab.go(query).texts("[role=alert]") == []

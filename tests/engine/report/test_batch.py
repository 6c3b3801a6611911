"""A report of many runs: the overview, the matrix, labels, `summary.json`, and staying within a size."""

import base64
import gzip
import json
import random
import re
import shutil

import pytest
from PIL import Image

from support import cli
from trailsift.engine.report import detail, write_report
from trailsift.engine.report.page import page_size
from trailsift.snapshot import pack

SURVEYS = """
from trailsift.surveys import Finding, survey

@survey(warning=True)
def tapped(session):
    for tool in session.tools.filter(name="tap"):
        print("chatter")
        yield Finding("It tapped", [tool])

@survey
def typed(session):
    for tool in session.tools.filter(name="type"):
        yield Finding(f"Typed password={tool.args['password']}", [tool], data=dict(tool.args))

@survey(warning=True)
def careless(session):
    raise ValueError("no luck")
"""


def blocks_of(page):
    found = re.findall(r'id="data-([^"]+)">([^<]*)<', page.read_text())
    contents = {key: base64.b64decode(content) for key, content in found}
    return {key: gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for key, data in contents.items()}


def results(folder, key="results"):
    return json.loads((folder / "summary.json").read_text())[key]


@pytest.fixture(scope="module")
def demo_report(demo, tmp_path_factory):
    return write_report(
        demo.store, tmp_path_factory.mktemp("report"), surveys=demo.surveys, max_size=900_000, explain=0, jobs=1
    )


def test_it_opens_on_the_pass_rate_failure_groups_and_flaky_trails(tab, demo_report):
    tab.open(demo_report.page)
    assert (tab.text(".figure"), tab.count(".plot a")) == ("95.8%", 10)
    assert tab.texts(".card:has(h2:text('Failure groups')) .amount") == ["4", "7", "1"]
    assert set(tab.texts(".card:has(h2:text('Flaky')) .lead")) == {"Pay with a saved card"}
    assert "Redeem a free drink ios-iphone" in tab.text(".card:has(h2:text('Broken'))")
    tab.unfold("summary:has-text('free drink is ready')")
    assert "assertVisibleWithText" in tab.click("details[open] .run-line a").text(".entry[aria-current]")
    assert tab.go("").click(".plot a >> nth=0").query == "view=runs&build=1041"
    assert tab.requests == []


def test_a_label_opens_to_its_findings_and_a_finding_to_its_evidence(tab, demo_report):
    tab.open(demo_report.page, "view=labels")
    assert "A keychain error" in tab.unfold("summary:has-text('affected version') >> nth=-1").inner_text()
    assert tab.query.startswith("view=labels&label=wallet_locked")
    tab.unfold("details[open] .finding summary")
    assert "-34018" in tab.click(".evidence a:has-text('device.log')").text(".log-lines [aria-current]")
    assert [path.name for path in demo_report.files] == ["report.html", "summary.json", "surveys.md", "surveys.json"]


def test_a_report_keeps_to_its_size_and_says_what_it_left_out(tab, demo_report):
    assert 850_000 < demo_report.page.stat().st_size < 900_000
    with_steps = sum(key.endswith("-steps") for key in blocks_of(demo_report.page))
    assert f"steps of {240 - with_steps} runs" in demo_report.notes[-1]
    said = tab.open(demo_report.page).text(".notice")
    assert f"under 900 kB: the steps of {240 - with_steps} runs" in said
    assert "trailsift serve" in said
    oldest = results(demo_report.page.parent)[0]["session_id"]
    assert f"--id {oldest}" in tab.go("run=0").text(".absent")


def test_rounds_and_workers_do_not_change_what_is_kept(demo, tmp_path, monkeypatch):
    def kept(**options):
        page = write_report(demo.store, tmp_path, max_size=600_000, warnings=False, explain=0, **options).page
        return {key: content for key, content in blocks_of(page).items() if key != "batch"}

    at_once = kept(jobs=1)
    monkeypatch.setattr(detail, "_MOST_IN_ONE_ROUND", 0)
    monkeypatch.setattr(detail, "_FIRST_CEILING", 9.0)
    assert kept(jobs=2) == at_once


def test_large_screenshots_are_made_smaller_and_the_last_are_kept_first(tab, script, report):
    session, chance = script("one").begin("Pay"), random.Random(1)
    for number in range(2, 8):
        session.action(colour="red", x=number)
        Image.frombytes("RGB", (200, 400), chance.randbytes(240_000)).save(session.path / f"shot_{number}.png")
    tab.open(report(max_size=page_size("report") + 220_000), "tab=lightbox&frames=all")
    shown = [tile != "Left out for size" for tile in tab.texts(".tile .shot")]
    assert shown == sorted(shown)
    assert 1 < sum(shown) < 6


def test_the_matrix_shows_a_build_with_its_retries_folded(tab, script, skip, report, tmp_path):
    script("old", build="6", at=-600).end("Failed")
    script("first_try").end("Failed", exceptionMessage="No receipt")
    script("second_try", at=1).end()
    script("on_ipad", device="ios-ipad", at=2).end("SucceededWithSelfHeal")
    script("refund", "shop/refund", at=3).end("TimeoutReached", message="Too slow")
    script("tip", "shop/tip", at=4).end()
    skip("shop/gift", "Not on phones", at=5)

    tab.open(report(), "view=runs")
    assert tab.texts(".matrix h2") == ["Failed", "Passed on retry", "Passed", "Skipped"]
    assert tab.marks(".matrix tr:has-text('Pay')") == ["passed", "failed", "healed"]
    assert "Too slow" in tab.text(".matrix tr:has-text('Refund')")
    tab.page.get_by_label("Search tests").fill("no RECEIPT")
    assert (tab.texts(".matrix .lead"), tab.query) == (["Pay"], "view=runs&search=no+RECEIPT")
    assert tab.go("view=runs&device=ios-ipad").marks(".matrix tbody") == ["healed"]
    assert tab.go("view=runs&status=skipped").texts(".matrix .lead") == ["shop/gift"]
    tab.go("view=runs").page.locator("#choose-build").select_option("6")
    assert tab.settle().marks(".matrix tbody") == ["failed"]
    assert tab.click("#theme").page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 23)"

    rows = results(tmp_path / "out")
    assert [row["outcome"] for row in rows] == ["FAILED", "PASSED", "PASSED", "TIMEOUT", "PASSED", "SKIPPED"]
    assert (rows[1]["attempt"], rows[1]["replaced_session_ids"]) == (2, ["first_try"])
    assert (rows[5]["session_id"][:9], rows[5]["failure_reason"], rows[5]["build"]) == (
        "skipped__",
        "Not on phones",
        "7",
    )
    assert len(results(tmp_path / "out", "attempts")) == 6


def test_a_batch_in_which_everything_was_skipped_gets_a_report(tab, skip, report, tmp_path):
    skip("shop/tip", "Not on phones")
    assert "No run passed or failed" in tab.open(report()).text()
    assert "Not on phones" in tab.go("view=runs").text(".matrix")
    assert [row["outcome"] for row in results(tmp_path / "out")] == ["SKIPPED"]


def test_a_saved_copy_works_by_itself(tab, script, report, tmp_path):
    script("one").step("Pay", "tap").end()
    with tab.open(report()).page.expect_download() as saving:
        tab.click("button:text('Save a copy')")
    saving.value.save_as(tmp_path / "copy.html")
    assert tab.open(tmp_path / "copy.html").text(".panel h2") == "tap"


def test_filters_and_ids_choose_the_runs(tab, script, skip, logs, tmp_path):
    script("alpha", build="6", at=-600).end()
    script("alpine").end().path.rename(logs / "renamed")
    skip("shop/tip", "Not on phones", at=1)

    def chosen(*options):
        cli("report", logs, "--output-dir", tmp_path, "--no-warnings", *options)
        return [row["session_id"][:7] for row in results(tmp_path)]

    assert chosen("--build", "7") == ["alpine", "skipped"]
    assert chosen("--id", "alph") == ["alpha"]
    assert chosen("--id", "alpi") == chosen("--where", "build = '7'")[:1] == ["alpine"]
    assert chosen("--platform", "web") == []
    assert "No runs" in tab.open(tmp_path / "report.html").text()
    for options, advice in (
        (("--id", "z"), "No session"),
        (("--max-size", "big"), "25MB"),
        (("--survey", "x"), "Unknown"),
    ):
        assert advice in cli("report", logs, "--output-dir", tmp_path, *options, code=3).stderr


def test_a_directory_a_zip_and_a_store_give_the_same_pages(demo, zipped, logs, tmp_path):
    for session in sorted(demo.sessions.iterdir())[10:13]:
        shutil.copytree(session, logs / session.name)
    pack(logs, tmp_path / "store", keep="all")
    made = []
    for source in (logs, zipped(logs), tmp_path / "store"):
        blocks = blocks_of(write_report(source, tmp_path / "out").page)
        made.append(({**blocks, "batch": json.loads(blocks["batch"])["runs"]}, results(tmp_path / "out")))
    assert {"0-trees", "0-bodies", "0-deviceLog", "0-events"} < made[0][0].keys()
    assert made[0] == made[1] == made[2]


def test_an_unreadable_input_is_named_and_the_rest_is_reported(tab, script, logs, tmp_path):
    script("one").end()
    script("two", at=1).end()
    (logs / "cut.zip").write_bytes(b"PK")
    assert "cut.zip" in cli("report", logs, "--output-dir", tmp_path, code=2).stderr
    assert "cut.zip" in tab.open(tmp_path / "report.html").text(".notice.failed")
    assert len(results(tmp_path, "attempts")) == 2


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "config" / "surveys"
    folder.mkdir(parents=True)
    (folder / "own_survey.py").write_text(SURVEYS)
    return {"TRAILBLAZE_CONFIG_DIR": folder.parent}


def test_warning_surveys_always_run_and_never_fail_the_report(tab, script, logs, workspace, tmp_path):
    script("one").step("Pay", "tap").end()
    script("two", "shop/tip").end()
    done = cli("report", logs, "--output-dir", tmp_path, env=workspace)
    assert done.stdout.split() == [str(tmp_path / "report.html"), str(tmp_path / "summary.json")]
    assert "careless failed in 2 sessions" in done.stderr
    assert "tapped It tapped · 1 of these runs passed" in tab.open(tmp_path / "report.html").text()
    assert tab.go("view=runs").count(".warned") == 1
    assert "Warning from tapped: It tapped" in tab.go("run=one").text()

    (workspace["TRAILBLAZE_CONFIG_DIR"] / "surveys" / "broken_survey.py").write_text("import nothing_of_the_kind")
    assert "were not run" in cli("report", logs, "--output-dir", tmp_path, env=workspace).stderr
    assert cli("report", logs, "--output-dir", tmp_path, "--no-warnings", env=workspace).stderr == ""


def test_a_survey_that_was_asked_for_and_raises_is_a_problem(script, logs, workspace, tmp_path):
    script("one").step("Pay", "type").end()
    done = cli("report", logs, "--output-dir", tmp_path, "--survey", "typed", env=workspace, code=2)
    assert "Problem: typed failed in 1 session, such as one" in done.stderr
    ran = [row["id"] for row in json.loads((tmp_path / "surveys.json").read_text())["surveys"]]
    assert ran[:3] == ["typed", "tapped", "careless"]


def test_no_file_of_a_report_holds_a_secret(script, logs, workspace, tmp_path):
    field = {"driverDetail": {"class": "androidAccessibility", "isPassword": True, "text": "hunter2"}}
    session = script("one", rawYaml="password: hunter2").begin("Sign in with password hunter2")
    session.tool("type", ok=False, password="hunter2").action(log={"trailblazeNodeTree": field})
    session.log("TrailblazeLlmRequestLog", llmMessages=[{"message": "Use the token: hunter2"}])
    session.finish(False).end("Failed", exceptionMessage="The password hunter2 was refused")
    request = {"id": "a", "phase": "REQUEST_START", "url": "https://shop.test/?token=hunter2"}
    body = {"id": "a", "phase": "RESPONSE_END", "responseBodyRef": {"inlineText": '{"jwt":"hunter2"}'}}
    session.write("network.ndjson", {**request, "requestHeaders": {"Cookie": "hunter2"}}, body)
    session.write("events/analytics.ndjson", {"data": {"name": "In", "properties": {"otp": "hunter2"}}})
    (session.path / "device.log").write_text("I Shop: nothing much\n" * 900 + "I Shop: secret=hunter2\n")
    (session.path / "recording.trail.yaml").write_text("- type:\n    password: hunter2")
    pack(logs, tmp_path / "plain", keep="all", redact=False)

    def leaks(source, *options):
        cli("report", source, "--output-dir", tmp_path / "out", "--all-surveys", *options, env=workspace)
        contents = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
        contents |= blocks_of(tmp_path / "out" / "report.html")
        return {name.removeprefix("0-") for name, content in contents.items() if b"hunter" in content}

    parts = {"steps", "requests", "bodies", "events", "deviceLog", "trees", "llm", "batch", "findings-0"}
    parts |= {"masks", "answers-gate", "answers-explain"}
    assert leaks(logs, "--no-redact") == parts | {"summary.json", "surveys.json", "surveys.md"}
    assert leaks(logs) == leaks(tmp_path / "plain") == set()

"""Each attempt counts once, with all that is known of it, whichever artifacts tell of it."""

import json
import shutil
from datetime import timedelta
from itertools import permutations

import pytest

from support import cli
from support.shop import RECORDINGS, moved_in_time, rewrite_zip

RUN = RECORDINGS / "1.66"
ATTEMPTS = "SELECT test_key, device, attempt, outcome FROM sessions ORDER BY ALL"
EXPECTED = [
    ("shop.spec.js › cart › pays", "desktop", 1, "FAILED"),
    ("shop.spec.js › cart › pays", "desktop", 2, "PASSED"),
    ("shop.spec.js › cart › takes a coupon", "desktop", 1, "FAILED"),
    ("shop.spec.js › cart › takes a coupon", "desktop", 2, "FAILED"),
    ("shop.spec.js › rounds half a cent", "desktop", 1, "PASSED"),
    ("shop.spec.js › signs in @account", "desktop", 1, "PASSED"),
]
WITH_TRACES = "SELECT count(*) FROM sessions WHERE has_network_capture"


@pytest.mark.parametrize(
    ("names", "traced"),
    [
        ("1.66", 6),
        ("1.66/blob-report/report.zip", 6),
        ("1.66/playwright-report", 6),
        ("1.66/playwright-report/index.html", 0),
        ("1.66/report.json", 0),
        ("1.66/junit.xml", 0),
        ("1.66/test-results", 6),
        ("1.66/report.json 1.66/test-results", 6),
        ("1.66/junit.xml 1.66/test-results", 6),
        ("1.66/junit.xml 1.66/report.json", 0),
        ("1.66/playwright-report/index.html 1.66/test-results", 6),
        ("1.44", 6),
    ],
)
def test_every_artifact_gives_the_same_attempts(packed, names, traced):
    store = packed(*(RECORDINGS / name for name in names.split()))
    assert not store.result.unreadable
    assert store.rows(ATTEMPTS) == EXPECTED
    assert store.rows("SELECT device, reason FROM skipped") == [("desktop", "no paper yet")]
    assert store.column(WITH_TRACES) == [traced]
    assert len(store.rows("SELECT build FROM sessions UNION SELECT build FROM skipped")) == 1


def test_reports_agree_on_all_that_they_say(packed):
    said = (
        "SELECT session_id, title, test_file, failure_reason, started_at_ms, duration_ms, build, metadata FROM sessions"
    )
    blob, *others = (packed(RUN / name) for name in ("blob-report", "playwright-report", "report.json"))
    for other in others:
        assert sorted(other.rows(said)) == sorted(blob.rows(said))
    metadata, reason = blob.rows("SELECT metadata, failure_reason FROM sessions ORDER BY started_at_ms")[0]
    assert json.loads(metadata) == {"owner": "payments", "tags": "@smoke"}
    assert reason.startswith("Error: expect(locator).toHaveText(expected) failed\n")
    assert reason.endswith('unexpected value "Something went wrong"')


@pytest.mark.parametrize("names", list(permutations(["report.json", "playwright-report", "test-results"], 2)))
def test_separate_packs_agree_and_the_fuller_copy_stays(packed, names):
    first, second = (RUN / name for name in names)
    store = packed(second, into=packed(first, tags={"build": "7"}), tags={"build": "7"})
    assert not store.result.unreadable
    assert store.rows(ATTEMPTS) == EXPECTED
    assert store.column(WITH_TRACES) == [6]


def test_a_second_download_adds_nothing(packed, run, tmp_path):
    archive = shutil.make_archive(tmp_path / "artifact", "zip", run)
    store = packed(archive, run)
    assert (store.result.packed, store.result.unreadable) == (6, [])
    again = packed(archive, into=store).result
    assert (again.packed, again.unchanged) == (0, 6)


def test_two_runs_of_one_day_are_two_builds(packed):
    store = packed(RUN, RECORDINGS / "1.44")
    builds = store.rows("SELECT build, count(*), max(attempt) FROM sessions GROUP BY 1 ORDER BY 1")
    assert builds == [("2026-12-27T11:48:31.403Z", 6, 2), ("2026-12-27T11:49:27.547Z", 6, 2)]


def edit_report(run, edit):
    report = json.loads((run / "report.json").read_text())
    edit(report)
    (run / "report.json").write_text(json.dumps(report))
    return run / "report.json"


def test_ci_names_the_build_unless_the_user_does(packed, run):
    ci = {"commitHash": "abc123", "buildHref": "https://git.example/shop/actions/runs/4711"}
    report = edit_report(
        run, lambda report: report["config"].update(metadata={"ci": ci, "gitCommit": {"branch": "main"}})
    )
    said = "SELECT DISTINCT build, branch, tags ->> 'commit' FROM sessions"
    assert packed(report).rows(said) == [("4711", "main", "abc123")]
    assert packed(report, tags={"build": "9"}).rows(said) == [("9", "main", "abc123")]


def test_repeats_that_begin_together_are_all_counted(packed, run):
    def repeat(report):
        specs = report["suites"][0]["specs"]
        specs += specs

    assert packed(edit_report(run, repeat)).result.packed == 8


@pytest.mark.parametrize(
    ("status", "expected", "outcome"),
    [("timedOut", "passed", "TIMEOUT"), ("interrupted", "passed", "CANCELLED"), ("passed", "failed", "FAILED")],
)
def test_an_attempt_passed_only_if_its_status_is_the_expected_one(packed, run, status, expected, outcome):
    def end(report):
        test = report["suites"][0]["specs"][0]["tests"][0]
        test["expectedStatus"], test["results"][0]["status"] = expected, status

    assert packed(edit_report(run, end)).column("SELECT outcome FROM sessions WHERE title LIKE 'signs%'") == [outcome]


def test_an_error_outside_any_test_is_told(packed, run):
    report = edit_report(run, lambda report: report.update(errors=[{"message": "SyntaxError: in a.spec.js"}]))
    assert "SyntaxError: in a.spec.js" in "".join(packed(report).result.notes)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("banner", ["", "> shop@1.0.0 test\n\n"])
def test_a_redirected_report_is_read(packed, run, encoding, banner):
    report = run / "report.json"
    report.write_text(banner + report.read_text(), encoding=encoding, newline="\r\n")
    assert packed(report).rows(ATTEMPTS) == EXPECTED


@pytest.mark.parametrize("name", ["report.json", "playwright-report/index.html", "junit.xml"])
def test_a_report_that_is_cut_off_is_named_and_the_others_are_read(packed, run, name):
    (run / name).write_bytes((run / name).read_bytes()[:4000])
    store = packed(run)
    assert [each.path for each in store.result.unreadable] == [str(run / name)]
    assert store.rows(ATTEMPTS) == EXPECTED


def test_a_blob_that_is_cut_off_gives_what_it_has_and_no_skips(packed, run):
    blob = run / "blob-report/report.zip"
    rewrite_zip(blob, ".jsonl", lambda data: data[: data.rindex(b'{"method":"onTestEnd"', 0, len(data) // 2) + 30])
    store = packed(blob)
    assert "some attempts may be missing" in store.result.unreadable[0].message
    assert store.column("SELECT outcome FROM sessions ORDER BY started_at_ms")[-1] == "UNKNOWN"
    assert store.rows("SELECT * FROM skipped") == []


def test_a_newer_blob_is_refused_by_name(packed, run):
    rewrite_zip(
        blob := run / "blob-report/report.zip", ".jsonl", lambda data: data.replace(b'"version":2', b'"version":3')
    )
    assert "blob report of version 3" in packed(blob).result.unreadable[0].message


def test_an_attachment_outside_the_report_is_not_read(packed, run):
    trace = next((run / "playwright-report/data").glob("*.zip"))
    trace.symlink_to(trace.rename(run / "elsewhere.bin"))
    assert packed(run / "playwright-report").column(WITH_TRACES) == [5]


def test_pytest_s_xml_and_traces_count_each_attempt_once(packed):
    said = "SELECT test_key, device, outcome, failure_reason, build FROM sessions ORDER BY 1"
    store = packed(RECORDINGS / "pytest")
    assert store.rows(said) == packed(RECORDINGS / "pytest/junit.xml").rows(said)
    assert store.column(WITH_TRACES) == [2]
    assert store.column("SELECT outcome FROM sessions JOIN network USING (session_id) WHERE status = 503") == ["FAILED"]


def test_pytest_s_traces_alone_do_not_guess_a_pass(packed):
    store = packed(RECORDINGS / "pytest/test-results")
    assert store.column("SELECT outcome FROM sessions ORDER BY started_at_ms") == ["FAILED", "UNKNOWN"]
    assert store.column("SELECT name FROM tools WHERE NOT successful") == ["expect.toHaveText"]


def test_a_folder_and_its_store_give_one_answer(packed, tmp_path):
    (tmp_path / "errors.py").write_text(
        "from trailsift.surveys import rule\nerrors = rule('Script error', device_log={'tag': 'pageerror'})\n"
    )
    direct, stored = (
        json.loads(cli("survey", place, "--surveys", tmp_path / "errors.py", "--format", "json").stdout)["sessions"]
        for place in (RUN, packed(RUN).path)
    )
    findings = [[finding for session in sessions for finding in session["findings"]] for sessions in (direct, stored)]
    assert len(findings[0]) == 2
    assert findings[0] == findings[1]


@pytest.mark.parametrize("apart_ms", [-2, -1, 1, 2])
def test_two_runs_at_the_same_moment_keep_their_own_traces(packed, tmp_path, apart_ms):
    for name, by in (("a", timedelta()), ("b", timedelta(milliseconds=apart_ms))):
        for part in ("blob-report", "test-results"):
            for file in shutil.copytree(RECORDINGS / "1.66" / part, tmp_path / name / part).rglob("*.zip"):
                file.write_bytes(moved_in_time(file.read_bytes(), by))
    (alone,) = packed(tmp_path / "a").column("SELECT count(*) FROM sessions")
    both = packed(tmp_path / "a", tmp_path / "b")
    assert both.column("SELECT count(*) FROM sessions GROUP BY build") == [alone, alone]


def test_a_test_can_be_named_with_the_sign_on_the_keyboard(packed):
    query = "SELECT count(*) AS runs FROM sessions"
    for place in (RUN, packed(RUN).path):
        chosen = cli("sql", place, query, "--test", "shop.spec.js > cart > pays", "--format", "json")
        assert json.loads(chosen.stdout) == [{"runs": 2}]

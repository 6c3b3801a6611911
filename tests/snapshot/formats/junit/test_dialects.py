"""What each runner's JUnit XML means."""

import subprocess
import sys
from textwrap import dedent

import pytest

from support import REFERENCE_DATA, needs_reference_data
from support.junit import case, packed, rows, suite, write_xml
from trailsift.snapshot.formats.junit.source import JUnit

ATTEMPTS = "title, outcome, failure_reason"
STACK = "\n\tat shop.CartTest.pays(CartTest.java:9)"


@pytest.fixture
def read(tmp_path):
    def read(xml, columns=ATTEMPTS, table="sessions"):
        packed(write_xml(tmp_path / "results.xml", xml), "--out", tmp_path / "store")
        return rows(tmp_path / "store", f"SELECT {columns} FROM {table} ORDER BY session_id")

    return read


def test_surefire_reruns_are_attempts_with_their_own_output_and_line(read):
    def attempt(tag, number):
        inside = f"<stackTrace>Busy: try {number}{STACK}</stackTrace><system-out>out {number}</system-out>"
        return f'\n<{tag} message="try {number}" type="shop.Busy">{inside}</{tag}>'

    xml = suite(
        case("pays", attempt("flakyFailure", 1) + attempt("flakyError", 2) + "<system-out>out 3</system-out>"),
        case("totals", '\n<error type="java.lang.NullPointerException"/>' + attempt("rerunError", 4)),
    )
    assert read(xml, f"test_key, {ATTEMPTS}, duration_ms, result_line") == [
        ("shop.CartTest.pays", "pays", "FAILED", "shop.Busy: try 1", None, 3),
        ("shop.CartTest.pays", "pays", "FAILED", "shop.Busy: try 2", None, 5),
        ("shop.CartTest.pays", "pays", "PASSED", None, 250, 2),
        ("shop.CartTest.totals", "totals", "FAILED", "java.lang.NullPointerException", 250, 8),
        ("shop.CartTest.totals", "totals", "FAILED", "shop.Busy: try 4", None, 9),
    ]
    assert read(xml, "stack_trace, format, result_file")[0] == (f"Busy: try 1{STACK}", "junit", "results.xml")
    assert read(xml, "right(session_id, 1), text, line", "device_log") == [
        ("0", "out 1", 4),
        ("1", "out 2", 6),
        ("2", "out 3", 6),
        ("4", "out 4", 10),
    ]


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (f'<failure message="shop.Busy: wait" type="shop.Busy">shop.Busy: wait{STACK}</failure>', "shop.Busy: wait"),
        (f"<failure>shop.Busy: wait\nfor it{STACK}</failure>", "shop.Busy: wait\nfor it"),
        (
            "<failure>Error: expect(a).toBe(b)\n\nExpected: 2\n    at f (cart.js:1:9)</failure>",
            "Error: expect(a).toBe(b)\n\nExpected: 2",
        ),
        (
            '<failure message="Failed" type="">=== RUN   TestA&#xA;    a_test.go:4: want 3&#xA;'
            "--- FAIL: TestA (0s)</failure>",
            "a_test.go:4: want 3",
        ),
        ('<failure message="Cart.swift:9 - XCTAssertTrue failed"/>', "Cart.swift:9 - XCTAssertTrue failed"),
        ('<error message="collection failure">a.py:1: in x\nE   ImportError: no y\n</error>', "ImportError: no y"),
        ('<error>Traceback (most recent call last):\n  File "a.py"\n    x\nKeyError: 1</error>', "KeyError: 1"),
        ('<failure message="#x1B[31mred#x1B[0m" type="FAILURE"/>', "red"),
        ('<skipped/><failure message="one"/><error message="two"/>', "one\ntwo"),
        ('<failure message="login with password=hunter2"/>', "login with password=[redacted]"),
        ("<failure/>", None),
    ],
)
def test_the_reason_is_the_class_and_message_without_the_stack(read, failure, reason):
    assert read(suite(case("pays", failure))) == [("pays", "FAILED", reason)]


def test_what_pytest_really_writes(tmp_path, read):
    (project := tmp_path / "project").mkdir()
    (project / "test_gone.py").write_text("import no_such_module")
    cart = """
        import pytest

        @pytest.mark.parametrize("land", ["de", "fr"])
        def test_pay(land, record_property):
            record_property("owner", "cart")
            print("paying in", land)
            assert land == "de", "wrong land"

        @pytest.mark.xfail(reason="later")
        def test_refund(): 1 / 0
        """
    (project / "test_cart.py").write_text(dedent(cart))
    options = ("--continue-on-collection-errors", "-o", "junit_logging=system-out", "-p", "no:cacheprovider")
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=out.xml", *options], cwd=project, capture_output=True)
    xml = (project / "out.xml").read_bytes()
    assert read(xml, "test_key, failed, split_part(failure_reason, chr(10), 1), metadata ->> 'owner'") == [
        ("test_gone", True, "ModuleNotFoundError: No module named 'no_such_module'", None),
        ("test_cart.test_pay[de]", False, None, "cart"),
        ("test_cart.test_pay[fr]", True, "AssertionError: wrong land", "cart"),
    ]
    assert read(xml, "title, reason", "skipped") == [("test_refund", "expected to fail: later")]
    assert ("paying in fr",) in read(xml, "text", "device_log")


def test_pytest_reruns_failed_although_they_hold_no_failure(read):
    cases = (case("flaky"), case("plain"), case("flaky"), case("broken"), case("broken", '<failure message="no"/>'))
    assert read(suite(*cases, name="pytest", more='tests="3"'), "title, outcome") == [
        ("flaky", "FAILED"),
        ("flaky", "PASSED"),
        ("plain", "PASSED"),
        ("broken", "FAILED"),
        ("broken", "FAILED"),
    ]


def test_a_test_that_pytest_counts_twice_passed_twice(read):
    assert read(suite(case("a"), case("a"), name="pytest", more='tests="2"'), "outcome") == [("PASSED",)] * 2


def test_android_names_its_device_in_the_properties(read):
    def on(device):
        named = {"device": device, "flavor": "paid", "project": ":app"}
        listed = "".join(f'<property name="{name}" value="{value}"/>' for name, value in named.items())
        return suite(f"<properties>{listed}</properties>", case("pays"))

    xml = f"<testsuites>{on('Tablet_API_34(AVD) - 14')}{on('emulator-5556 - 13')}</testsuites>"
    assert read(xml, "device, platform, target") == [
        ("Tablet_API_34(AVD) - 14", "android", "paid"),
        ("emulator - 13", "android", "paid"),
    ]


def test_maestro_names_its_device_and_status(read):
    xml = suite(
        case("Pay", "<failure>Element not found: Pay</failure>", "Pay", more='status="ERROR" file="flows/pay.yaml"'),
        case("Refund", class_name="Refund", more='status="CANCELED"'),
        name="Test Suite",
        more='device="iPhone 16 - iOS 18.5 - 0A1B2C3D-1111-4111-8111-111111111111"',
    )
    assert read(xml, "test_key, outcome, device, platform, test_file") == [
        ("Pay", "FAILED", "iPhone 16 - iOS 18.5", "ios", "flows/pay.yaml"),
        ("Refund", "CANCELLED", "iPhone 16 - iOS 18.5", "ios", None),
    ]


def test_nested_suites_pass_on_their_time_and_name_cases_that_have_no_class(read):
    inner = suite('<testcase name="a"/>', name="inner", time=None)
    xml = suite(inner, '<testcase name="b" time="1,234.5"/>', name="outer", time="Sun, 01 Mar 2026 11:00:00 +0100")
    assert sorted(read(xml, "test_key, strftime(started_at, '%d %H:%M'), duration_ms")) == [
        ("inner.a", "01 10:00", None),
        ("outer.b", "01 10:00", 1_234_500),
    ]


def test_a_suite_that_fails_is_a_session(read):
    assert read(suite(case("a"), '<error message="no database"/>'), f"{ATTEMPTS}, result_line") == [
        ("a", "PASSED", None, 2),
        ("shop.CartTest", "FAILED", "no database", 3),
    ]


def test_the_output_of_a_suite_goes_to_its_failures_and_the_rest_captured_none(read):
    xml = suite(case("a"), case("b", "<failure/>"), "<system-out><![CDATA[\none\ntwo\n]]></system-out><system-err/>")
    assert read(xml, "has_device_log, metadata ->> 'output'") == [(False, None), (True, "of the whole suite")]
    assert read(xml, "right(session_id, 1), line, text", "device_log") == [("1", 5, "one"), ("1", 6, "two")]


def test_a_case_with_no_attributes_is_named_by_its_line_and_a_status_alone_can_decide(read):
    bare = ("<testcase/>", "<testcase><error/></testcase>", "<testcase><skipped/></testcase>")
    told = (case("off", more='status="disabled"'), case("on", more='status="run"'), case("bad", more='status="failed"'))
    xml = "\n".join(["<testsuites><testsuite>", *bare, *told, "</testsuite><testsuite/></testsuites>"])
    assert read(xml, "title, outcome, result_line") == [
        ("(unnamed at line 2)", "PASSED", 2),
        ("(unnamed at line 3)", "FAILED", 3),
        ("on", "PASSED", 6),
        ("bad", "FAILED", 7),
    ]
    assert sorted(read(xml, "title", "skipped")) == [("(unnamed at line 4)",), ("off",)]


def listed(*names):
    return "<properties>" + "".join(f'<property name="{name}" value="x"/>' for name in names) + "</properties>"


GRADLE = 'tests="1" skipped="0" failures="0" errors="0" hostname="a" time="1"'


@pytest.mark.parametrize(
    ("xml", "runner", "name"),
    [
        (suite(case("test_a[x.y]", "", "t.test_c.TestC"), name="pytest"), "pytest", "t/test_c.py::TestC::test_a[x.y]"),
        (suite(case("t.test_c", "<error/>", ""), name="pytest"), "pytest", "t/test_c.py"),
        (suite(listed("go.version"), case("TestA/v1.2", "", "x/cart")), "go", r"^TestA$/^v1\.2$"),
        (suite(listed("surefire.test.class.path"), case("pays(int)[1]")), "surefire", "shop.CartTest#pays"),
        (suite(listed("device", "flavor", "project"), case("pays")), "android", "shop.CartTest#pays"),
        (suite(case("pays()"), more=GRADLE), "gradle", "shop.CartTest.pays"),
        (suite(case("[1] in euros"), more=GRADLE), "gradle", "shop.CartTest"),
        (f'<testsuites name="jest tests">{suite(case("a b", "", "a b"))}</testsuites>', "jest", "a b"),
        (suite(case("Pay", more='file="pay.yaml"'), name="Test Suite", more='device="a"'), "maestro", "pay.yaml"),
        (suite(case("pays")), None, "shop.CartTest.pays"),
    ],
    ids=range(10),
)
def test_a_test_is_named_as_its_runner_selects_it(read, xml, runner, name):
    columns = ("driver", "test_key", "title", "test_file")
    [row] = read(xml, ", ".join(columns))
    assert (row[0], JUnit().rerun_name(dict(zip(columns, row, strict=True)))) == (runner, name)


@needs_reference_data
def test_files_from_real_runners(tmp_path):
    folder, store = REFERENCE_DATA / "data" / "junit", tmp_path / "store"
    result = packed(folder, "--out", store, code=2)
    assert [each["path"] for each in result["unreadable"]] == [str(folder / "pytest-corrupt-xml.xml")]
    assert any("not JUnit" in note and "non-junit.xml" in note for note in result["notes"])
    assert any("no-cases-but-tests.xml:1" in note for note in result["notes"])
    texts = {file.name: file.read_text() for file in folder.glob("*.xml") if "corrupt" not in file.name}
    assert result["packed"] + result["skippedTrails"] == sum(text.count("<testcase") for text in texts.values())
    failures = rows(store, "SELECT result_file, result_line FROM sessions WHERE failed")
    assert len(failures) == 32
    for name, line in failures:
        assert any(tag in texts[name].split("\n")[line - 1] for tag in ("<failure", "<error"))
    assert rows(store, "SELECT file, line FROM device_log WHERE text LIKE 'ModuleNotFound%'") == [
        ("bazel-suite-logs.xml", 13)
    ]

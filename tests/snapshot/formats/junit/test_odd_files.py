"""Files that are saved oddly, broken, huge or hostile."""

import os

import pytest

from support import cli
from support.junit import case, packed, rows, suite, write_xml
from support.stores import write_zip
from trailsift.snapshot import limits

CLEAN = suite(case("größe"), case("b", '<failure message="größe">one\ntwo</failure><system-out>x\ny</system-out>'))
READ = """SELECT title, failure_reason, stack_trace, result_line,
    (SELECT string_agg(line || text ORDER BY line) FROM device_log) FROM sessions ORDER BY session_id"""


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>{CLEAN}'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        declared("UTF-16").encode("utf-16"),
        declared("UTF-8").encode("utf-16"),
        declared("UTF-16").encode("utf-16-be"),
        declared("utf-16"),
        declared("windows-1252").encode("cp1252"),
        declared("GB18030").encode("gb18030"),
        declared("no-such-encoding"),
        "  " + declared("UTF-8"),
        CLEAN + "\0\0\0",
        '<!DOCTYPE testsuite SYSTEM "junit.dtd">' + CLEAN,
    ],
    ids=lambda saved: ascii(saved[:45]),
)
def test_however_a_file_is_saved_it_reads_the_same(tmp_path, saved):
    assert rows(write_xml(tmp_path / "RESULTS.XML", saved), READ) == [
        ("größe", None, None, 2, "4x,5y"),
        ("b", "größe", "one\ntwo", 3, "4x,5y"),
    ]


def test_forbidden_characters_cost_only_themselves(tmp_path):
    output = "<system-out>\x1b[31mred\x1b[0m \x07&#0; BAD &#55357;&#56832;</system-out>"
    xml = suite(case("a", f'<failure message="&#27;[1mbold"/>{output}')).encode().replace(b"BAD", b"\xff")
    result = packed(write_xml(tmp_path / "a.xml", xml), "--out", tmp_path / "store")
    assert "characters that XML forbids" in result["notes"][0]
    assert rows(tmp_path / "store", "SELECT failure_reason, text FROM sessions, device_log") == [
        ("bold", "red ␇␀ � 😀")
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN[:-20], "cut off at line 5"),
        ("", "it is empty"),
        (suite("<testcase name='a & b'/>"), "broken at line 2"),
        (CLEAN + CLEAN, "broken at line 7"),
        (suite("<a>" * 100 + "</a>" * 100), "limit of 64 levels"),
        ('<!DOCTYPE a [<!ENTITY big "xx">]>' + suite(case("&big;")), "entities are never expanded"),
    ],
    ids=range(6),
)
def test_broken_junit_is_unreadable_and_the_rest_is_packed(tmp_path, content, cause):
    write_xml(tmp_path / "in" / "good.xml", CLEAN)
    bad = write_xml(tmp_path / "in" / "bad.xml", content)
    result = packed(tmp_path / "in", "--out", tmp_path / "store", code=2)
    [unreadable] = result["unreadable"]
    assert (result["packed"], unreadable["path"]) == (2, str(bad))
    assert cause in unreadable["message"]


def test_no_file_is_read_for_an_entity(tmp_path):
    definitions = write_xml(tmp_path / "own.dtd", '<!ENTITY own "from the other file">')
    body = suite(case("a", "<failure>&own;</failure>"))
    outside = write_xml(tmp_path / "a.xml", f'<!DOCTYPE testsuite SYSTEM "{definitions.as_uri()}">{body}')
    assert rows(outside, "SELECT failure_reason FROM sessions") == [("&own;",)]
    inside = write_xml(tmp_path / "b.xml", f'<!DOCTYPE a [<!ENTITY own SYSTEM "{definitions.as_uri()}">]>{body}')
    assert "never expanded" in packed(inside, "--out", tmp_path / "store", code=2)["unreadable"][0]["message"]


def test_other_xml_is_passed_over_with_a_note(tmp_path):
    for name, content in {"a": "<project/>", "b": "<coverage><testsuite/></coverage>", "c": "<x", "d": CLEAN}.items():
        write_xml(tmp_path / "in" / f"{name}.xml", content)
    result = packed(tmp_path / "in", "--out", tmp_path / "store")
    assert result["notes"] == [f"Passed over 3 files of XML that is not JUnit. The first is {tmp_path}/in/a.xml"]
    assert result["packed"] == 2


@pytest.mark.parametrize(
    ("totals", "said"), [('tests="5"', "more tests than it lists"), ('errors="1"', "counts failures but lists none")]
)
def test_totals_that_the_cases_do_not_bear_out_are_noted(tmp_path, totals, said):
    file = write_xml(tmp_path / "a.xml", suite(case("a"), more=totals))
    [note] = packed(file, "--out", tmp_path / "store")["notes"]
    assert said in note and note.endswith("a.xml:1")


@pytest.mark.parametrize("stamp", [None, "1970-01-01T00:00:00", "yesterday"])
def test_a_file_with_no_time_takes_its_own_and_says_so(tmp_path, stamp):
    os.utime(file := write_xml(tmp_path / "a.xml", suite(case("a"), time=stamp)), (1_800_000_000, 1_800_000_000))
    assert "modification time" in packed(file, "--out", tmp_path / "store")["notes"][0]
    assert rows(tmp_path / "store", "SELECT started_at_ms, metadata ->> 'time_source' FROM sessions") == [
        (1_800_000_000_000, "the file's modification time")
    ]


def test_the_time_of_a_file_is_its_first_real_one_and_never_one_that_a_test_printed(tmp_path):
    unloaded = suite(case("a", '<system-out>said timestamp="2020-01-01T00:00:00"</system-out>'), time="1970-01-01")
    file = write_xml(tmp_path / "a.xml", f"<testsuites>{unloaded}{suite(case('b'))}</testsuites>")
    assert rows(file, "SELECT DISTINCT build, metadata ->> 'time_source' FROM sessions") == [("2026-03-01", None)]


def test_of_a_huge_output_the_start_and_end_are_kept_and_the_loss_is_known(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_CHARACTERS", 20)
    output = "".join(f"l{line:03}\n" for line in range(2, 102))
    file = write_xml(tmp_path / "a.xml", suite(case("a", f"<system-out>{output}</system-out>")))
    assert rows(file, "SELECT line, text FROM device_log") == [(2, "l002"), (3, "l003"), (101, "l101")]
    assert rows(file, "SELECT kind, line FROM problems") == [("cut_off", 4)]
    survey = "lacks = rule('none', device_log={}, absent={'device_log': {'text': 'l050'}})"
    write_xml(tmp_path / "lacks_survey.py", f"from trailsift.surveys import rule\n{survey}")
    assert "middle was left out" in cli("survey", file, "--surveys", tmp_path / "lacks_survey.py").stdout


def test_files_in_a_zip_or_named_with_another_ending_are_read(tmp_path):
    write_xml(tmp_path / "artifact" / "reports" / "a.xml", CLEAN)
    assert rows(write_zip(tmp_path / "a.zip", tmp_path / "artifact"), "SELECT count(*) FROM sessions") == [(2,)]
    assert rows(write_xml(tmp_path / "report.junit", CLEAN), "SELECT count(*) FROM sessions") == [(2,)]

"""The SQL page of `trailsift serve`: whole results, cancelling, help and errors."""

import queue
import threading
from urllib.parse import parse_qs, urlencode

import pytest

from support import cli
from trailsift.engine.report.server import open_server
from trailsift.engine.sql.description import schema
from trailsift.engine.sql.sandbox import Sandbox
from trailsift.snapshot import TrailsiftError

ENDLESS = "SELECT sum(hash(range)) FROM range(1e14::BIGINT)"
AWKWARD = """SELECT range AS n, 9007199254740993 + range AS big, '=1+1' AS formula, 'a,"b"\né' AS text,
'nan'::DOUBLE AS x, NULL AS nothing, repeat('x', if(range = 0, 100001, 1)) AS long FROM range(1500)"""


@pytest.fixture(scope="module")
def url(demo):
    with open_server(str(demo.store), 0, warnings=False) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        yield server.url
        server.stop()
        thread.join()


@pytest.fixture
def page(tab, url):
    tab.open(url, "view=sql").page.evaluate("sessionStorage.clear()")
    return tab.page


@pytest.fixture
def queries(monkeypatch):
    """What the server's queries do, in order: `began`, and then `answered` or the error."""
    happened, read = queue.Queue(), Sandbox._read

    def watched(*arguments, **options):
        happened.put("began")
        try:
            value = read(*arguments, **options)
        except TrailsiftError as error:
            happened.put(str(error))
            raise
        happened.put("answered")
        return value

    monkeypatch.setattr(Sandbox, "_read", watched)
    return lambda count: [happened.get(timeout=60) for _ in range(count)]


def start(page, query):
    page.get_by_label("Query").fill(query)
    page.keyboard.press("Control+Enter")


@pytest.mark.parametrize("format", ["csv", "json"])
def test_copy_and_download_give_what_the_command_writes(tab, page, demo, format):
    expected = cli("sql", demo.store, AWKWARD, "--format", format).stdout
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    start(page, AWKWARD)
    assert "The first 1,000 rows" in tab.settle().text("h2")
    with page.expect_download() as saved:
        page.get_by_label(f"Download {format}").click()
    assert saved.value.suggested_filename == f"query.{format}"
    assert saved.value.path().read_bytes().decode() == expected
    page.get_by_label(f"Copy {format}").click()
    page.get_by_text("Copied.").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == expected


def test_an_error_beyond_the_first_rows_fails_the_export(tab, page):
    start(page, "SELECT if(range = 400000, error('too far'), range) FROM range(500000)")
    tab.settle()
    for button in ("Download CSV", "Copy JSON"):
        page.get_by_label(button).click()
        assert "too far" in page.locator(".exports .bad").inner_text()


def test_a_long_cell_opens(tab, page):
    start(
        page, "SELECT {'a': repeat('<b>', 2000), 'z': 'end'}::JSON AS body, repeat('😀', 100001) AS huge, 'x' AS short"
    )
    assert tab.settle().count(".results button.link") == 2
    assert tab.click(".results button.link").text("dialog pre").endswith('<b>", "z": "end" }')
    assert tab.count("dialog .notice") == 0
    page.keyboard.press("Escape")
    assert "first 100,000 characters" in tab.click(".results td:nth-child(2) button").text("dialog")


def test_cancel_another_query_and_leaving_each_stop_the_server_working(tab, page, queries):
    start(page, ENDLESS)
    assert queries(1) == ["began"]
    assert "cancelled" in tab.click("#cancel-query").text(".sql")
    assert queries(1) == ["The query was cancelled."]

    page.click("#run-query")
    assert queries(1) == ["began"]
    start(page, "FROM range(1e14::BIGINT) WHERE range < 500000 OR hash(range) = 0")
    assert sorted(queries(3)) == ["The query was cancelled.", "answered", "began"]

    page.get_by_label("Download CSV").click()
    assert queries(1) == ["began"]
    page.get_by_role("button", name="Cancel").click()
    assert queries(1) == ["The query was cancelled."]

    start(page, ENDLESS)
    assert queries(1) == ["began"]
    page.goto("about:blank")
    assert queries(1) == ["The query was cancelled."]


def test_the_text_and_the_result_survive_other_views_and_the_text_a_reload(tab, page, queries):
    start(page, "SELECT 41 + 1")
    tab.settle().page.get_by_label("Query").fill("SELECT 'half typed")
    tab.click("#sections-runs").click("#sections-sql")
    assert (page.input_value("#query"), tab.text(".results td")) == ("SELECT 'half typed", "42")
    assert parse_qs(tab.query)["q"] == ["SELECT 41 + 1"]
    assert sum("/api/sql" in each for each in tab.requests) == 1
    page.reload()
    assert (tab.settle().text(".results td"), page.input_value("#query")) == ("42", "SELECT 'half typed")
    assert tab.go(urlencode({"view": "sql", "q": "SELECT 7"})).text(".results td") == "7"
    assert page.input_value("#query") == "SELECT 7"
    page.go_back()
    page.get_by_role("cell", name="42").wait_for()
    assert page.input_value("#query") == "SELECT 41 + 1"


@pytest.mark.parametrize(
    ("before", "marked", "after"),
    [
        ("SELECT 1\nFROM ", "FROM", " sessions"),
        ("\n-- 😀\nSELECT '日本語😀',\n\t'é日本😀', ", "nothing", "\nFROM sessions;"),
        ("SELECT title", "::int", " FROM sessions"),
        ("SELECT " + "1 AS abcdef, " * 30, "nope", ", 2 AS ghijkl" * 30 + " FROM sessions"),
        ("SELECT\n1,\n", "nope", "\nFROM (SELECT 1 AS\nnope_\n)"),
    ],
)
def test_an_error_is_marked_where_it_is(tab, page, demo, before, marked, after):
    start(page, before + marked + after)
    line = before.count("\n") + 1
    assert tab.settle().text("[role=alert] mark") == marked
    assert tab.text("[role=alert] pre").startswith(f"Line {line}: ")
    assert page.locator("#query").evaluate("editor => editor.value.slice(0, editor.selectionStart)") == before
    *_, excerpt, carets = cli("sql", demo.store, before + marked + after, code=3).stderr.splitlines()
    assert (excerpt.startswith(f"LINE {line}: "), carets.strip()) == (True, "^" * len(marked))


def test_the_panel_has_every_meaning_and_macro(tab, page):
    described = schema()
    assert all(f"{each.signature} {each.meaning.replace('`', '')}" in tab.text(".schema") for each in described.macros)
    [network] = (table for table in described.tables if table.name == "network")
    shown = " ".join(tab.unfold(".schema summary:has-text('network')").inner_text().split())
    assert all(each.meaning.replace("`", "") in shown for each in (network, *network.columns))
    page.get_by_label("Find a column").fill("response_body")
    assert "network" in tab.texts(".schema summary")
    assert "tools" not in tab.texts(".schema summary")
    assert "--keep bodies" in tab.text(".schema")

"""What a run's page shows of a record is all of it, and exact: long integers, long logs, and a line's level."""

import random

from trailsift.snapshot import log_lines, pack

LONG = (2**53 + 1, -(2**63) - 7, 10**25 + 3)


def test_long_integers_keep_their_digits(tab, script, report, logs, tmp_path, viewer, zipped):
    session = script("one").begin("Pay").tool("refund", ids=list(LONG), ratio=0.25).finish().end()
    session.write("events/shop.ndjson", {"timeMs": session.now, "data": {"ids": LONG}})
    body = {"inlineText": f'{{"ids":{list(LONG)}}}'}
    request = {"id": "a", "method": "GET", "url": "/a", "phase": "RESPONSE_END", "statusCode": 200}
    session.write("network.ndjson", request | {"responseBodyRef": body})
    pack(logs, tmp_path / "store", keep="all")
    for open_page in (lambda: tab.open(report(tmp_path / "store")), lambda: tab.open(viewer).drop(zipped(logs))):
        open_page()
        assert f"ids: [{','.join(map(str, LONG))}], ratio: 0.25" in tab.text(".entry.is-tool")
        assert tab.text(".panel pre") == f"refund: ids: {' '.join(f'- {each}' for each in LONG)} ratio: 0.25"
        for place in ("events/shop.ndjson:1", "network.ndjson:1"):
            assert tab.go(f"at={place}").text(".panel pre") == f'{{ "ids": [ {", ".join(map(str, LONG))} ] }}'


def test_a_device_log_is_cut_only_for_lack_of_room(tab, script, report):
    def found(words):
        tab.page.get_by_label("Search the log").fill(words)
        return tab.count(".log-lines > div")

    chance = random.Random(1)
    lines = (f"1.000 1 1 I Shop: line-{number}. {chance.randbytes(12).hex()}\n" for number in range(1, 60_001))
    (script("long").end("Failed").path / "device.log").write_text("".join(lines))
    for number in range(30):
        script(f"other{number}", f"shop/{number}").end()

    tab.open(report(), "run=long&tab=device")
    assert (found("line-1."), found("line-30000."), tab.count(".absent")) == (1, 1, 0)
    assert tab.go("run=long&at=device.log:7").text(".log-lines [aria-current]").startswith("7 1.000")

    tab.open(report(max_size=1_200_000), "run=long&tab=device")
    assert "of 60,000 lines are here to search" in tab.text()
    assert "left out to keep this report under 1.2 MB" in tab.text(".absent")
    assert (found("line-1."), found("line-45000.")) == (0, 1)
    assert "log lines were left out" in tab.go("run=long&at=device.log:7").text(".absent")


LOG = """\
10-05 06:10:04.532  1234  1234 I Shop: ordinary
  and its second line
E/AndroidRuntime( 1234): FATAL EXCEPTION: main
java.lang.IllegalStateException: no cart
\tat shop.Cart.total(Cart.kt:7)

Caused by: nothing
10-05 06:10:04.600 D/Http( 1234): a line with E in it
10-05 06:10:04.700 W/Location( 1234): stale fix
2026-10-05 06:10:05.000 E  Shop[2326:1f4a] keychain {
    code = -34018;
}
2026-10-05 06:10:05.100 Df Shop[2326:1f4a] fine
[WARN] from a browser
2026-10-05 06:10:06 no level
"""


def test_warnings_and_errors_are_those_of_the_table_with_their_continuations(tab, script, report, viewer, zipped):
    session = script("one").end()
    (session.path / "device.log").write_text(LOG)
    levels = [log_lines.fields_of(line).level for line in LOG.splitlines()]
    serious = {number for number, level in enumerate(levels, 1) if level in ("warning", "error")}
    assert serious == {3, 9, 10, 14}
    for open_page in (lambda: tab.open(report()), lambda: tab.open(viewer).drop(zipped(session.path))):
        open_page().go("tab=device").page.get_by_label("Show").select_option("Warnings and errors")
        assert list(map(int, tab.settle().texts(".log-lines a"))) == sorted(serious | {4, 5, 6, 7, 11, 12})


def test_arrow_keys_work_before_the_list_has_the_focus(tab, script, report):
    tree = {"driverDetail": {"text": "Shop"}, "children": [{"driverDetail": {"text": "Pay"}}]}
    session = script("one").step("Pay", "first", "second").action(log={"trailblazeNodeTree": tree}).end()
    (session.path / "device.log").write_text("hello")
    tab.open(report()).page.keyboard.press("ArrowDown")
    assert tab.text(".panel h2") == "second"
    tab.click(".tabs a:text('View tree')").page.keyboard.press("ArrowDown")
    assert "Pay" in tab.text("[role=treeitem][aria-selected]")
    tab.click(".tabs a:text('Device log')").page.keyboard.press("ArrowDown")
    assert tab.query == "run=one&tab=device"


def test_videos_have_names(tab, script, report):
    session = script("one").step("Pay", "tap").end()
    for name in ("buyer.webm", "seller.mp4"):
        (session.path / name).write_bytes(b"not much of a film")
    assert tab.open(report(), "tab=video").texts(".card:has(video) h2") == ["buyer.webm", "seller.mp4"]

"""A line's level, tag, pid, message and time are the same in SQL, in records and in queries."""

import random

import pytest

from support.reading import START, columns, lines, log, status, write_session
from trailsift.engine import open_store, run_surveys
from trailsift.snapshot import UsageError, pack
from trailsift.surveys import survey
from trailsift.surveys.query.queries import query_for

FIELDS = "level tag pid message time_ms"
# START is 2026-09-21 14:13:20 in UTC.
LAYOUTS = {
    "1790000001.250  4100  4111 E AndroidRuntime: FATAL: main": ("error", "AndroidRuntime", 4100, "FATAL: main", 1250),
    "         1790000001.250123  7  8 W Shop    : low": ("warning", "Shop", 7, "low", 1250),
    "09-21 14:13:21.100   80    81 F libc    :  two": ("fatal", "libc", 80, " two", 1100),
    "2026-09-21 14:13:21.100 u0_a12  80  81 V My Tag:": ("verbose", "My Tag", 80, "", 1100),
    "2026-09-21 14:13:21.100 10012  80  81 I a:b: c": ("info", "a:b", 80, "c", 1100),
    "09-21 16:13:21.100 +0200  80  81 D Net: up": ("debug", "Net", 80, "up", 1100),
    "09-21 14:13:22.000 I/Cart    (  612): 2 items": ("info", "Cart", 612, "2 items", 2000),
    "W/Cart(612): brief": ("warning", "Cart", 612, "brief", None),
    "E/Cart: tag only": ("error", "Cart", None, "tag only", None),
    "   812.004  80  81 I Boot: monotonic": ("info", "Boot", 80, "monotonic", None),
    "2026-09-21 14:13:22.000 80-81/com.shop E/Cart: studio": ("error", "Cart", 80, "studio", 2000),
    "2026-09-21 14:13:22.000 80-81  Cart   com.shop   W  newer": ("warning", "Cart", 80, "newer", 2000),
    "2026-09-21 14:13:23.031 Df My Shop[812:1a2b] [a:b] saved": ("info", "My Shop", 812, "[a:b] saved", 3031),
    "2026-09-21 14:13:23.031 E  Shop[812:1a2b] lost": ("error", "Shop", 812, "lost", 3031),
    "2026-09-21 07:13:23.031999-0700 0x1a Fault 0x0  812  0  Shop: (UIKit) x": (
        "fatal",
        "Shop",
        812,
        "(UIKit) x",
        3031,
    ),
    "Sep 21 14:13:24 iPhone Shop(UIKit)[812] <Notice>: hello": ("info", "Shop", 812, "hello", 4000),
    "2026-09-21 14:13:24.5 Shop[812:77] NSLog": (None, "Shop", 812, "NSLog", 4500),
    "2026-09-21 14:13:25.678 [error] Failed to load": ("error", None, None, "Failed to load", 5678),
    "2026-09-21T14:13:25.678Z [WARN] slow": ("warning", None, None, "slow", 5678),
    "WARNING  shop.cart:cart.py:12 low stock": ("warning", "shop.cart", None, "low stock", None),
    "CRITICAL:root:no disk": ("fatal", "root", None, "no disk", None),
    "2026-02-30 14:13:25.678 no such day": (None, None, None, "no such day", None),
    "--------- beginning of main": (None, None, None, "--------- beginning of main", None),
    "": (None, None, None, "", None),
}


def run_with(tmp_path, texts, at=0, length=9000):
    logs = [status("Started", at), status("Ended.Succeeded", at + length)]
    return write_session(tmp_path / "run", {"device.log": lines(*texts)}, logs)


def fields_in(folder):
    """As records of the directory and SQL over its store agree on them."""
    from_records = []

    @survey
    def reads(session):
        from_records.extend(columns(session.device_log, FIELDS))

    run_surveys(reads, folder, jobs=1)
    pack(folder, folder.with_name("store"), redact=False, jobs=1)
    rows = open_store(folder.with_name("store")).sql(
        f"SELECT {FIELDS.replace(' ', ', ')} FROM device_log ORDER BY line"
    )
    assert rows.rows() == from_records
    return [(*row[:-1], None if row[-1] is None else row[-1] - START) for row in from_records]


def test_every_layout(tmp_path):
    assert fields_in(run_with(tmp_path, LAYOUTS)) == list(LAYOUTS.values())


def test_python_and_sql_agree_on_mangled_lines(tmp_path):
    rng, texts = random.Random(0), []
    for text in rng.choices([each for each in LAYOUTS if each], k=1500):
        at = rng.randrange(len(text))
        texts.append(text[:at] + rng.choice(["", " ", "9", ":", "[", "é", "\t", "٣"]) + text[at + rng.randrange(3) :])
    assert len(fields_in(run_with(tmp_path, texts))) == len(texts)


@pytest.mark.parametrize("start", [-5000, 500])
def test_a_stamp_with_no_year_across_new_year(tmp_path, start):
    midnight = 1_798_761_600_000 - START
    texts = ["12-31 23:59:59.000  1  1 I A: old", "01-01 00:00:01.000  1  1 I A: new"]
    assert [row[-1] - midnight for row in fields_in(run_with(tmp_path, texts, midnight + start))] == [-1000, 1000]


@pytest.mark.parametrize(("hour", "minute"), [("07", "13"), ("19", "58"), ("14", "13")])
def test_local_times_are_placed_by_the_last_line(tmp_path, hour, minute):
    texts = [f"09-20 {hour}:{minute}:20.000  1  1 I A: yesterday", f"09-21 {hour}:{minute}:27.000  1  1 I A: now"]
    assert [row[-1] for row in fields_in(run_with(tmp_path, texts))] == [-86_400_000, 7000]


def test_query_fields(tmp_path):
    found = []

    @survey
    def asks(session):
        for query in (
            {"level": "E", "tag": "Cart"},
            {"level": ["fatal", "verbose"]},
            {"pid": 612, "message": "ITEMS"},
            {"message": "Cart"},
            {"sql": f"time_ms = {START + 3031} AND level = 'info'"},
        ):
            found.append([line.line for line in session.device_log.filter(**query)])

    run_surveys(asks, run_with(tmp_path, LAYOUTS), jobs=1)
    assert found == [[9, 11], [3, 4, 15, 21], [7], [], [13]]
    with pytest.raises(UsageError, match="log level"):
        query_for("device_log", {"level": "eror"})


def test_a_scope_hides_no_line_by_its_time(tmp_path):
    start = {"timeMs": START + 5000, "data": {"type": "trailStart"}}
    files = {"device.log": "1790000001.000 1 1 I A: in setup\n", "events/trailhead.ndjson": lines(start)}
    counts = []

    @survey(scope="trail")
    def scoped(session):
        counts.append((len(session.device_log), session.trailblaze_logs.count(type="Other")))

    run_surveys(scoped, write_session(tmp_path / "run", files, [status("Started"), log("Other", 1000)]), jobs=1)
    assert counts == [(1, 0)]

"""A query narrowed by DuckDB gives what the plain matcher gives on every record, refusals included."""

import random
import re
import sys
from collections import Counter

import pytest

from trailsift.engine import run_surveys
from trailsift.engine.scan import pieces, source
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack
from trailsift.surveys import DroppedDataError, ge, gt, le, lt, one_of, rule, survey
from trailsift.surveys.query.queries import Query
from trailsift.surveys.session.session import reader_of

# Where Python and SQL are known to part ways, and where stored text is cut in two.
WORDS = [
    *("pay", "Pay", "PAY now", "İstanbul", "ıstanbul", "istanbul", "Kelvin", "kelvin", "ſign", "sign", "straße", "é"),
    *("it's", 'say "hi"', "a\\b", "50%", "a_b", "a\0b", "tab\there", "end\n", "١٢٣", "123", "{x}", "😀", "", "true"),
    *("[redacted]", "token=hunter2"),
]
PATTERNS = [
    *("pay", "(?i)pay", "(?i)ISTANBUL", "(?i)kelvin", "(?i)sign", "end$", r"\d{3}", "^.{,2}$", "pa(?=y)", "(?!pay)p"),
    *("pay|sign", "pay|", "(?:pay)?now", "(?i:PAY) now", "(pa)+y", "(?x) p a y", "a.b", "it's", "é", "[Pp]ay", "x}"),
    *(r"0\.5 +pay", "17900", "object", "^1$", "true", r'"k":', "(?i)(?-i:P)AY", "(?s)end.", "e,1"),
]
KEYS = ["k", "order id", "token", "é", "0"]
NUMBERS = [0, 1, 1.0, 1.5, -1, 10, 50, 200, 404, 500, 2**53 + 1, 1e20, -0.0]
FIELDS = {
    "network": {
        **dict.fromkeys(["method", "url", "host", "path", "query", "request_body", "response_body"], "text"),
        "status": "status",
        "duration_ms": "number",
        "request_headers": "headers",
    },
    "analytics": {"name": "text", "source": "text", "stream": "text", "properties": "object", "contains": "json"},
    "events": {"stream": "text", "data": "value", "contains": "json"},
    "tools": {"name": "text", "successful": "flag", "args": "object", "device_name": "text", "duration_ms": "number"},
    "objectives": {"prompt": "text", "recorded_tool": "text"},
    "trailblaze_logs": {"type": "text", "duration_ms": "number", "contains": "json"},
    "screen_text": {"text": "text", "visible": "flag"},
    "device_log": {"text": "text", "level": "level", "tag": "text", "pid": "number", "message": "text"},
    "trace": {"name": "text", "category": "text", "args": "object", "duration_us": "number"},
}
KNOWN = {
    "method": ["GET", "post"],
    "path": ["/pay", "/é"],
    "stream": ["analytics", "app.network", "other"],
    "type": ["AgentDriverLog", "TrailblazeToolLog"],
    "text": ["0.5 pay", "00.5", "500 "],
}


def json_value(rng, depth=0):
    kind = rng.randrange(7 if depth < 2 else 5)
    if kind < 5:
        return rng.choice([WORDS[:4], WORDS, NUMBERS[:4], NUMBERS, [True, False, None]][kind])
    return [json_value(rng, depth + 1) for _ in range(rng.randrange(3))] if kind == 5 else json_object(rng, depth + 1)


def json_object(rng, depth=0):
    return {key: json_value(rng, depth) for key in rng.sample(KEYS, rng.randrange(1, 4))}


def build_session(rng, number):
    session = SessionBuilder(f"s{number:02}")

    def word():
        return rng.choice(WORDS)

    for _ in range(rng.randrange(12)):
        session.request(
            rng.choice(["GET", "POST"]),
            rng.choice(["/pay", "/é", "/sign?token=1", "/pay?k=PAY"]),
            rng.choice([200, 404, 500, "failed", None]),
            request_body=rng.choice([None, word(), word(), word() + "x" * 33_000]),
            response_body=rng.choice([None, None, word()]),
            request_headers=rng.choice([None, {"K": word()}, {"Token": word(), "k": word()}]),
            duration_ms=rng.choice([0, 1, 10, 50]),
        )
        session.analytics(word() or "pay", json_object(rng), source=rng.choice([None, word()]))
        session.event(rng.choice(["other", "other", "app.network", "analytics"]), json_value(rng))
        session.tool(word() or "pay", json_object(rng), error=rng.choice([None, "no"]), device_name=word())
        session.step(word(), recorded_tools=[word(), word()])
        tree = rng.choice([None, None, {"nodeId": 1, "text": word()}])
        session.screen({"text": word(), "visible": rng.random() < 0.5}, word(), tree=tree)
        session.device_log(rng.choice(["1790000000.500 ", "1790000000.5 ", ""]) + word().strip("\n"))
        head = rng.choice([" 50 1 E {}: ", "W/{}(10): ", "Df {}[200:1a] ", "[error] ", " 010 50 I {}: "])
        session.device_log(f"1790000000.500 {head.format(word())}{word()}".replace("\n", ""))
        session.span(word(), word(), json_object(rng), duration_ms=rng.choice([0, 1]))
    return session


def expectation(rng, kind, name, calls):
    def function(value):
        calls.append(repr(value))
        return len(repr(value)) % 2

    roll = rng.random()
    if roll < 0.08:
        return function
    if roll < 0.18 and kind not in ("flag", "headers"):
        return one_of(*(expectation(rng, kind, name, calls) for _ in range(rng.randrange(3))))
    if kind == "level":
        return rng.choice(["error", "W", "info", "fatal", re.compile("^e")])
    if kind == "flag":
        return rng.random() < 0.5
    if kind in ("number", "status"):
        number = rng.choice(NUMBERS)
        words = ["ok", "error", "failed"] if kind == "status" else []
        return rng.choice([number, rng.choice([gt, ge, lt, le])(number), re.compile("0"), *words])
    if kind == "headers":
        return {rng.choice(["k", "K", "token", "K"]): expectation(rng, "text", "", calls)}
    if kind == "object" or (kind == "value" and roll < 0.45):
        keys = rng.sample([*KEYS, "properties"], rng.choice([1, 1, 1, 2]))
        return {key: expectation(rng, "value", "", calls) for key in keys}
    if roll > 0.75:
        return re.compile(rng.choice(PATTERNS))
    if kind == "value":
        return rng.choice([json_value(rng, 2), json_value(rng, 2), [json_value(rng, 2)], ge(rng.choice(NUMBERS))])
    fragments = ['"properties":{"k', '":{', "}}", '"K":1', "nodeid"] if kind == "json" else []
    return rng.choice(rng.choice([WORDS, WORDS[:4], KNOWN.get(name) or fragments or WORDS]))


def random_queries(rng, count, calls):
    queries = []
    for _ in range(count):
        collection = rng.choice([*FIELDS, "analytics", "events", "network"])
        names = rng.sample(list(FIELDS[collection]), min(len(FIELDS[collection]), rng.choice([1, 1, 2, 3])))
        queries.append((collection, {name: expectation(rng, FIELDS[collection][name], name, calls) for name in names}))
    return queries


def outcome(records, calls):
    """The matches up to any refusal, the refusal, and what the query's functions were shown."""
    calls.clear()
    found, refusal = [], None
    try:
        for record in records:
            found.append(record)
    except DroppedDataError as error:
        refusal = str(error)
    return found, refusal, list(calls)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("pushdown"), random.Random(0)
    directories = [build_session(rng, number).write(root / "directories") for number in range(12)]
    pack(root / "directories", root / "store", jobs=1)
    for start in range(0, 12, 3):
        pack(directories[start : start + 3], root / "mixed", keep="all" if start % 2 else (), jobs=1)
    return root


@pytest.mark.parametrize(("seed", "name"), [*enumerate(["directories", "store", "mixed", "store", "mixed"])])
def test_narrowed_queries_equal_the_plain_matcher(inputs, seed, name, monkeypatch):
    if seed > 2:
        # Small sessions then take the paths of huge ones.
        monkeypatch.setattr(source, "_WINDOW_ROWS", 7)
        monkeypatch.setattr(pieces, "PIECE_BYTES", 1)
    rng, calls, seen, differences = random.Random(seed), [], Counter(), []
    same_in_every_session = random_queries(rng, 250 if seed <= 2 else 80, calls)

    @survey
    def compare(session):
        for collection, fields in same_in_every_session + random_queries(rng, 100 if seed <= 2 else 15, calls):
            query, records = Query(collection, fields), getattr(session, collection).all()
            backwards = rng.random() < 0.2
            plain = outcome(query.keep(iter(records[:: -1 if backwards else 1])), calls)
            if outcome(reader_of(session).matches(query, backwards), calls) != plain:
                differences.append((session.id, str(query)))
            seen.update(matched=bool(plain[0]), refused=bool(plain[1]), records=len(records))
            seen["candidates"] += sum(1 for _ in query.candidates(reader_of(session).source))

    report = run_surveys(compare, inputs / name, jobs=1)

    assert [error.message for result in report.sessions for error in result.errors] == []
    assert differences == []
    assert seen["matched"] > 100
    assert seen["candidates"] < seen["records"] * 0.7
    assert bool(seen["refused"]) == (name != "directories")


def test_only_the_known_letters_pass_for_ascii_ones():
    beyond_ascii = "".join(map(chr, range(128, sys.maxunicode + 1)))
    by_regex = set(re.findall(r"[\x00-\x7f]", beyond_ascii, re.IGNORECASE))
    by_lowering = {letter for letter in beyond_ascii if letter.lower()[0] < "\x80"}
    assert by_regex | by_lowering == set(pieces._LOOK_ALIKES)


def test_a_join_on_an_id_costs_no_pass_over_the_table_per_session(tmp_path, monkeypatch):
    from trailsift.engine.scan.narrowing import Narrower

    for number in range(40):
        SessionBuilder(f"s{number}").analytics("Paid", {"id": f"order-{number}"}).analytics("Paid").write(tmp_path)
    passes, passing = [], Narrower.passing_rows
    monkeypatch.setattr(Narrower, "passing_rows", lambda *given: passes.append(given) or passing(*given))
    counts = []

    @survey
    def joined(session):
        counts.append(session.analytics.count(name="Paid", properties={"id": f"order-{session.id[1:]}"}))

    assert run_surveys(joined, tmp_path, jobs=1).ok
    assert counts == [1] * 40
    assert 0 < len(passes) <= 3


def test_selections_that_overflow_the_cache_are_not_converted_again_for_every_session(tmp_path, monkeypatch):
    sessions, names = 100, ["Paid", "Opened", *["Other"] * 6] * 5
    for number in range(sessions):
        builder = SessionBuilder(f"s{number}")
        for name in names:
            builder.analytics(name, {"run": f"s{number}"})
        builder.write(tmp_path / "sessions")
    pack(tmp_path / "sessions", tmp_path / "store", jobs=1)
    monkeypatch.setattr(source, "_PYTHON_VALUES", 600)
    converted, values = [], pieces.Piece.values

    def counted(piece, name, pick):
        converted.extend(found := values(piece, name, pick))
        return found

    monkeypatch.setattr(pieces.Piece, "values", counted)
    answers = []

    @survey
    def both(session):
        for name in ("Paid", "Opened"):
            runs = [event.properties["run"] for event in session.analytics.filter(name=name)]
            answers.append(runs == [session.id] * 5)

    assert run_surveys(both, tmp_path / "store", jobs=1).ok
    assert answers == [True] * 2 * sessions
    assert len(converted) < 8 * sessions * len(names)


def test_very_long_queries_are_answered_too(tmp_path):
    for number in range(6):
        SessionBuilder(f"s{number}").analytics("n7", {f"k{key}": key for key in range(1500)}).write(tmp_path)
    names = [f"n{number}" for number in range(5000)]
    surveys = [
        rule(analytics={"name": one_of(*names)}),
        rule(analytics={"name": re.compile("|".join(f"{name}$" for name in reversed(names)).replace("n", "[n]"))}),
        rule(analytics={"contains": one_of(*names)}),
        rule(analytics={"properties": {f"k{key}": key for key in range(1500)}}),
    ]
    report = run_surveys(surveys, tmp_path, jobs=1)
    assert report.ok and len(report.findings) == 6 * len(surveys)

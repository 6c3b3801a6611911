"""A secret is hidden wherever else it appears in its session, in every format and in all that is made from it."""

import base64
import gzip
import json
import random
import re
import shutil
import string
from pathlib import Path
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape, quoteattr

import pyarrow.parquet as pq
import pytest
import zstandard

from support import cli
from support.reading import columns, lines, log, seen_in, status, tool, write_session
from support.stores import contents
from trailsift.engine.testing import SessionBuilder, try_survey
from trailsift.snapshot import compact, pack
from trailsift.surveys import rule

# The first release packed the session of `leaky`, with `--keep files`, and stored a survey's findings.
OLDER = Path(__file__).with_name("older_rules")
TYPED, ISSUED = "Vq7typed!word", "Xk29issued7Lm4Pz"
LEAKS = ("Vq7typed", ISSUED, "Zr8cookie", "Wn3private")
# The first rules hid the others where they had a name, so nothing tells any more that they are secret.
NAMED = LEAKS[2:]


def everything_in(folder):
    """Every file's content, decompressed, with the unused values of dictionaries too."""
    texts = []
    for path in (path for path in Path(folder).rglob("*") if path.is_file()):
        data = path.read_bytes()
        if path.suffix == ".parquet":
            group = pq.read_metadata(path).row_group(0).to_dict()["columns"]
            encoded = [column["path_in_schema"] for column in group if column["has_dictionary_page"]]
            table = pq.read_table(path, read_dictionary=encoded)
            chunks = [chunk for column in table.columns for chunk in column.chunks]
            texts += [str(getattr(chunk, "dictionary", chunk).to_pylist()) for chunk in chunks]
        else:
            is_zstd = data.startswith(b"\x28\xb5\x2f\xfd")
            texts.append(str(zstandard.decompress(data) if is_zstd else data))
            texts += [str(gzip.decompress(base64.b64decode(each))) for each in re.findall(rb"H4sI[\w+/=]{20,}", data)]
    return "\n".join(texts)


def leaks_in(text, among=LEAKS):
    return [each for each in among if each in text]


def exchange(url, body=None, response=None, id="a"):
    sent = {"id": id, "url": url, "phase": "REQUEST_START", "requestBodyRef": {"inlineText": body}}
    return [sent, {"id": id, "phase": "RESPONSE_END", "statusCode": 200, "responseBodyRef": {"inlineText": response}}]


def leaky(folder):
    tree = {"children": [{"text": TYPED, "password": True}]}
    logs = [
        status("Started"),
        log("ObjectiveStartLog", promptStep={"step": f"Sign in with {TYPED}"}),
        tool("inputText", args={"text": TYPED}),
        tool("inputText", args={"text": "Wn3private"}),
        log("MaestroDriverLog", viewHierarchy=tree, padding="x" * 3000),
        status("Ended.Failed", exceptionMessage=f"{ISSUED} was refused"),
    ]
    requests = exchange(f"https://a.test/in/{quote(TYPED)}", '{"private_key":"Wn3private"}', f'{{"jwt":"{ISSUED}"}}')
    device_log = f"I App: saved {ISSUED} for ann\nI Http: Cookie: prefs=a,b; sid=Zr8cookie\nI App: ready"
    return write_session(folder, {"network.ndjson": lines(*requests), "device.log": device_log}, logs)


@pytest.mark.parametrize("keep", [(), "all"])
def test_what_was_typed_or_issued_is_hidden_though_its_source_is_dropped(tmp_path, keep):
    pack(leaky(tmp_path / "run"), tmp_path / "store", keep=keep)
    assert not leaks_in(everything_in(tmp_path / "store"))
    seen = seen_in(tmp_path / "store")
    assert seen.device_log[0].text == "I App: saved [redacted] for ann"
    assert (seen.tools[0].args, seen.network[0].path) == ({"text": "[redacted]"}, "/in/[redacted]")


def test_short_and_common_values_and_other_sessions_are_spared(tmp_path):
    said = "password test on port 4821 as swordfish"
    args = {"password": "test", "pin": "4821", "passphrase": "swordfish"}
    SessionBuilder().tool("in", args).tool("type", {"text": "4821"}).device_log(said).write(tmp_path / "runs", "a")
    SessionBuilder().tool("type", {"text": "4821"}).device_log(said).write(tmp_path / "runs", "b")
    pack(tmp_path / "runs", tmp_path / "store", jobs=1)
    stored = contents(tmp_path / "store")
    assert [stored[id]["device_log"][0]["rest"] for id in "ab"] == [said.replace("swordfish", "[redacted]"), said]
    assert [stored[id]["tools"][-1]["args"] for id in "ab"] == ['{"text":"[redacted]"}', '{"text":"4821"}']


def test_a_private_key_is_followed_over_the_lines_of_a_log(tmp_path):
    key = ["-----BEGIN PRIVATE" + " KEY-----", "MIIq7Zr2LmX9vKd4" * 4, "TbW8nHc3==", "-----END PRIVATE" + " KEY-----"]
    pack(write_session(tmp_path / "run", {"device.log": "\n".join(f"D Tls: {each}" for each in key)}), tmp_path / "s")
    assert columns(seen_in(tmp_path / "s").device_log, "text")[1:3] == ["D Tls: [redacted]"] * 2


def test_a_variable_is_hidden_everywhere_and_never_stored(tmp_path):
    value, store = "plain words only", tmp_path / "store"
    case = f'<testcase classname="a" name="b[{value}]"><failure message="got {value}"/>'
    output = f"<system-out>{quote_plus(value)} {base64.b64encode(f'ann:{value}'.encode()).decode()}</system-out>"
    skip = f'<testcase name="c"><skipped message="no {value}"/></testcase>'
    (tmp_path / "junit.xml").write_text(f"<testsuite>{case}{output}</testcase>{skip}</testsuite>")
    command = ["pack", tmp_path / "junit.xml", "--out", store, "--redact-env", "DEPLOY", "--tag", f"note={value}"]
    assert "DEPLOY, which is not set" in cli(*command, code=3).stderr
    cli(*command, env={"DEPLOY": value})
    stored = everything_in(store)
    assert "got [redacted]" in stored
    assert not re.search("plain.words|d29yZH|IHdvcm|B3b3Jk", stored)
    assert json.loads(cli(*command, "--format", "json", env={"DEPLOY": value}).stdout)["packed"] == 0


CONTAINERS = [
    lambda key, secret, other: json.dumps({"n": other, key: secret}),
    lambda key, secret, other: json.dumps([{"name": key, "value": secret}, {"name": "n", "value": other}]),
    lambda key, secret, other: f"user%5B{key}%5D={quote_plus(secret)}&n={other}",
    lambda key, secret, other: f"https://a.test/b?{key}={quote(secret, safe='')}&n={other}",
    lambda key, secret, other: f"<a><{key}>{escape(secret)}</{key}><n>{other}</n></a>",
    lambda key, secret, other: f'<a><b name="{key}" value={quoteattr(secret)}/><n>{other}</n></a>',
    lambda key, secret, other: (
        "".join(
            f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
            for name, value in ((key, secret), ("n", other))
        )
        + "--b--"
    ),
]
ENCODINGS = [
    lambda text: json.dumps({"wrapped": text}),
    lambda text: f"next={quote(text, safe='')}&page=2",
    lambda text: f"sent {json.dumps({'body': text}, ensure_ascii=False)} once",
]


@pytest.mark.parametrize("seed", range(2))
def test_planted_secrets_are_in_no_byte_of_a_store_and_all_else_is_intact(tmp_path, seed):
    pick, cores, expected, rows, echoes = random.Random(seed), [], [], [], []
    for number in range(150):
        cores.append("Q" + "".join(pick.choices(string.ascii_letters + string.digits, k=10)) + "7")
        secret = "".join(pick.choices("a1 &=/+%\"'<\\é", k=pick.randint(0, 3))).lstrip() + cores[-1]
        key = pick.choice(["password", "password_confirmation", "SecretAccessKey", "private_key", "authToken", "pin"])
        container, encodings = pick.choice(CONTAINERS), pick.choices(ENCODINGS, k=pick.randint(0, 2))
        # A quote in the value changes how XML quotes it.
        secret = secret.replace('"', "") if container is CONTAINERS[5] else secret
        body, clean = (container(key, each, f"field{number}") for each in (secret, "HOLE"))
        for encode in encodings:
            body, clean = encode(body), encode(clean)
        expected.append(clean.replace("HOLE", "[redacted]"))
        rows += exchange("https://a.test/", body, body, id=str(number))
        echoes.append(f"saw {pick.choice([str, quote, quote_plus, json.dumps, escape])(secret)} there")
    files = {"network.ndjson": lines(*rows), "device.log": "\n".join(echoes)}
    pack(write_session(tmp_path / "run", files), tmp_path / "store", keep="all")
    stored, seen = everything_in(tmp_path / "store"), seen_in(tmp_path / "store")
    assert not [core for core in cores if core in stored]
    assert columns(seen.network, "request_body") == columns(seen.network, "response_body") == expected
    assert {line.text.replace('"', "") for line in seen.device_log} == {"saw [redacted] there"}


def older_rules(store):
    return json.loads(cli("info", store, "--format", "json").stdout)["redactedByOlderRules"]


def test_compact_applies_todays_rules_and_the_old_bytes_go_after_the_grace(tmp_path):
    store = shutil.copytree(OLDER, tmp_path / "store")
    assert (older_rules(store), leaks_in(everything_in(store))) == (1, list(LEAKS))
    assert compact(store).redacted == 0
    assert "1 session, by today's rules" in cli("compact", store, "--redact").stdout
    assert older_rules(store) == 0
    assert not leaks_in(str(contents(store)), NAMED)
    assert compact(store, redact=True, grace="0").redacted == 0
    assert not leaks_in(everything_in(store), NAMED)
    assert seen_in(store).device_log[-1].text == "I App: ready"
    cli("verify", store)


def test_the_redacted_copy_beats_one_that_a_plain_compaction_made_meanwhile(tmp_path):
    one, other = (shutil.copytree(OLDER, tmp_path / name) for name in "ab")
    compact(one, redact=True)
    compact(other)
    shutil.copytree(other, one, dirs_exist_ok=True)
    assert not leaks_in(str({id: {**rows, "results": None} for id, rows in contents(one).items()}), NAMED)
    compact(one, redact=True, grace="0")
    assert not leaks_in(everything_in(one), NAMED)


def test_pack_does_again_what_older_rules_redacted(tmp_path):
    store, run = shutil.copytree(OLDER, tmp_path / "store"), leaky(tmp_path / "run")
    assert [pack(run, store).packed for _ in range(2)] == [1, 0]
    assert older_rules(store) == 0


@pytest.mark.parametrize("kind", ["directory", "older", "unredacted"])
def test_a_report_and_show_use_todays_rules(tmp_path, kind):
    source = OLDER if kind == "older" else leaky(tmp_path / "run")
    if kind == "unredacted":
        pack(source, source := tmp_path / "store", keep="all", redact=False)
    cli("report", source, "--out", tmp_path / "report", "--all-surveys")
    written, shown = everything_in(tmp_path / "report"), cli("show", source, "run").stdout
    assert "I App: ready" in written
    assert "was refused" in shown
    assert not leaks_in(written + shown, NAMED if kind == "older" else LEAKS)


@pytest.mark.parametrize(
    ("absent", "is_sure"),
    [
        ({"device_log": {"text": "hunter22"}}, False),
        ({"device_log": {"text": "password=hun"}}, False),
        ({"device_log": {"text": re.compile(r"password=\w+")}}, False),
        ({"tools": {"args": {"token": re.compile("^a")}}}, False),
        ({"device_log": {"text": "FATAL EXCEPTION"}}, True),
        ({"device_log": {"text": re.compile("ANR in .*")}}, True),
        ({"tools": {"name": "other", "args": {"token": re.compile("^a")}}}, True),
    ],
)
def test_a_search_that_redaction_may_have_foiled_is_inconclusive(absent, is_sure):
    session = SessionBuilder().tool("in", {"token": "abc"}).device_log("I App: password=hunter22")
    trial = try_survey(rule(tools={}, absent=absent), session, packed=True)
    assert (bool(trial.findings), bool(trial.inconclusive)) == (is_sure, not is_sure)


def test_a_gate_does_not_pass_on_a_search_that_redaction_may_have_foiled(tmp_path):
    pack(SessionBuilder().device_log("I App: password=hunter22").write(tmp_path / "runs"), tmp_path / "store")
    rules = 'logged = rule(device_log={"text": "password=h"})\ncrashed = rule(device_log={"text": "FATAL"})'
    (tmp_path / "gates.py").write_text(f"from trailsift.surveys import rule\n{rules}\n")
    command = ["survey", tmp_path / "store", "--surveys", tmp_path / "gates.py", "--fail-on"]
    assert "may match what was redacted in device.log:1" in cli(*command, "logged", code=2).stderr
    cli(*command, "crashed")

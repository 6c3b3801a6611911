import json
import random
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from support import REFERENCE_DATA, cli, needs_reference_data
from support.reading import columns, lines, log, seen_in, status, tool, write_session
from trailsift.snapshot import pack
from trailsift.snapshot.privacy.redaction import STANDARD

SECRET_KEYS = ["refreshToken", "X-Api-Key", "Set-Cookie", "password2", "user.PIN", "pass\u2011word"]
OTHER_KEYS = ["outputTokens", "className", "pinned", "passenger"]


def packed(tmp_path, files, logs=None, **options):
    pack(write_session(tmp_path / "run", files, logs), tmp_path / "store", **options)
    return seen_in(tmp_path / "store")


def test_the_rules_for_json(tmp_path):
    unchanged = {
        **dict.fromkeys(OTHER_KEYS, "a"),
        "isPassword": True,
        "token": None,
        "pair": {"key": "name", "value": "a"},
    }
    args = {
        **dict.fromkeys(SECRET_KEYS, "a"),
        "secret": {"a": [1]},
        "rows": [[{"value": 5, "key": "cvv"}]],
        **unchanged,
    }
    (call,) = packed(tmp_path, {}, [tool("signIn", args=args)]).tools
    hidden = dict.fromkeys([*SECRET_KEYS, "secret"], "[redacted]")
    assert call.args == {**hidden, "rows": [[{"value": "[redacted]", "key": "cvv"}]], **unchanged}


def test_the_rule_for_urls(tmp_path):
    url = "https://me:pw@api.test/a?%74oken=b&next=/c?otp=1&page=2#id_token=d"
    (request,) = packed(tmp_path, {"network.ndjson": lines({"id": "a", "phase": "REQUEST_START", "url": url})}).network
    assert request.query == "%74oken=[redacted]&next=/c?otp=[redacted]&page=2"
    assert request.url == f"https://[redacted]@api.test/a?{request.query}#id_token=[redacted]"


def test_keys_can_be_added_and_allowed(tmp_path):
    args = {
        "page_token": "a",
        "token": "b",
        "userEmail": "c",
        "note": "page_token=a email=c",
        "url": "https://a/?pageToken=a",
    }
    (call,) = packed(tmp_path, {}, [tool("list", args=args)], redact_keys=["e-mail"], allow_keys=["page_token"]).tools
    assert call.args == {
        **args,
        "token": "[redacted]",
        "userEmail": "[redacted]",
        "note": "page_token=a email=[redacted]",
    }


def test_a_key_without_letters_is_refused_because_it_would_match_every_key(tmp_path):
    done = cli("pack", write_session(tmp_path / "run"), "--out", tmp_path / "store", "--redact-key", "123", code=3)
    assert "'123' has none" in done.stderr


def all_text_in(store):
    return "".join(str(pq.read_table(path).to_pydict()) for path in store.rglob("*.parquet")) + "".join(
        path.read_text("utf-8") for path in store.rglob("*.json")
    )


@pytest.mark.parametrize("keep", [(), "all"])
def test_a_secret_is_in_no_file_of_a_store_wherever_it_was(tmp_path, keep):
    said, held, url = (
        "password=hunter2",
        {"password": "hunter2"},
        "https://me:hunter2@api.test/pin=hunter2/?token=hunter2",
    )
    step = {"promptStep": {"step": said}, "objectiveResult": {"class": "a.Failure.B", "llmExplanation": said}}
    logs = [
        status(
            "Started", trailConfig={"title": said, "metadata": {"nested": held}}, rawYaml="memory:\n  token: hunter2"
        ),
        tool("signIn", args=held, exceptionMessage=said, llmMessages=[{"message": json.dumps(held)}]),
        log("ObjectiveStartLog", **step),
        log("ObjectiveCompleteLog", **step),
        log("MaestroDriverLog", screenshotFile=url, visibleStrings=[{"text": said}], viewHierarchy={"text": said}),
        status("Ended.Failed", exceptionMessage=said),
    ]
    body = {"inlineText": json.dumps({"wrapped": json.dumps(held)})}
    exchange = {"id": "a", "url": url, "urlPath": f"/a;{said}", "requestBodyRef": body, "responseBodyRef": body}
    exchange |= {"requestHeaders": {"Cookie": "hunter2"}, "responseHeaders": {"Location": url}}
    events = [{"name": said, "source": said, "properties": held}, {"name": "A", "props": json.dumps(held)}, said]
    files = {
        "network.ndjson": lines(*({**exchange, "phase": phase} for phase in ("REQUEST_START", "RESPONSE_END"))),
        "events/analytics.ndjson": lines(*({"data": each} for each in events), f"junk {said}"),
        "events/network.ndjson": lines({"request": {"id": "b", "url": url, "body": said}}),
        "device.log": f"1790000003.250 I App: {said}\nAuthorization: Basic hunter2",
        "trace.json": [{"name": said, "cat": said, "args": held}],
        "capture-incomplete.txt": said,
        "session_result.json": {"failure_stack": said},
        "host_ci_context.json": {"logs_zip_url": url},
    }
    folder = write_session(tmp_path / "run", files, logs)
    pack(folder, tmp_path / "plain", keep=keep, redact=False)
    pack(folder, tmp_path / "store", keep=keep)
    assert "hunter2" in all_text_in(tmp_path / "plain")
    assert "hunter2" not in all_text_in(tmp_path / "store")


@needs_reference_data
def test_the_reference_workloads_secrets_are_in_no_file_of_its_store(tmp_path):
    maker = REFERENCE_DATA / "workload" / "make_sessions.py"
    subprocess.run([sys.executable, "-B", maker, tmp_path / "sessions", "2", "--light"], check=True)
    assert pack(tmp_path / "sessions", tmp_path / "store", keep="all").redacted_values
    assert "hunter2" not in all_text_in(tmp_path / "store")


def test_json_stays_valid_and_packing_finds_all_that_the_rules_would(tmp_path):
    pick = random.Random(1)
    pieces = [
        "token",
        "PIN",
        "key",
        "value",
        "cookie",
        " is ",
        "=",
        ":",
        " ",
        '"',
        "'",
        "\\",
        "\n",
        "{",
        "}",
        ",",
        "a1b2",
        "é",
        "://",
        "@",
    ]

    def text():
        return "".join(pick.choices(pieces, k=pick.randint(1, 7)))

    def value(depth):
        if not depth:
            return pick.choice([text(), text(), 12, True, None])
        members = {text(): value(pick.randrange(depth)) for _ in range(pick.randint(0, 3))}
        return pick.choice([members, json.dumps(members), list(members.values())])

    payloads = [value(3) for _ in range(600)]
    seen = packed(tmp_path, {"events/a.ndjson": lines(*({"data": payload} for payload in payloads))})
    stored = columns(seen.events, "data")
    changed = [STANDARD.data(payload) != payload for payload in payloads]
    assert any(changed)
    assert all(after != before for before, after, must in zip(payloads, stored, changed, strict=True) if must)

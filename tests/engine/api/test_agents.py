"""Bounded JSON, and the MCP server as a real client sees it."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters

from support import COMMAND, cli
from trailsift.engine import open_store
from trailsift.engine.insights.failures import FailureGroups
from trailsift.snapshot.errors import UsageError


@pytest.fixture
def store(history):
    history.marks("flaky", "p Fp p")
    history.run("pay", 0)
    history.run("pay", 1)
    history.run("pay", 2, fails=1, during={1: [("request", "POST /lock", 409), *[("request", "GET /menu")] * 30]})
    return history.pack()


def test_bounded_json_fits_and_accounts_for_all_that_it_cut(store):
    answer = open_store(store).failures()
    group = answer.groups[0]
    group.sessions, group.cause = [f"run_{n}" for n in range(5000)], "é" * 9000
    vast = FailureGroups(runs=1, failed=1, groups=[group] * 40)
    assert "leftOut" not in vast.to_json() and answer.to_json(10**7) == answer.to_json()
    for most in (2000, 9000, 100_000):
        text = vast.to_json(most)
        assert len(text.encode()) <= most
        document = json.loads(text)
        groups, left = document["groups"], {each["path"]: each["count"] for each in document["leftOut"]}
        assert groups and len(groups) + left.get("groups", 0) == 40
        assert sum(len(each["sessions"]) for each in groups) + left["groups[].sessions"] == 5000 * len(groups)
        assert sum(len(each["cause"]) - 1 for each in groups) + left["groups[].cause"] == 9000 * len(groups)
        assert groups[0]["sessions"][-1] == "run_4999"
    with pytest.raises(UsageError, match="at least 2,000 bytes"):
        vast.to_json(10)


def test_commands_bound_their_json_and_the_store_gives_the_same_answers(store):
    text = cli("show", store, "0006", "--all", "--format", "json", "--max-bytes", 2000).stdout
    assert len(text.encode()) <= 2001 and json.loads(text)["leftOut"][0]["path"] == "entries"
    assert "--format json" in cli("failures", store, "--max-bytes", 3000, code=3).stderr
    opened = open_store(store)
    for command in ("flaky", "diff"):
        printed = json.loads(cli(command, store, "--format", "json").stdout)
        assert json.loads(getattr(opened, command)().to_json()) == printed


def test_a_client_lists_and_calls_every_tool(store, tmp_path):
    (secret := tmp_path / "secret.csv").write_text("word\nhidden\n")
    calls = [
        ("info", {}, '"sessions":7'),
        ("schema", {}, "verdicts: "),
        ("schema", {"table": "failures"}, "masked_cause"),
        ("gate", {}, '"verdict":"block"'),
        ("explain", {"session": "0006"}, "POST /lock → 409"),
        ("show", {"session": "0006"}, '"failingStep":2'),
        ("show", {"session": "0006", "place": "network.ndjson:1"}, '"status":409'),
        ("failures", {"filter": {"test": ["pay"]}}, '"failed":1,'),
        ("flaky", {}, '"trail":"flaky"'),
        ("why", {"test": "pay"}, "tooFewRuns"),
        ("diff", {}, '"newlyFailing":[{"trail":"pay"'),
        ("grep", {"text": "LOCK", "ignore_case": True, "kinds": ["network"]}, "run_0006"),
        ("trend", {"metric": "pass-rate"}, '"name":"b2"'),
        ("sql", {"query": "SELECT count(*) AS n FROM failures"}, '"rows":[["2"]]'),
        ("sql", {"query": "SELECT repeat('x', 5000) FROM range(1000)"}, '"leftOut"'),
    ]
    refused = [
        ("explain", {"session": "nothing"}, "No session's id"),
        ("sql", {"query": f"FROM read_csv('{secret}')"}, "only table functions"),
        ("sql", {"query": "CREATE TABLE t (a INT)"}, "single SELECT"),
        ("failures", {"filter": {"where": "true"}}, "where"),
    ]

    async def talk():
        server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp", str(store)], cwd=tmp_path)
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(name, arguments) for name, arguments, _ in calls + refused]

    tools, replies = asyncio.run(talk())
    assert {tool.name for tool in tools} == {name for name, _, _ in calls}
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    for call, reply in zip(calls + refused, replies, strict=True):
        [content] = reply.content
        assert (reply.is_error, call[2] in content.text) == (call in refused, True), content.text
        assert len(content.text.encode()) <= 20_000

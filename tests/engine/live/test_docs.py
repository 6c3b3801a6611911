"""The examples of docs/live.md that need a running session."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT, cli, program
from support.live import ANALYTICS, NETWORK, Run, exchange, lines, tracked

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs/live.md").read_text(), re.MULTILINE | re.DOTALL)
CHECKOUT = exchange("a", path="/v2/checkout")
PLACED = lines(tracked("Order Placed", order_id="o1", drink="Latte", total_cents=450))
SDK = "export const trailblaze = { tool: (spec, handler) => handler };"
# Stands in for Trailblaze, and for the app, whose traffic follows the tap.
HOST = """
import { appendFileSync } from "node:fs";
import { coffee_placeOrder } from "./tool.ts";
const tap = async () => JSON.parse(process.argv[2]).forEach(([file, text]) => appendFileSync(file, text));
const ctx = { tools: { tapOnElementWithText: tap } };
console.log(await coffee_placeOrder({}, ctx).catch((error) => `threw ${error.message}`));
"""


def block(language, containing):
    return next(text for kind, text in BLOCKS if kind == language and containing in text)


@pytest.fixture
def project(tmp_path):
    surveys = tmp_path / "trailblaze-config" / "surveys"
    surveys.mkdir(parents=True)
    (surveys.parent / "trailblaze.yaml").touch()
    (surveys / "checkout_survey.py").write_text(block("python", "checkout_done = "))
    (surveys / "coffee_survey.py").write_text((ROOT / "engine/demo/assets/coffee_survey.py").read_text())
    return tmp_path


def test_commands(run, project):
    for line in (block("text", "trailsift mark") + block("text", "--expected")).splitlines():
        if line.startswith("#"):
            run.soon(NETWORK, CHECKOUT)
            run.soon(ANALYTICS, PLACED)
        else:
            cli(*shlex.split(line.replace("$SESSION", str(run.dir)))[1:], cwd=project)


def test_pytest(run, project, monkeypatch):
    monkeypatch.syspath_prepend(project / "trailblaze-config/surveys")
    monkeypatch.delitem(sys.modules, "checkout_survey", raising=False)
    example = {}
    exec(block("python", "def test_checkout").replace("5000", "wait_ms"), example)
    del sys.modules["checkout_survey"]
    example["wait_ms"] = 20_000
    example["test_checkout"](
        run.dir, SimpleNamespace(tap=lambda _: (run.soon(NETWORK, CHECKOUT), run.soon(ANALYTICS, PLACED)))
    )
    example["wait_ms"] = 0
    with pytest.raises(AssertionError) as failure:
        example["test_checkout"](
            run.dir, SimpleNamespace(tap=lambda _: run.add(NETWORK, exchange("b", path="/v2/checkout")))
        )
    assert re.sub(r"\d+ ms", "5001 ms", str(failure.value)) == block("text", "checkout_done failed").strip()


def test_typescript_tool(project, writer):
    run = Run(project / ".trailblaze/logs/order_1", writer)
    sdk = project / "node_modules/@trailblaze/scripting"
    sdk.mkdir(parents=True)
    (sdk / "index.js").write_text(SDK)
    (project / "tool.ts").write_text(block("ts", "trailblaze.tool"))
    (project / "host.js").write_text(HOST)
    run.add(ANALYTICS)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "HOME": str(project), "PATH": path, "TRAILBLAZE_SESSION_ID": "order_1", "DO_NOT_TRACK": "1"}

    def tap_writes(*files):
        command = [
            program("bun"),
            "--no-install",
            "host.js",
            lines([[str(run.dir / name), text] for name, text in files]),
        ]
        return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, check=True).stdout

    assert tap_writes((NETWORK, CHECKOUT), (ANALYTICS, PLACED)).startswith("checkout_done passed")
    assert tap_writes(("capture-incomplete.txt", "")).startswith("threw checkout_done failed: nothing found")

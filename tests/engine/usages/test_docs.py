"""The examples in docs/usages.md are true."""

import json
import re
from importlib.metadata import version

import pytest

from support import ROOT, cli
from trailsift.engine.usages.document import json_schema

PAGE = (ROOT / "docs/usages.md").read_text(encoding="utf-8")


@pytest.fixture
def examples(workspace, monkeypatch):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.replace("/app/", f"{workspace.path}/"), re.DOTALL))
    workspace.write("trails/loans/renew.trail.yaml", blocks["yaml"])
    monkeypatch.chdir(workspace.path)
    return blocks


def test_the_text_report(examples):
    assert cli("usages", "library_renew").stdout == examples["text"]


def test_the_document_and_the_order_of_its_keys(examples):
    expected = json.loads(examples["json"]) | {"generatedBy": version("trailsift")}
    assert cli("usages", "library_renew", "--json").stdout == json.dumps(expected, indent=2) + "\n"


def test_the_python_example(examples):
    names = {}
    exec(examples["python"], names)
    assert names["report"].tools[0].usages[0].trail == "loans/renew"


def test_every_field_is_described():
    schema = json_schema()
    fields = {name for part in (schema, *schema["$defs"].values()) for name in part["properties"]}
    assert {name for name in fields if f"`{name}`" not in PAGE} == set()

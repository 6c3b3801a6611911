"""A declared type for `data`: at run time, when results are reused, and under mypy."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest

from support import ROOT
from support.authoring import error_of, one_request
from trailsift.engine import run_surveys
from trailsift.engine.testing import try_survey
from trailsift.surveys import Finding, Label, rule, survey

DECLARATIONS = {
    "dataclass": "@dataclass\nclass Order:",
    "pydantic": "class Order(BaseModel):",
    "TypedDict": "class Order(TypedDict):",
}
SURVEYS = """
from __future__ import annotations
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import TypedDict
from pydantic import BaseModel
from trailsift.surveys import Finding, label_survey, survey

{declaration}
    cents: int
    day: date

@survey
def orders(session, ctx) -> Iterator[Finding[Order]]:
    ctx.log("ran")
    yield Finding("Ordered", session.network.all(), {data})

@orders.label
def own(batch):
    batch.log(repr(batch.findings[0].data))

@label_survey(depends_on=[orders])
def reader(batch):
    batch.log(repr(batch.of(orders).findings[0].data))
"""


def survey_file(folder, kind, data="Order(cents=450, day=date(2026, 1, 2))"):
    path = folder / "orders_survey.py"
    path.write_text(SURVEYS.format(declaration=DECLARATIONS[kind], data=data))
    return path


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_label_phases_get_the_declared_type_from_fresh_and_reused_results(tmp_path, kind):
    path, session = survey_file(tmp_path, kind), one_request().write(tmp_path)
    fresh, reused = [], []
    report = run_surveys(path, session, write=True, jobs=1, log=fresh.append)
    run_surveys(path, session, reuse=True, jobs=1, log=reused.append)
    day = "datetime.date(2026, 1, 2)"
    shown = f"{{'cents': 450, 'day': {day}}}" if kind == "TypedDict" else f"Order(cents=450, day={day})"
    assert report.findings[0].data == {"cents": 450, "day": "2026-01-02"}
    assert fresh == ["[orders] ran", f"[orders] {shown}", f"[reader] {shown}"]
    assert reused == [*fresh[1:], "Reused 1 stored result."]


@pytest.mark.parametrize("data", ["{'cents': 'many', 'day': '2026-01-02'}", "{'day': '2026-01-02'}"])
@pytest.mark.parametrize("kind", DECLARATIONS)
def test_data_is_checked_against_the_type(tmp_path, kind, data):
    trial = try_survey(survey_file(tmp_path, kind, data), one_request(), allow_errors=True)
    assert not trial.findings
    assert re.match(r"(?s)data is not a valid Order: .*cents", trial.errors[0])


@dataclass
class Visit:
    page: str


def test_the_type_can_be_an_option_or_come_from_a_rules_data():
    wrong = survey(lambda session: Finding("x", session.network.all(), {"page": 1}), data_type=Visit)
    assert "not a valid Visit" in error_of(wrong)
    visited = rule(network={}, data=Visit("menu"))
    visited.label(lambda batch: Label(batch.findings[0].data.page, batch.findings))
    assert try_survey(visited, one_request()).labels[0].name == "menu"


SAMPLE = """
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict, assert_type

from pydantic import BaseModel

from trailsift.surveys import Batch, Context, Finding, Label, Request, Session, ge, label_survey, rule, survey

@dataclass
class Order:
    cents: int

class Visit(BaseModel):
    page: str

class Tap(TypedDict):
    text: str

@survey
def orders(session: Session) -> Iterator[Finding[Order]]:
    assert_type(session.network.find(path=re.compile("x"), status=ge(500)), Request | None)
    session.network.find(pth="/pay")  # error
    session.network.find(status="fine")  # error
    session.tools.filter(successful="no")  # error
    session.analytics.has(where=lambda event: event.path)  # error
    session.trailblaze_logs.of_type("TrailblazeToolLog").all()[0].log["toolname"]  # error
    session.network.all()[0]["path"]  # error
    yield Finding("x", session.network.all(), Order(1))
    yield Finding("x", session.network.all(), Visit(page="x"))  # error

@survey(platforms=["ios"])
async def visits(session: Session, ctx: Context) -> Finding[Visit] | None:
    return None

@survey(warning=True)
def taps(session: Session) -> list[Finding[Tap]]:
    return [Finding("x", [call], {"text": call.name}) for call in session.tools]

@survey
def quiet(session: Session, ctx: Context) -> None:
    ctx.found("x", session.tools.all())

paid = rule("Paid", network={"path": "/pay"}, absent={"tools": [{"name": "x"}]}, data=Order(1))
plain = rule("Paid", in_order=[{"network": {"status": 200}}, {"tools": {}}], within_ms=5)
typo = rule("Paid", network={"pth": "/pay"})  # error

@orders.label
def by_price(batch: Batch[Order]) -> Iterator[Label]:
    for cents, findings in batch.group_by(lambda finding: finding.data.cents).items():
        yield Label(cents, findings)  # error

@visits.label  # error
def mistyped(batch: Batch[Order]) -> None: ...

@label_survey(depends_on=[orders, visits, taps, paid])
def reader(batch: Batch) -> None:
    assert_type(batch.of(orders).findings[0].data, Order)
    assert_type(batch.of(visits).findings[0].data, Visit)
    assert_type(batch.of(taps).findings[0].data, Tap)
    assert_type(batch.of(paid).findings[0].data, Order)
"""


def test_mypy_follows_the_type_and_catches_each_mistake(tmp_path):
    (tmp_path / "sample.py").write_text(SAMPLE)
    (tmp_path / "trailsift").mkdir()
    for package in ("snapshot", "surveys"):
        (tmp_path / "trailsift" / package).symlink_to(ROOT / package)
    # Authors' types rest on none of these, and reading them would take most of the time.
    skipped = ",".join(f"{name}.*" for name in ("pyarrow", "polars", "duckdb", "numpy", "rich", "distributed", "dask"))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = true\nfollow_imports = silent\n[mypy-{skipped}]\n"
        "follow_imports = skip\nfollow_imports_for_stubs = true\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, "sample.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"MYPYPATH": ""})
    expected = {number for number, line in enumerate(SAMPLE.split("\n"), 1) if line.endswith("# error")}
    assert set(map(int, re.findall(r"^sample\.py:(\d+): error", output.stdout, re.M))) == expected, output.stdout
    assert 'Unexpected keyword argument "pth"' in output.stdout

"""A healed step keeps its number, and every place that shows one agrees."""

import json
import random

import pytest

from support import cli
from trailsift.engine import run_surveys
from trailsift.engine.testing import SessionBuilder
from trailsift.snapshot import pack
from trailsift.surveys import Finding, survey


def rows_of(place, query):
    return [tuple(row.values()) for row in json.loads(cli("sql", place, query, "--format", "json").stdout)]


@pytest.fixture(params=["directories", "store"])
def written(request, tmp_path):
    def write(sessions):
        for name, session in sessions.items():
            session.write(tmp_path / "directories", name)
        if request.param == "store":
            pack(tmp_path / "directories", tmp_path / "store", jobs=1)
        return tmp_path / request.param

    return write


def test_the_step_after_a_healed_one_is_the_second_everywhere(written, tmp_path):
    session = SessionBuilder(outcome="FAILED").step("Open", "failed").step("Open").step("Pay", "failed")
    place = written({"healed": session})
    surveyed = cli("survey", place, "--builtin", "--survey", "failed_steps").stdout
    assert "Step 2 failed: Pay" in surveyed
    assert "step 2 failed: Pay" in surveyed
    shown = json.loads(cli("show", place, "healed", "--format", "json").stdout)
    assert shown["failingStep"] == 2
    assert [each["text"] for each in shown["entries"] if each["kind"] == "step"] == ["1. Open", "1. Open", "2. Pay"]
    assert "Step 2" in cli("explain", place, "healed").stdout
    cli("report", place, "--output-dir", tmp_path / "report")
    [result] = json.loads((tmp_path / "report" / "summary.json").read_bytes())["results"]
    assert result["failing_step"] == 2
    assert rows_of(place, "SELECT step, step_number FROM failures") == [(3, 2)]


def test_sql_and_surveys_number_random_steps_alike(written):
    chance, sessions, expected = random.Random(5), {}, []
    for name in (f"run{at:02}" for at in range(30)):
        session = sessions[name] = SessionBuilder()
        for number in range(1, chance.randint(2, 6)):
            # The same text twice is two steps, unless the first failed.
            prompt = chance.choice(["Tap", "Type"])
            for status in [*["failed"] * chance.randint(0, 2), "complete"]:
                session.step(prompt, status)
                expected.append((name, number))
    place = written(sessions)

    @survey
    def numbers(session):
        second = session.objectives.filter(sql="step_number = 2")
        for step in session.objectives:
            yield Finding(f"{step.step_number} {step in second}", [step])

    found = [
        (each.session.id, finding.summary)
        for each in run_surveys([numbers], place).sessions
        for finding in each.findings
    ]
    assert sorted(found) == [(name, f"{number} {number == 2}") for name, number in expected]
    rows = rows_of(place, "SELECT session_id, step_number FROM objectives ORDER BY session_id, step")
    assert rows == expected

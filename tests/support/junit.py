"""JUnit XML to pack, and what SQL then sees."""

import json
from pathlib import Path

from support import cli

TIME = "2026-03-01T10:00:00"
FAILING_SURVEY = """
from trailsift.surveys import Finding, survey


@survey
def failing(session):
    if session.summary.failed:
        yield Finding("failed", evidence=[session.summary.result])
    for line in session.device_log:
        yield Finding(line.text, evidence=[line])
"""


def case(name, inside="", class_name="shop.CartTest", time="0.25", more=""):
    return f'<testcase classname="{class_name}" name="{name}" time="{time}" {more}>{inside}</testcase>'


def suite(*cases, name="shop.CartTest", time=TIME, more=""):
    """The first case is on line 2, and each has a line of its own."""
    stamp = f'timestamp="{time}"' if time else ""
    return "\n".join([f'<testsuite name="{name}" {stamp} {more}>', *cases, "</testsuite>", ""])


def write_xml(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_builds(folder, builds=3):
    """`<branch>/<build>/results.xml`, each with 5 sessions and a skip. The last build is on the branch `topic`."""
    for build in range(1, builds + 1):
        cases = (
            case("adds", f"<system-out>added in {build}</system-out>"),
            case("totals", f'<failure message="off by {build}" type="AssertionError"/>'),
            case("later", '<skipped message="not yet"/>'),
            case("pays", '<flakyFailure message="busy"/>'),
            case("empties"),
        )
        branch = "topic" if build == builds else "main"
        write_xml(Path(folder, branch, str(build), "results.xml"), suite(*cases, time=f"2026-03-{build:02}T10:00:00"))
    return folder


def packed(*arguments, code=0):
    return json.loads(cli("pack", *arguments, "--format", "json", code=code).stdout)


def rows(source, query, *options):
    found = json.loads(cli("sql", source, query, "--format", "json", *options).stdout)
    return [tuple(row.values()) for row in found]

"""Tiny Trailblaze sessions, each awkward in its own way, beside the records that they should give.

A case is a YAML file. `logs` are log files, each with its `type` and its time in `at`. `files` are the others: text as
it is, rows for an `.ndjson` file, else JSON. `gives` has the summary and every record, with each field that is set.
"""

from pathlib import Path

import pytest
import yaml

from support import needs_reference_data
from support.reading import START, lines, log, write_session

_PACKAGES = {
    "$status.": "xyz.block.trailblaze.logs.model.SessionStatus.",
    "$result.": "xyz.block.trailblaze.agent.model.AgentTaskStatus.",
}


def _load(path):
    text = path.read_text("utf-8")
    for short, package in _PACKAGES.items():
        text = text.replace(short, package)
    return yaml.safe_load(text)


CASES = {path.stem: _load(path) for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def write_case(name, folder):
    case = CASES[name]
    files = {file: lines(*rows) if file.endswith(".ndjson") else rows for file, rows in case.get("files", {}).items()}
    for file, fields in case["logs"].items():
        own = {key: value for key, value in fields.items() if key not in ("type", "at")}
        files[file] = log(fields["type"], fields["at"] - START, **own) | {"session": name}
    return write_session(folder / name, files, logs=[])


def write_cases(folder):
    for name in CASES:
        write_case(name, folder)
    return folder


# Runs a test on a folder of these sessions, and on Trailblaze's own awkward ones where they are at hand.
on_awkward_sessions = pytest.mark.parametrize(
    "awkward_sessions", ["ours", pytest.param("Trailblaze's", marks=needs_reference_data)], indirect=True
)

"""What every kind of report says, in one shape: a run and its attempts."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from trailsift.snapshot.jsonio import Json, JsonObject, items, members, text

SEPARATOR = " › "
SKIPPED = "SKIPPED"
# The device of a suite that has no projects.
NO_PROJECT = "web"
_OUTCOMES = {"skipped": SKIPPED, "interrupted": "CANCELLED", "timedOut": "TIMEOUT", "failed": "FAILED"}
# Some reports follow a message with the test's source and a stack, which hold the CI machine's paths.
_SOURCE_OR_STACK = re.compile(r"\n(?: *>? *\d+ \|| +at \S.*:\d+\)?$)", re.MULTILINE)
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_RETRY = re.compile(r"-retry(\d{1,3})(?:-repeat\d+)?$")
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9\-\x80-\U0010ffff]+")
_BUILD_NUMBER = re.compile(r"/actions/runs/(\d+)|/job/.+/(\d+)/?$")


class ReportedStep(msgspec.Struct, gc=False):
    """A `test.step`, or a call of Playwright's."""

    kind: Literal["step", "call"]
    title: str
    file: str
    line: int | None
    start_ms: int | None
    # None if it never ended.
    duration_ms: int | None = None
    error: str | None = None
    phase: str | None = None
    args: JsonObject = {}
    # The call log's line about the element that it acted on.
    element: str | None = None


class Output(NamedTuple):
    """Text that the test or a page wrote. It may have many lines, or part of one."""

    file: str
    line: int | None
    tag: str
    text: str
    time_ms: int | None = None
    level: str | None = None


class Attachment(NamedTuple):
    name: str
    # As the report has it: relative to the report, or a path on the machine that ran the test.
    path: str


class Attempt(msgspec.Struct, gc=False):
    file: str
    titles: tuple[str, ...]
    project: str
    retry: int
    start_ms: int | None
    duration_ms: int | None = None
    outcome: str = "UNKNOWN"
    reason: str | None = None
    metadata: dict[str, str] = {}
    attachments: list[Attachment] = []
    # Tells apart the tests of one report, which `--repeat-each` gives the same key.
    test_id: str = ""
    # Of all the test's attempts together, where a report has only that.
    test_duration_ms: int | None = None
    # For a test that another runner names.
    given_key: str | None = None
    # These two are large, and are read only for an attempt whose trace does not have them.
    steps: list[ReportedStep] = []
    output: list[Output] = []

    @property
    def key(self) -> str:
        return self.given_key or SEPARATOR.join(filter(None, (self.file, *self.titles)))


class Invocation(msgspec.Struct):
    attempts: list[Attempt] = []
    start_ms: int | None = None
    duration_ms: int | None = None
    # Which of how many.
    shard: tuple[int, int] | None = None
    tags: dict[str, str] = {}
    # Errors outside any test, such as a file that does not compile.
    errors: list[str] = []
    # Why some of the report is missing.
    damage: str | None = None


def without_colours(said: str) -> str:
    return _TERMINAL_CODE.sub("", said)


def posix(path: str) -> str:
    return path.replace("\\", "/")


def retry_in(folder_name: str) -> int:
    return int(found[1]) if (found := _RETRY.search(folder_name)) else 0


def in_folder_name(name: str) -> str:
    """As Playwright writes a title or a project in the name of an attempt's folder."""
    return _NOT_IN_NAMES.sub("-", name)


def message_of(error: Json) -> str | None:
    """An error as any report or trace holds it: text, an object, or an object inside another."""
    error = members(error).get("error") or error
    said = text(error, members(error).get("message"), members(error).get("value"))
    if said is None:
        return "an error with no message" if error else None
    return _SOURCE_OR_STACK.split(without_colours(said), 1)[0].strip()


def conclude(attempt: Attempt, status: str | None, expected: str | None, errors: Iterable[Json]) -> None:
    """An attempt passed if its status is the expected one."""
    if status == (expected or "passed") and status != "skipped":
        attempt.outcome = "PASSED"
    elif status == "passed":
        attempt.outcome, attempt.reason = "FAILED", "Expected to fail, but passed."
    elif status == "skipped":
        attempt.outcome = SKIPPED
        said = attempt.metadata.get("skip") or attempt.metadata.get("fixme")
        attempt.reason = said or (None if expected == "skipped" else "it did not run, after another failure")
    else:
        attempt.outcome = _OUTCOMES.get(status or "", "UNKNOWN")
        attempt.reason = "\n\n".join(dict.fromkeys(filter(None, map(message_of, errors)))) or None


def expected_status(metadata: dict[str, str]) -> str:
    """For the artifacts that have only the annotations that set it."""
    return "skipped" if metadata.keys() & {"skip", "fixme"} else "failed" if "fail" in metadata else "passed"


def metadata_of(tags: Json, *annotations: Json) -> dict[str, str]:
    said: dict[str, dict[str, None]] = {}
    for each in (members(each) for listed in annotations for each in items(listed)):
        if (kind := text(each.get("type"))) and not kind.startswith("_"):
            said.setdefault(kind, {})[text(each.get("description")) or ""] = None
    metadata = {kind: ", ".join(filter(None, descriptions)) for kind, descriptions in said.items()}
    if names := dict.fromkeys(f"@{tag.removeprefix('@')}" for tag in items(tags) if isinstance(tag, str)):
        metadata["tags"] = " ".join(names)
    return metadata


def attachments_of(listed: Json) -> list[Attachment]:
    named = [(text(each.get("name")) or "", text(each.get("path"))) for each in map(members, items(listed))]
    return [Attachment(name, posix(path)) for name, path in named if path]


def run_tags(metadata: Json) -> dict[str, str]:
    """From what Playwright learns of CI and git by itself."""
    ci, commit = members(members(metadata).get("ci")), members(members(metadata).get("gitCommit"))
    branches = (text(ci.get("branch")), text(commit.get("branch")))
    number = _BUILD_NUMBER.search(text(ci.get("buildHref"), ci.get("commitHref")) or "")
    tags = {
        "commit": text(ci.get("commitHash"), commit.get("hash"), members(metadata).get("revision.id")),
        "branch": next((name for name in branches if name and name != "HEAD"), None),
        "ci_build_number": number and (number[1] or number[2]),
    }
    return {name: value for name, value in tags.items() if value}


def shard_of(shard: Json) -> tuple[int, int] | None:
    current, total = members(shard).get("current"), members(shard).get("total")
    return (current, total) if type(current) is int and type(total) is int and total > 1 else None


def phase_of(title: str) -> str | None:
    """Of the steps under a top-level hook."""
    return {"Before Hooks": "trailhead", "After Hooks": "teardown", "Worker Cleanup": "teardown"}.get(title)


def kind_of(category: str | None) -> Literal["step", "call"] | None:
    """None for hooks, fixtures and attachments."""
    return "step" if category == "test.step" else "call" if category in ("pw:api", "expect") else None

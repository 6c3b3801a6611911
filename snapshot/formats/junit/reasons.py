"""Why an attempt failed, from elements that each runner fills in differently."""

import re

from trailsift.snapshot import limits
from trailsift.snapshot.formats.junit.document import InnerElement
from trailsift.snapshot.formats.junit.mending import without_colours
from trailsift.snapshot.text import cut

# A `type` or `message` that says only that something went wrong.
_SAYS_NOTHING = re.compile(
    r"(test |collection |assertion )?(fail|failed|failure|error|errored)\.?|null|none|undefined|", re.IGNORECASE
)
_CLASS = re.compile(r"[\w.$:\\]+")
_FRAME = re.compile(r"^[ \t]+at \S|^goroutine \d+ \[", re.MULTILINE)
_PYTEST_ERROR = re.compile(r"(?:^E(?: .*)?$\n?)+", re.MULTILINE)
_PYTHON_ERROR = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+", re.MULTILINE)
_GO_PROGRESS = re.compile(r"^[ \t]*(?:=== (?:RUN|PAUSE|CONT|NAME)|--- (?:FAIL|SKIP):) .*\n?", re.MULTILINE)


def stack_trace(failures: list[InnerElement]) -> str | None:
    return cut("\n\n".join(filter(None, map(_trace, failures))), limits.STACK_TRACE_CHARACTERS) or None


def reason(failures: list[InnerElement]) -> str | None:
    """The exception's class and message, without its stack."""
    return cut("\n".join(dict.fromkeys(filter(None, map(_reason, failures)))), limits.REASON_CHARACTERS) or None


def skip_reason(skip: InnerElement) -> str | None:
    message, text = without_colours(skip.attributes.get("message", "")).strip(), _trace(skip)
    said = text or message if message.lower() in ("", "skipped", "collection skipped") else message
    said = _before_stack(_GO_PROGRESS.sub("", said).strip())
    if skip.attributes.get("type") == "pytest.xfail":
        said = f"expected to fail: {said}".removesuffix(": ")
    return cut(said, limits.REASON_CHARACTERS) or None


def _trace(part: InnerElement) -> str:
    return next((each.text for each in part.parts if each.tag == "stackTrace"), part.text).strip()


def _reason(part: InnerElement) -> str:
    message = without_colours(part.attributes.get("message", "")).strip()
    if _SAYS_NOTHING.fullmatch(message) or "\nE   " in message:
        message = _from_trace(_trace(part)) or message
    message, kind = _before_stack(message), part.attributes.get("type", "").strip().removesuffix(":")
    if not _CLASS.fullmatch(kind) or _SAYS_NOTHING.fullmatch(kind) or kind in message.partition("\n")[0]:
        return message
    return f"{kind}: {message}" if message else kind


def _from_trace(trace: str) -> str:
    if errors := _PYTEST_ERROR.findall(trace):
        return "\n".join(line[1:].strip() for line in errors[-1].splitlines()).strip()
    return _GO_PROGRESS.sub("", _PYTHON_ERROR.split(trace)[-1]).strip()


def _before_stack(text: str) -> str:
    frame = _FRAME.search(text) if "\n" in text else None
    return text[: frame.start()].rstrip() if frame else text

"""What the built-in surveys share."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from trailsift.snapshot.jsonio import Json
from trailsift.surveys import Batch, Label, Request, redact

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# A finding about many like records counts them all, and cites this many.
CITED = 5
_LINE_LENGTH = 160


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def endpoint_of(request: Request) -> str:
    endpoint = f"{request.method} {request.host}{request.route}"
    return f"{endpoint} {operation}" if (operation := request.operation) else endpoint


def first_line(text: object) -> str:
    """Captured text made fit for a summary. It is redacted before it is cut, while its secrets can still be told."""
    line = redact(text).strip().partition("\n")[0].strip() if isinstance(text, str) else ""
    return line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH]}…"


def member(value: Json, *keys: str) -> Json:
    """A value deep in captured JSON, or None. Any key may be missing, and a payload need not be an object."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def number(value: Json) -> float | None:
    return value if type(value) in (int, float) else None


def times(count: int) -> str:
    return "" if count == 1 else f" {count:,} times"


def labels_by(batch: Batch[Item], type: str, name: Callable[[Item], str]) -> Iterator[Label]:
    """A label for each name, the commonest first."""
    groups = batch.group_by(lambda finding: name(finding.data))
    for key, findings in sorted(groups.items(), key=lambda group: -len(group[1])):
        yield Label(key, type=type, findings=findings)

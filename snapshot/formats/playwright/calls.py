"""Steps as rows of `objectives` and `tools`. A call has the same name whichever release or artifact tells of it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from trailsift.snapshot.formats.playwright.attempts import ReportedStep
from trailsift.snapshot.jsonio import JsonObject, dumps
from trailsift.snapshot.rows import Row

# Before Playwright 1.53 a title is code, such as `locator.click(#pay)`. Since, it is prose: `Click locator('#pay')`.
_CODE = re.compile(
    r"(expect)(?:\.soft|\.poll)?((?:\.not)?\.\w+)$|(?:[a-z]\w*\.)+(?:getBy\w+\(.*\)\.)?(\w+)(?:\((.*)\))?$", re.DOTALL
)
_LOCATOR = r"(?:getBy[A-Z]\w*|locator|frameLocator)\("
_EXPECT = re.compile(r'Expect "(?:soft |poll )*(not )?(\w+)" ?(.*)', re.DOTALL)
_PROSE = re.compile(
    rf'([A-Z][A-Za-z]*(?: (?!{_LOCATOR})[A-Za-z]+(?= |$))*) ?(?:"(.*?)"(?= {_LOCATOR}|$))? ?(.*)', re.DOTALL
)
_METHODS = {
    "Navigate": "goto",
    "Navigate to": "goto",
    "Launch browser": "launch",
    "Create context": "newContext",
    "Create page": "newPage",
    "Create request context": "newContext",
    "Close context": "close",
    "Close browser": "close",
    "Close page": "close",
    "Double click": "dblclick",
    "Insert": "insertText",
    "Press sequentially": "type",
    "pressSequentially": "type",
    "Query count": "count",
}
TYPING = ("fill", "type", "insertText")
# The calls whose titles have neither a locator nor a quoted value to tell them by.
_BARE_TITLES = re.compile(
    r"(?:Navigate|GET|POST|PUT|PATCH|DELETE|HEAD)(?: \S*[/.:]\S*)?$|(?:Launch|Close) (?:browser|persistent context)$"
    r"|(?:Create|Close) (?:request )?(?:context|page)$|(?:Evaluate|Reload|Screenshot|Go back|Go forward|Close)$"
    r"|Wait for (?:timeout|function|navigation|load state|URL|event)\b"
    r"|(?:Route|Unroute|Fulfill|Abort|Continue) requests?$"
    r"|Mouse (?:move|down|up|wheel)$|(?:Add|Clear|Get) cookies$|Add init script$|Get storage state$"
    r"|Set (?:viewport size|content|extra HTTP headers|offline mode)$|Get (?:page title|content|response body)$"
    r'|(?:Navigate to|Press|Type|Insert|Key down|Key up|GET|POST|PUT|PATCH|DELETE|HEAD) ".*"$',
    re.DOTALL,
)
_HAS_LOCATOR = re.compile(rf" {_LOCATOR}")


def is_call_title(title: str) -> bool:
    return bool(_CODE.match(title) or _EXPECT.match(title) or _HAS_LOCATOR.search(title) or _BARE_TITLES.match(title))


@lru_cache(maxsize=4096)
def parsed_title(title: str) -> tuple[str, dict[str, str]]:
    """The call's name, and the arguments that its title shows."""
    value = None
    if found := _CODE.match(title):
        name, target = (found[1] + found[2] if found[1] else _METHODS.get(found[3], found[3])), found[4]
    elif found := _EXPECT.match(title):
        name, target = f"expect.{'not.' if found[1] else ''}{found[2]}", found[3]
    elif found := _PROSE.match(title):
        first, *rest = found[1].split()
        name = _METHODS.get(found[1]) or first.lower() + "".join(word[0].upper() + word[1:] for word in rest)
        value, target = found[2], found[3]
    else:
        return title, {}
    if name == "goto":
        return name, {"url": url} if (url := value or target) else {}
    args = {"text" if name in TYPING[1:] else "key" if name == "press" else "value": value}
    args["locator" if re.match(_LOCATOR, target or "") else "target"] = target
    return name, {key: each for key, each in args.items() if each}


def name_and_args(call: ReportedStep) -> tuple[str, JsonObject]:
    name, shown = parsed_title(call.title)
    args = shown | call.args
    if "target" in shown and call.args.keys() - {"count"}:
        del args["target"]
    return name, args


def _has_ended(step: ReportedStep) -> bool:
    return step.duration_ms is not None and step.duration_ms >= 0


def tool_rows(steps: Iterable[ReportedStep]) -> list[Row]:
    rows = []
    for call in (step for step in steps if step.kind == "call"):
        name, args = name_and_args(call)
        error = call.error or (None if _has_ended(call) else "it had not returned when the test ended")
        row = {"file": call.file, "line": call.line, "time_ms": call.start_ms, "name": name, "args": dumps(args)}
        rows.append(row | {"successful": not error, "duration_ms": max(call.duration_ms or 0, 0), "error": error})
    return rows


def objective_rows(steps: Iterable[ReportedStep], *, has_failed: bool) -> list[Row]:
    """A step that a timeout cut short has no end. It is where the test failed."""
    rows: list[Row] = []
    for step in (step for step in steps if step.kind == "step"):
        has_ended = _has_ended(step)
        end = step.start_ms + (step.duration_ms or 0) if has_ended and step.start_ms is not None else None
        status = "failed" if step.error or (has_failed and not has_ended) else "complete" if has_ended else "unknown"
        row = {"file": step.file, "line": step.line, "time_ms": end or step.start_ms, "step": len(rows) + 1}
        row |= {"prompt": step.title, "status": status, "phase": step.phase, "explanation": step.error}
        rows.append({**row, "start_ms": step.start_ms, "end_ms": end, "start_log": step.file, "recorded_tools": []})
    return rows

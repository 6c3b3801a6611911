"""Reads a trace: the runner's steps, each context's calls, console and screens."""

import re
from base64 import b64decode
from contextlib import suppress

from trailsift.snapshot import jsonio
from trailsift.snapshot.formats.lines import CaptureFile
from trailsift.snapshot.formats.playwright.attempts import (
    Output,
    ReportedStep,
    kind_of,
    message_of,
    metadata_of,
    phase_of,
)
from trailsift.snapshot.formats.playwright.calls import parsed_title
from trailsift.snapshot.formats.playwright.events import EVENT, RUNNER_FILE, TraceEvent, check_version, resource_name
from trailsift.snapshot.formats.playwright.screens import TraceScreens
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.jsonio import Json, JsonObject, items, members, text, whole
from trailsift.snapshot.log_lines import level_of
from trailsift.snapshot.problems import Problems

# Arguments that say how Playwright works inside, or are the settings of a whole browser.
_UNTOLD_ARGS = ("strict", "omitReturnValue", "isFunction", "expectedValue", "expression", "isNot", "expectedText")
_SET_UP = ("launch", "launchPersistentContext", "newContext", "connect")
_MATCHERS = {"toHaveAttributeValue": "toHaveAttribute", "toHaveUrl": "toHaveURL", "toHaveCss": "toHaveCSS"}
_ELEMENT = re.compile(r"\s*(?:locator|selector) resolved to ")


class Trace:
    def __init__(self, files: SessionFiles, problems: Problems) -> None:
        self.has_runner = RUNNER_FILE in files.sizes
        self.steps: list[ReportedStep] = []
        self.output: list[Output] = []
        self.screens = TraceScreens()
        self.errors: list[Json] = []
        self.annotations: dict[str, str] = {}
        self.browser: str | None = None
        self.credentials: set[str] = set()
        self.has_used_a_page = False
        self.is_whole = True
        self.last_ms: int | None = None
        self._files = files
        self._problems = problems
        # The runner's steps, by what a context's call knows them by: their id, or in version 6 their title and time.
        self._of_runner: dict[object, ReportedStep] = {}
        names = sorted(name for name in files.sizes if name.endswith(".trace"))
        for name in sorted(names, key=lambda name: name != RUNNER_FILE):
            self._read(name)
        self.steps.sort(key=lambda step: step.start_ms or 0)
        self.output.sort(key=lambda said: said.time_ms or 0)

    def _read(self, name: str) -> None:
        found = Problems()
        self._file = file = CaptureFile(name, found, "logs")
        self._offset: float | None = None
        self._calls: dict[str | None, ReportedStep] = {}
        self._starts: dict[str | None, float] = {}
        self._phases: dict[str | None, str | None] = {}
        for first_line, block in file.blocks(self._files):
            for line, event in zip(*file.rows(block, first_line, EVENT), strict=True):
                self._take(event, line)
        self._problems.rows += found.rows
        for gap in found.gaps:
            self.is_whole = False
            for capture in ("logs", "device_log"):
                self._problems.note_gap(gap.kind, name, gap.line, gap.reason.partition(": ")[2], capture)

    def _epoch_ms(self, time: float | None) -> int | None:
        if time is None or self._offset is None or (moment := whole(time + self._offset + 0.5)) is None:
            return None
        self.last_ms = max(self.last_ms or moment, moment)
        return moment

    def _take(self, event: TraceEvent, line: int) -> None:
        name = self._file.name
        match event.type:
            case "log":
                if (call := self._calls.get(event.call_id)) and _ELEMENT.match(event.message or ""):
                    call.element = event.message
            case "frame-snapshot" if event.snapshot:
                try:
                    self.screens.add(event.snapshot, name, line, self._epoch_ms(event.snapshot.timestamp))
                except RecursionError:
                    self._problems.lost("unreadable", name, line, "its page nests too deep", "screen_text")
            case "screencast-frame":
                image = name[: name.rfind("/") + 1] + (resource_name(event.file, event.sha1) or "")
                if image in self._files.sizes and (time := self._epoch_ms(event.timestamp)) is not None:
                    self.screens.add_frame(event.page_id, time, image)
            case "before":
                self._begin(event, line)
            case "after":
                self._end(event)
            case "console":
                level, said = level_of(event.message_type or "") or "info", event.text or ""
                self.output.append(Output(name, line, "console", said, self._epoch_ms(event.time), level))
            case "event" if event.method == "pageError":
                said = _page_error(self._params(event, line).get("error"))
                self.output.append(Output(name, line, "pageerror", said, self._epoch_ms(event.time), "error"))
            case "stdout" | "stderr":
                with suppress(ValueError):
                    said = event.text or b64decode(event.base64 or "").decode(errors="replace")
                    self.output.append(Output(name, line, event.type, said, self._epoch_ms(event.timestamp)))
            case "error":
                self.errors.append(event.message)
            case "context-options":
                check_version(event.version, event.playwright_version)
                if event.wall_time is not None and event.monotonic_time is not None:
                    self._offset = event.wall_time - event.monotonic_time
                self.browser = self.browser or event.browser_name
                self.annotations |= metadata_of((), event.annotations)
                self.credentials.update(_credentials(members(event.options)))

    def _params(self, event: TraceEvent, line: int) -> JsonObject:
        encoded = self._file.json_object(line, "params", event.params) if len(event.params) > 2 else None
        return members(jsonio.loads(encoded)) if encoded else {}

    def _begin(self, event: TraceEvent, line: int) -> None:
        if self._offset is None and event.wall_time is not None and event.start_time is not None:
            self._offset = event.wall_time - event.start_time
        title, params = event.title or event.api_name or "", self._params(event, line)
        start, is_runner = self._epoch_ms(event.start_time), self._file.name == RUNNER_FILE
        self._phases[event.call_id] = phase = self._phases.get(event.parent_id) if event.parent_id else phase_of(title)
        known_as = (event.step_id or event.call_id, (title, event.wall_time))
        if is_runner:
            category = (event.call_id or "").partition("@")[0] if event.method == "step" else event.method
            if (kind := kind_of(category)) is None:
                return
            step = ReportedStep(
                kind, f"{title} {event.subtitle}" if event.subtitle else title, RUNNER_FILE, line, start
            )
            step.phase, step.args = phase, _told(params, step.title)
            self._of_runner.update(dict.fromkeys(known_as if event.wall_time else known_as[:1], step))
        else:
            self.has_used_a_page |= event.method in ("goto", "setContent") or "selector" in params
            if self.has_runner:
                if call := self._of_runner.get(known_as[0]) or self._of_runner.get(known_as[1]):
                    call.args = call.args | _told(params, call.title)
                    self._calls[event.call_id] = call
                return
            is_group = event.method == "tracingGroup"
            step = ReportedStep("step" if is_group else "call", title, self._file.name, line, start)
            if not is_group:
                step.title = _call_title(event.method or "", params)
                step.args = _told(params, step.title)
        self.steps.append(step)
        self._calls[event.call_id], self._starts[event.call_id] = step, event.start_time or 0

    def _end(self, event: TraceEvent) -> None:
        self._epoch_ms(event.end_time)
        if event.call_id in self._starts and event.end_time is not None:
            step = self._calls[event.call_id]
            step.duration_ms = whole(event.end_time - self._starts[event.call_id] + 0.5)
            step.error = message_of(event.error)


def _told(params: JsonObject, title: str) -> JsonObject:
    name, _ = parsed_title(title)
    if name in _SET_UP:
        return {}
    is_assertion = "isNot" in params
    args = {key: value for key, value in params.items() if key not in _UNTOLD_ARGS and value != "undefined"}
    if "expression" in params and not is_assertion:
        args["expression"] = params["expression"]
    if expected := [
        text(*map(members(each).get, ("string", "regexSource"))) for each in items(params.get("expectedText"))
    ]:
        args["expected"] = expected[0] if len(expected) == 1 else expected
    return args


def _call_title(method: str, params: JsonObject) -> str:
    """A context's call, written as code. An assertion is one method, with an expression such as `to.have.text`."""
    if method != "expect":
        return f"page.{(text(params.get('method')) or 'get').lower() if method == 'fetch' else method}"
    first, *rest = (text(params.get("expression")) or "to.hold").removesuffix(".array").split(".")
    matcher = first + "".join(word.capitalize() for word in rest)
    return f"expect{'.not' if params.get('isNot') else ''}.{_MATCHERS.get(matcher, matcher)}"


def _page_error(thrown: Json) -> str:
    """What was thrown may be any value, and not an Error."""
    error = members(members(thrown).get("error"))
    if not error:
        value = members(thrown).get("value")
        return f"Uncaught {text(members(value).get('s')) or jsonio.dumps(value)}"
    headline = ": ".join(filter(None, (text(error.get("name")), text(error.get("message")))))
    stack = text(error.get("stack")) or ""
    return f"Uncaught {stack if stack.startswith(headline) else headline + chr(10) + stack}"


def _credentials(options: JsonObject) -> list[str]:
    holders = [options.get("proxy"), options.get("httpCredentials"), *items(options.get("httpCredentials"))]
    return [password for holder in holders if (password := text(members(holder).get("password")))]

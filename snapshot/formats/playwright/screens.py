"""The text of a trace's page snapshots, each paired with the frame that shows it.

A snapshot is a tree of `[tag, attributes, ...children]` and strings. `[[ago, index]]` stands for a node of an earlier
snapshot of the same frame, where nodes are numbered as they end.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from trailsift.snapshot.columns import EACH
from trailsift.snapshot.formats.playwright.events import Snapshot
from trailsift.snapshot.formats.playwright.passwords import names_a_password
from trailsift.snapshot.jsonio import Json, JsonObject, members, parse_or_none, text
from trailsift.snapshot.rows import Row

# Text, where on its element it is, and whether it is shown.
_String = tuple[str, str, bool]
_STRING_TYPE = pa.struct([("text", pa.string()), ("source", pa.string()), ("visible", pa.bool_())])
_UNSEEN = frozenset(("HEAD", "SCRIPT", "STYLE", "NOSCRIPT", "TEMPLATE", "DESC", "DEFS"))
_INLINE = frozenset(("A", "ABBR", "B", "CODE", "EM", "I", "KBD", "MARK", "SMALL", "SPAN", "STRONG", "SUB", "SUP", "U"))
_LABELS = ("aria-label", "alt", "placeholder", "title")
_VALUE_IS_NO_TEXT = ("hidden", "checkbox", "radio", "file", "range", "color", "image")
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_ARIA_BLOCK = re.compile(r"^```yaml\n(.*?)^```", re.MULTILINE | re.DOTALL)
_ARIA_NODE = re.compile(r"""\s*- '?(\w+)(?: ("(?:[^"\\]|\\.)*"))?(?: \[[^\]]*\])*'?(?:: (.+)|:)?$""")


class _Element(NamedTuple):
    strings: tuple[_String, ...] = ()
    # Whether it is one piece of text that continues the sentence around it.
    is_inline: bool = False


_NOTHING = _Element()
_Node = str | _Element


@dataclass
class _Screen:
    file: str
    line: int
    page: str | None
    moment: object
    first_ms: int
    last_ms: int
    by_frame: dict[str | None, tuple[_String, ...]] = field(default_factory=dict)


class TraceScreens:
    def __init__(self) -> None:
        self.in_password_fields: set[str] = set()
        self.in_other_fields: set[str] = set()
        self._screens: list[_Screen] = []
        self._latest: dict[str | None, _Screen] = {}
        self._nodes: dict[tuple[str, str | None], list[list[_Node]]] = {}
        self._frames: dict[str | None, list[tuple[int, str]]] = {}

    def __bool__(self) -> bool:
        return bool(self._screens)

    def add_frame(self, page: str | None, time_ms: int, image: str) -> None:
        self._frames.setdefault(page, []).append((time_ms, image))

    def add(self, snapshot: Snapshot, file: str, line: int, time_ms: int | None) -> None:
        """The snapshots of a page's frames at one moment of one call make one screen."""
        history = self._nodes.setdefault((file, snapshot.frame_id), [])
        history.append([])
        root = self._visit(snapshot.html, history)
        moment, screen = (snapshot.call_id, snapshot.phase, snapshot.snapshot_name), self._latest.get(snapshot.page_id)
        if screen is None or screen.moment != moment:
            screen = self._latest[snapshot.page_id] = _Screen(
                file, line, snapshot.page_id, moment, time_ms or 0, time_ms or 0
            )
            self._screens.append(screen)
        screen.by_frame[snapshot.frame_id] = root.strings if isinstance(root, _Element) else ()

    def _visit(self, node: Json, history: list[list[_Node]]) -> _Node:
        if type(node) is str:
            history[-1].append(node)
            return node
        if type(node) is not list or not node:
            return _NOTHING
        if type(first := node[0]) is str:
            children = [self._visit(child, history) for child in node[2:]]
            element = self._element(first.upper(), members(node[1]) if len(node) > 1 else {}, children)
            history[-1].append(element)
            return element
        try:
            ago, index = first
            return history[-1 - ago][index]  # type: ignore[no-any-return]
        except (LookupError, TypeError, ValueError):
            # The snapshot that it refers to is on a line that could not be read.
            return _NOTHING

    def _element(self, tag: str, attributes: JsonObject, children: list[_Node]) -> _Element:
        if tag in _UNSEEN and "__playwright_shadow_root_" not in attributes:
            return _NOTHING
        strings = self._value(attributes) if tag in ("INPUT", "TEXTAREA") else _texts(children)
        if attributes:
            labels = ((text(attributes.get(name)), name) for name in _LABELS if name in attributes)
            strings += [(label.strip(), name, True) for label, name in labels if label and not label.isspace()]
        is_hidden = "hidden" in attributes or _HIDING_STYLE.search(text(attributes.get("style")) or "")
        if is_hidden or (tag == "DIALOG" and "open" not in attributes):
            strings = [(string, source, False) for string, source, _ in strings]
        return _Element(tuple(strings), tag in _INLINE and len(strings) == 1 and strings[0][1:] == ("text", True))

    def _value(self, attributes: JsonObject) -> list[_String]:
        value, kind = text(attributes.get("__playwright_value_"), attributes.get("value")), attributes.get("type")
        if not value or (kind := (text(kind) or "").lower()) in _VALUE_IS_NO_TEXT:
            return []
        if kind in ("submit", "button", "reset"):
            return [(value, "text", True)]
        # A field that shows its password on request is then of type text.
        names = " ".join(text(attributes.get(name)) or "" for name in ("name", "id", "autocomplete"))
        if kind == "password" or names_a_password(names):
            self.in_password_fields.add(value)
            return []
        self.in_other_fields.add(value)
        return [(value, "value", True)]

    def rows(self) -> list[Row]:
        """One for each screen whose text differs from the last of its page."""
        distinct: list[_Screen] = []
        latest: dict[str | None, _Screen] = {}
        for screen in sorted(self._screens, key=lambda screen: screen.first_ms):
            if (before := latest.get(screen.page)) and before.by_frame == screen.by_frame:
                before.last_ms = screen.last_ms
            else:
                distinct.append(screen)
                latest[screen.page] = screen
        for frames in self._frames.values():
            frames.sort()
        return [
            _row(screen.file, screen.line, screen.first_ms or None, self._frame_of(screen), at, self._strings(screen))
            for at, screen in enumerate(distinct)
        ]

    def _strings(self, screen: _Screen) -> list[_String]:
        strings = (each for frame in screen.by_frame.values() for each in frame)
        return [each for each in strings if each[1] != "value" or each[0] not in self.in_password_fields]

    def _frame_of(self, screen: _Screen) -> str | None:
        """The last frame from while it was up, else the next, else the last of all."""
        frames = self._frames.get(screen.page, [])
        after = bisect_right(frames, screen.last_ms, key=lambda frame: frame[0])
        if after and (frames[after - 1][0] >= screen.first_ms or after == len(frames)):
            return frames[after - 1][1]
        return frames[after][1] if frames else None


def _texts(children: list[_Node]) -> list[_String]:
    """`Total: <b>5</b>` is one string, and `<span>Tea</span><span>5</span>` is two."""
    is_prose = any(type(child) is str and child and not child.isspace() for child in children)
    strings: list[_String] = []
    sentence = ""
    for child in (*children, _NOTHING):
        if isinstance(child, str):
            sentence += child
        elif is_prose and child.is_inline:
            sentence += child.strings[0][0]
        else:
            if is_prose and (words := sentence.split()):
                strings.append((" ".join(words), "text", True))
            strings += child.strings
            sentence = ""
    return strings


def _row(file: str, line: int, time_ms: int | None, image: str | None, at: int, strings: list[_String]) -> Row:
    place = {"file": file, "line": line, "time_ms": time_ms, "capture_id": f"{file}:{line}"}
    return {**place, "screenshot": image, "step_index": at, EACH: pa.array(strings, _STRING_TYPE)}


def failure_screen(context: str, file: str, time_ms: int | None, image: str | None) -> list[Row]:
    """The row for the accessibility tree in an `error-context` attachment, if it has one."""
    if not (block := _ARIA_BLOCK.search(context)):
        return []
    return [_row(file, context.count("\n", 0, block.start()) + 2, time_ms, image, 0, list(_aria_strings(block[1])))]


def _aria_strings(tree: str) -> Iterator[_String]:
    """The tree does not tell a password field from another, so nothing in a field is taken."""
    field_indent: int | None = None
    for line in tree.split("\n"):
        indent = len(line) - len(line.lstrip())
        if (field_indent is not None and indent > field_indent) or not (node := _ARIA_NODE.match(line)):
            continue
        field_indent = indent if node[1] == "textbox" else None
        for said in filter(None, (node[2], node[3] if field_indent is None else None)):
            yield (text(parse_or_none(said)) if said.startswith('"') else None) or said, "text", True

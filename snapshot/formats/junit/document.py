"""A JUnit file as suites and cases, each with its line. No entity is expanded, and nothing is fetched."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

import msgspec

from trailsift.snapshot import limits
from trailsift.snapshot.errors import UnreadableError
from trailsift.snapshot.formats.junit.mending import mended, without_colours
from trailsift.snapshot.times import epoch_ms

SUITES = ("testsuite", "testsuites")
_SUITE_TAG = re.compile(rb"<testsuites?[\s/>]")
_TIME_STAMP = re.compile(rb"""<test(?:suite|case)[^<]*?\stimestamp\s*=\s*["']([^"'<]{1,64})["']""")
_CUT_OFF = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
    )
}
_LAST_SECOND = 253_402_300_799


class InnerElement(msgspec.Struct, gc=False):
    """An element inside a case or a suite, such as `failure` or `system-out`."""

    tag: str
    attributes: dict[str, str]
    line: int
    last_line: int = 0
    text: str = ""
    parts: "list[InnerElement]" = []


@dataclass(eq=False)
class Suite:
    attributes: dict[str, str]
    line: int
    parent: "Suite | None"
    parts: list[InnerElement] = field(default_factory=list)
    # The positions of its cases in the document, with those of the suites inside it.
    first: int = 0
    end: int = 0

    def inherited(self, name: str) -> str | None:
        return self.attributes.get(name) or (self.parent.inherited(name) if self.parent else None)


class Case(msgspec.Struct, gc=False):
    """A `testcase` element."""

    attributes: dict[str, str]
    line: int
    suite: Suite
    # Among the cases of the file, from 0.
    position: int
    parts: list[InnerElement] | None = None


@dataclass
class Document:
    cases: list[Case] = field(default_factory=list)
    suites: list[Suite] = field(default_factory=list)
    # Whether it held characters that XML forbids.
    was_mended: bool = False


class _NotJUnit(Exception):
    pass


def may_be_junit(data: bytes) -> bool:
    return _SUITE_TAG.search(data) is not None


def parse(data: bytes) -> Document | None:
    """None for XML of another kind. The data is UTF-8, whatever it declares."""
    if not data.strip(b" \t\r\n\0"):
        raise UnreadableError("it is empty, so its runner may have been stopped before it wrote any result")
    if not may_be_junit(data):
        return None
    try:
        try:
            return _Reader().read(data)
        except expat.ExpatError:
            document = _Reader().read(mended(data))
            document.was_mended = True
            return document
    except _NotJUnit:
        return None
    except expat.ExpatError as error:
        if error.code in _CUT_OFF:
            raise UnreadableError(f"its XML is cut off at line {error.lineno}. Download or write it again") from None
        problem = expat.errors.messages[error.code]
        raise UnreadableError(
            f"its XML is broken at line {error.lineno}, column {error.offset + 1}: {problem}"
        ) from None


def properties(parts: list[InnerElement]) -> dict[str, str]:
    return {
        name: each.attributes.get("value", each.text.strip())
        for part in parts
        if part.tag == "properties"
        for each in part.parts
        if (name := each.attributes.get("name"))
    }


@lru_cache(maxsize=256)
def time_ms(stamp: str | None) -> int | None:
    """A `timestamp` attribute. One with no zone is taken as UTC, and the year 1970 as a stand-in for no time."""
    if not stamp:
        return None
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", stamp, re.ASCII):
        return int(float(stamp) * (1 if len(stamp) == 13 and stamp.isdigit() else 1000))
    if (time := epoch_ms(stamp.strip().removesuffix("UTC").strip())) is None:
        from email.utils import parsedate_to_datetime

        try:
            time = epoch_ms(parsedate_to_datetime(stamp).isoformat())
        except (ValueError, OverflowError):
            return None
    return time if time and 86_400_000 < time < _LAST_SECOND * 1000 else None


def first_time_ms(data: bytes) -> int | None:
    """The first time stamp in a file, found without parsing it."""
    stamps = _TIME_STAMP.finditer(data) if b"timestamp" in data else ()
    return next(filter(None, (time_ms(found[1].decode(errors="replace")) for found in stamps)), None)


class _Reader:
    """Most elements are cases with nothing inside, so these handlers do least for them."""

    def __init__(self) -> None:
        self._document = Document()
        self._cases = self._document.cases
        self._open: list[Suite | Case | InnerElement] = []
        self._texts: list[list[str]] = []
        self._suite: Suite
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start_root, self._end
        parser.EntityDeclHandler = self._refuse_entity
        parser.SkippedEntityHandler = lambda name, _: self._texts[-1].append(f"&{name};") if self._texts else None

    def read(self, data: bytes) -> Document:
        try:
            self._parser.Parse(data, True)
        finally:
            # The parser's handlers lead back here, and the cycle would hold every case until the next collection.
            del self._parser
        return self._document

    def _refuse_entity(self, name: str, *_: object) -> None:
        line = self._parser.CurrentLineNumber
        raise UnreadableError(f"line {line} declares the entity {name}, and entities are never expanded")

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in SUITES:
            raise _NotJUnit
        self._parser.StartElementHandler = self._start
        self._start_suite(attributes, None)

    def _start_suite(self, attributes: dict[str, str], parent: Suite | None) -> None:
        self._suite = Suite(attributes, self._parser.CurrentLineNumber, parent, first=len(self._cases))
        self._document.suites.append(self._suite)
        self._open.append(self._suite)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        opened, parser = self._open, self._parser
        if len(opened) >= limits.XML_DEPTH:
            line = parser.CurrentLineNumber
            raise UnreadableError(f"at line {line} it nests deeper than the limit of {limits.XML_DEPTH} levels")
        if tag == "testcase":
            self._cases.append(case := Case(attributes, parser.CurrentLineNumber, self._suite, len(self._cases)))
            opened.append(case)
        elif tag in SUITES:
            self._start_suite(attributes, self._suite)
        else:
            part, parent = InnerElement(tag, attributes, parser.CurrentLineNumber), opened[-1]
            if parent.parts is None:
                parent.parts = []
            parent.parts.append(part)
            opened.append(part)
            self._texts.append([])
            parser.CharacterDataHandler = self._texts[-1].append

    def _end(self, tag: str) -> None:
        closed = self._open.pop()
        if type(closed) is Case:
            return
        if isinstance(closed, Suite):
            closed.end, self._suite = len(self._cases), closed.parent or closed
        elif isinstance(closed, InnerElement):
            closed.text, closed.last_line = without_colours("".join(self._texts.pop())), self._parser.CurrentLineNumber
            self._parser.CharacterDataHandler = self._texts[-1].append if self._texts else None

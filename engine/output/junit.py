"""A gate's result as JUnit XML, for the test tab of a CI service."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from trailsift.snapshot.text import printable


class GateCase(NamedTuple):
    group: str
    name: str
    # None for a pass.
    result: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    details: str = ""


def as_junit(name: str, cases: Sequence[GateCase]) -> str:
    counts = {f"{kind}s": str(sum(case.result == kind for case in cases)) for kind in ("failure", "error")}
    counts.update(tests=str(len(cases)), skipped=str(sum(case.result == "skipped" for case in cases)))
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", {"name": _legal(name), **counts})
    for case in cases:
        element = ElementTree.SubElement(suite, "testcase", classname=_legal(case.group), name=_legal(case.name))
        if case.result:
            ElementTree.SubElement(element, case.result, message=_legal(case.message)).text = _legal(case.details)
        elif case.message or case.details:
            ElementTree.SubElement(element, "system-out").text = _legal(f"{case.message}\n{case.details}".strip())
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


def _legal(text: str) -> str:
    """XML has no way to write most control characters, nor these two."""
    return printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")

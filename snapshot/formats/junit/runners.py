"""Which runner wrote a suite, and how that runner is told to run one test."""

import re
from collections.abc import Mapping
from itertools import takewhile

from trailsift.snapshot.formats.junit.document import Suite
from trailsift.snapshot.rows import RowView

_GRADLE_ATTRIBUTES = {"name", "tests", "skipped", "failures", "errors", "timestamp", "hostname", "time"}
_JAVA_METHOD = re.compile(r"([\w$]+)(?:[(\[{].*)?", re.DOTALL)
_GO_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def runner_of(suite: Suite, properties: Mapping[str, str]) -> str | None:
    """Few runners sign their files, so each is known by what only it writes."""
    said, root = suite.attributes, suite.parent.attributes.get("name") if suite.parent else None
    signs = {
        "pytest": said.get("name") == "pytest" or root == "pytest tests",
        "go": "go.version" in properties,
        "android": {"device", "flavor", "project"} <= properties.keys(),
        "maestro": said.get("name") == "Test Suite" and "device" in said,
        "jest": root == "jest tests",
        "surefire": "surefire" in said.get("xsi:noNamespaceSchemaLocation", "")
        or "surefire.test.class.path" in properties,
        "gradle": said.keys() == _GRADLE_ATTRIBUTES and suite.parent is None and not properties,
    }
    return next((runner for runner, is_signed in signs.items() if is_signed), None)


def rerun_name(session: RowView) -> str:
    key: str = session["test_key"]
    title: str = session["title"]
    class_name = key.removesuffix(title).removesuffix(".")
    # These runners select a whole method, with all its parameters.
    method = found[1] if (found := _JAVA_METHOD.fullmatch(title)) else None
    match session["driver"]:
        case "pytest":
            return _node_id(class_name, title, session["test_file"])
        case "go":
            return "/".join("^" + _GO_SPECIAL.sub(r"\\\g<0>", part) + "$" for part in title.split("/"))
        case "surefire" | "android":
            return f"{class_name}#{method}" if method and class_name else class_name or key
        case "gradle":
            return f"{class_name}.{method}" if method and class_name else class_name or key
        case "jest":
            return title
        case "maestro":
            return session["test_file"] or title
    return key


def _node_id(class_name: str, title: str, file: str | None) -> str:
    """pytest writes a module's path and its classes alike, with dots. Classes are told by their capital."""
    if not class_name:
        # A module that could not be collected.
        return file or title.replace(".", "/") + ".py"
    names = class_name.split(".")
    classes = list(takewhile(lambda name: name[:1].isupper(), names[:0:-1]))[::-1]
    return "::".join(["/".join(names[: len(names) - len(classes)]) + ".py", *classes, title])

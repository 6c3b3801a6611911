"""Selectors as data."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trailsift.surveys.waypoints.drivers import DRIVERS, Value

SIDES = ("below", "above", "leftOf", "rightOf")
MAX_DEPTH = 10

APP_ID_PLACEHOLDER = re.compile(r"\{\{\s*target\.appId\s*\}\}")

_TEXT_KEYS = {
    "iosAxe": {"labelRegex", "valueRegex", "titleRegex"},
    "iosMaestro": {"textRegex", "accessibilityTextRegex", "hintTextRegex"},
}
_IDENTITY_KEYS = {"iosAxe": {"roleRegex", "typeRegex", "uniqueId"}, "iosMaestro": {"classNameRegex", "resourceIdRegex"}}


@dataclass(frozen=True)
class NodeFilter:
    """The part of a selector that looks at one node alone. Without a driver, any node passes."""

    driver: str | None = None
    tests: tuple[tuple[str, Value], ...] = ()
    skips_app_nodes: bool = False


@dataclass(frozen=True)
class Selector:
    driver: str | None = None
    tests: tuple[tuple[str, Value], ...] = ()
    sides: tuple[tuple[str, "Selector"], ...] = ()
    child_of: "Selector | None" = None
    contains_child: "Selector | None" = None
    contains_descendants: tuple["Selector", ...] = ()
    index: int | None = None

    def __str__(self) -> str:
        tests = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in self.tests)
        parts = [f"{self.driver}: {{{tests}}}"] if self.driver else []
        nested = (*self.sides, ("childOf", self.child_of), ("containsChild", self.contains_child))
        parts += [f"{key}: {selector}" for key, selector in nested if selector]
        if self.contains_descendants:
            parts.append(f"containsDescendants: [{', '.join(map(str, self.contains_descendants))}]")
        if self.index is not None:
            parts.append(f"index: {self.index}")
        return f"{{{', '.join(parts)}}}"

    @property
    def has_relations(self) -> bool:
        return bool(self.sides or self.child_of or self._contained() or self.index is not None)

    def node_filter(self) -> NodeFilter:
        # iOS application and window nodes carry the app's name, which would satisfy a test meant for a label.
        return NodeFilter(self.driver, self.tests, self.tests_ios_text() and not self._has_any(_IDENTITY_KEYS))

    def walk(self) -> Iterator["Selector"]:
        yield self
        for nested in (*(anchor for _, anchor in self.sides), self.child_of, *self._contained()):
            if nested:
                yield from nested.walk()

    def patterns(self) -> Iterator[tuple[str, str]]:
        """The driver and text of every pattern, nested ones included."""
        for selector in self.walk():
            yield from ((str(selector.driver), str(value)) for key, value in selector.tests if key.endswith("Regex"))

    def with_app_id(self, pattern: str) -> "Selector":
        return replace(
            self,
            tests=tuple(
                (key, APP_ID_PLACEHOLDER.sub(lambda _: pattern, str(value)) if key.endswith("Regex") else value)
                for key, value in self.tests
            ),
            sides=tuple((side, anchor.with_app_id(pattern)) for side, anchor in self.sides),
            child_of=self.child_of and self.child_of.with_app_id(pattern),
            contains_child=self.contains_child and self.contains_child.with_app_id(pattern),
            contains_descendants=tuple(each.with_app_id(pattern) for each in self.contains_descendants),
        )

    def keys_beyond_generic(self) -> list[str]:
        """The keys it tests that the generic tree has no field for."""
        return list(dict.fromkeys(key for each in self.walk() for key, _ in each.tests if not each.is_generic(key)))

    def loosened(self) -> "Selector":
        """A selector that the generic tree can answer, and whose results include all that this one could give."""
        if not self.keys_beyond_generic():
            return self
        # Which node comes first, as an anchor or for `index`, is unknown once a test is dropped.
        return Selector(
            self.driver,
            tuple((key, value) for key, value in self.tests if self.is_generic(key)),
            tuple((side, anchor) for side, anchor in self.sides if not anchor.keys_beyond_generic()),
            self.child_of and self.child_of.loosened(),
            self.contains_child and self.contains_child.loosened(),
            tuple(each.loosened() for each in self.contains_descendants),
        )

    def is_generic(self, key: str) -> bool:
        return key in DRIVERS[str(self.driver)].generic_fields

    def _contained(self) -> tuple["Selector", ...]:
        return (self.contains_child, *self.contains_descendants) if self.contains_child else self.contains_descendants

    def tests_ios_text(self) -> bool:
        return self._has_any(_TEXT_KEYS) or any(each.tests_ios_text() for each in self._contained())

    def _has_any(self, keys_by_driver: dict[str, set[str]]) -> bool:
        return any(key in keys_by_driver.get(str(self.driver), ()) for key, _ in self.tests)

"""Tests a node against hundreds of filters at once.

Screens change a little from capture to capture, but their nodes and strings mostly repeat. So answers are bit masks,
remembered for each distinct node and for each distinct value of a field, and only new text meets a pattern.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from trailsift.snapshot.jsonio import JsonView
from trailsift.surveys.waypoints.drivers import BRIDGE_FIELDS, DRIVERS, GENERIC, Value, read_field
from trailsift.surveys.waypoints.patterns import Pattern, compile_pattern, fold
from trailsift.surveys.waypoints.selectors import NodeFilter

_REMEMBERED = 16_384

_Check = tuple[str, Pattern | Value]


class NodeFilters:
    """Filter `n` is bit `n` of every mask."""

    def __init__(self, filters: list[NodeFilter]) -> None:
        self._filters = filters
        self._by_class: dict[str, _ClassFilters] = {}

    def passed_by(self, node_class: str, detail: JsonView) -> int:
        if node_class != GENERIC and node_class not in DRIVERS:
            node_class = "unknown"
        if node_class not in self._by_class:
            self._by_class[node_class] = _ClassFilters(node_class, self._filters)
        return self._by_class[node_class].passed_by(detail)


class _ClassFilters:
    def __init__(self, node_class: str, filters: list[NodeFilter]) -> None:
        self._node_class = node_class
        self._fields: defaultdict[str, _FieldChecks] = defaultdict(_FieldChecks)
        self._needs: list[tuple[int, int]] = []
        bits: dict[_Check, int] = {}
        for position, node_filter in enumerate(filters):
            checks = _checks(node_filter, node_class)
            if checks is None:
                continue
            for check in checks:
                if check not in bits:
                    bits[check] = 1 << len(bits)
                    self._fields[check[0]].add(check[1], bits[check])
            self._needs.append((sum({bits[check] for check in checks}), 1 << position))
        self._filters_passed = lru_cache(_REMEMBERED)(self._find_filters_passed)

    def passed_by(self, detail: JsonView) -> int:
        passed = 0
        for field, checks in self._fields.items():
            for value in read_field(self._node_class, field, detail):
                passed |= checks.passed_by(value)
        return self._filters_passed(passed)

    def _find_filters_passed(self, passed: int) -> int:
        return sum(bit for needed, bit in self._needs if needed & passed == needed)


class _FieldChecks:
    def __init__(self) -> None:
        self._equal: defaultdict[Value, int] = defaultdict(int)
        self._equal_folded: defaultdict[str, int] = defaultdict(int)
        self._patterns: list[tuple[str, bool, Pattern, int]] = []
        self.passed_by = lru_cache(_REMEMBERED)(self._find_passed)

    def add(self, expected: Pattern | Value, bit: int) -> None:
        if not isinstance(expected, Pattern):
            self._equal[expected] |= bit
            return
        self._equal[expected.text] |= bit
        if not expected.is_literal:
            self._patterns.append((expected.required, expected.ignores_case, expected, bit))
        elif expected.ignores_case:
            self._equal_folded[expected.required] |= bit
        else:
            self._equal[expected.required] |= bit

    def _find_passed(self, value: Value) -> int:
        passed = self._equal.get(value, 0)
        if isinstance(value, str):
            folded = fold(value)
            passed |= self._equal_folded.get(folded, 0)
            for required, ignores_case, pattern, bit in self._patterns:
                if required in (folded if ignores_case else value) and pattern.matches(value):
                    passed |= bit
        return passed


def _checks(node_filter: NodeFilter, node_class: str) -> list[_Check] | None:
    """What a node of this class must pass, or None if no such node can."""
    checks: list[_Check] = [("namesTheApp", False)] if node_filter.skips_app_nodes and node_class == "iosAxe" else []
    if node_filter.driver is None:
        return checks
    driver = DRIVERS[node_filter.driver]
    fields: Mapping[str, str]
    if node_class == GENERIC:
        fields = driver.generic_fields
    elif node_class == node_filter.driver:
        fields = {key: key.removesuffix("Regex") for key, _ in node_filter.tests}
        checks += [("accessibilityProjectionOnly", False)] if node_class == "compose" else []
    elif (node_filter.driver, node_class) == ("iosMaestro", "iosAxe") and node_filter.tests:
        fields = BRIDGE_FIELDS
    else:
        return None
    for key, value in node_filter.tests:
        if key not in fields:
            return None
        checks.append((fields[key], compile_pattern(str(value), driver.dialect) if key.endswith("Regex") else value))
    return checks

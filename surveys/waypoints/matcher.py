"""Judges one tree against many waypoints."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from hashlib import sha256
from operator import or_
from typing import Any

import msgspec

from trailsift.surveys.waypoints.definitions import Condition
from trailsift.surveys.waypoints.drivers import DRIVERS, GENERIC
from trailsift.surveys.waypoints.node_filters import NodeFilters
from trailsift.surveys.waypoints.selectors import NodeFilter, Selector
from trailsift.surveys.waypoints.tree import (
    Tree,
    decode_driver_tree,
    decode_generic_tree,
    generic_fields,
    preorder,
)

_REMEMBERED_TREES = 4_096
_REMEMBERED_NODES = 32_768
_REMEMBERED_VERDICTS = 2_048

_decode_detail = msgspec.json.Decoder(dict[str, Any] | None).decode


class UnreadableTreeError(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Miss:
    """Why a screen is not a waypoint: the position of each failed condition, and the nodes found (1 if forbidden)."""

    failed: tuple[tuple[int, int], ...]
    distance: tuple[int, int, int]
    """Required conditions unmet, forbidden ones met, then nodes lacking. The smallest is the nearest."""


@dataclass(frozen=True, eq=False)
class ScreenVerdict:
    """What one screen is. Waypoints are given by position, and each is in exactly one of the three."""

    matched: list[int]
    missed: dict[int, Miss]
    undecided: dict[int, str]


@dataclass(frozen=True, slots=True)
class _Question:
    """A condition in the form that one kind of tree can answer."""

    condition: Condition
    selector: Selector | None
    bit: int
    undecidable: str | None
    """Set when the selector is looser than the condition's, so that only too few results prove anything."""
    drivers: frozenset[str]

    @property
    def is_counted(self) -> bool:
        """Most conditions only ask whether any node passes a filter. The rest need the tree."""
        return self.selector is not None and (self.selector.has_relations or self.condition.min_count > 1)


class Matcher:
    """Matches trees of one kind, the driver's or the generic, against lists of conditions: one list a waypoint."""

    def __init__(self, waypoints: tuple[tuple[Condition, ...], ...], *, generic: bool) -> None:
        self._generic = generic
        self._filter_bits: dict[NodeFilter, int] = {}
        self._selector_bits: dict[int, int] = {}
        self._waypoints = [[self._question(condition) for condition in conditions] for conditions in waypoints]
        self._filters = NodeFilters(list(self._filter_bits))
        self._class_bits = {name: 1 << position for position, name in enumerate(DRIVERS, len(self._filter_bits))}
        self._counted: list[tuple[Selector, int, int]] = []
        # For each waypoint, the only bits and counts that its outcome depends on.
        self._inputs: list[tuple[int, slice]] = []
        for questions in self._waypoints:
            start = len(self._counted)
            self._counted += [
                (q.selector, q.bit, q.condition.min_count) for q in questions if q.selector and q.is_counted
            ]
            relevant = reduce(or_, (question.bit for question in questions), sum(self._class_bits.values()))
            self._inputs.append((relevant, slice(start, len(self._counted))))
        self._outcome_of = lru_cache(_REMEMBERED_NODES)(self._find_outcome)
        self._mask_of = lru_cache(_REMEMBERED_NODES)(self._find_mask)
        self._verdict_of = lru_cache(_REMEMBERED_VERDICTS)(self._find_verdict)
        self._trees: dict[bytes, ScreenVerdict | None] = {}

    def judge(self, text: bytes) -> ScreenVerdict | None:
        """The verdict on a tree given as JSON, or None for the placeholder that stands for no tree."""
        key = sha256(text).digest()
        if key not in self._trees:
            if len(self._trees) >= _REMEMBERED_TREES:
                self._trees.clear()
            try:
                self._trees[key] = self._match(text)
            except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
                raise UnreadableTreeError(str(error).partition(" - at ")[0]) from None
        return self._trees[key]

    def _match(self, text: bytes) -> ScreenVerdict | None:
        nodes = preorder(decode_generic_tree(text) if self._generic else decode_driver_tree(text))
        if len(nodes) == 1 and (self._generic or nodes[0].key() == b"null"):
            return None
        mask_of = self._mask_of
        masks = [mask_of(node.key()) for node in nodes]
        present = reduce(or_, masks)
        tree = Tree(nodes, masks, self._selector_bits)
        counts = [
            min(len(tree.select(selector)), most) if present & bit else 0 for selector, bit, most in self._counted
        ]
        return self._verdict_of(present, tuple(counts))

    def _find_mask(self, key: bytes | tuple[Any, ...]) -> int:
        if isinstance(key, tuple):
            return self._filters.passed_by(GENERIC, generic_fields(key))
        detail = _decode_detail(key) or {}
        node_class = name if (name := str(detail.get("class"))) in DRIVERS else "unknown"
        return self._filters.passed_by(node_class, detail) | self._class_bits.get(node_class, 0)

    def _find_verdict(self, present: int, counts: tuple[int, ...]) -> ScreenVerdict:
        verdict = ScreenVerdict([], {}, {})
        for position, (relevant, counted) in enumerate(self._inputs):
            outcome = self._outcome_of(position, present & relevant, counts[counted])
            if isinstance(outcome, Miss):
                verdict.missed[position] = outcome
            elif outcome:
                verdict.undecided[position] = outcome
            else:
                verdict.matched.append(position)
        return verdict

    def _find_outcome(self, position: int, present: int, counts: tuple[int, ...]) -> Miss | str | None:
        """A miss, why it is undecided, or None for a match. One condition that surely fails outweighs any doubt."""
        strangers = self._strangers(present)
        remaining = iter(counts)
        failed, vetoes, lacking, undecidable = [], 0, 0, None
        for at, question in enumerate(self._waypoints[position]):
            condition = question.condition
            count = next(remaining) if question.is_counted else int(bool(present & question.bit))
            found = count >= condition.min_count
            if condition.undecidable or (found and question.undecidable):
                undecidable = undecidable or condition.undecidable or question.undecidable
            elif not found and not condition.forbidden and (stranger := question.drivers.intersection(strangers)):
                undecidable = undecidable or strangers[min(stranger)]
            elif found == condition.forbidden:
                failed.append((at, count))
                vetoes += condition.forbidden
                lacking += condition.min_count - count
        return Miss(tuple(failed), (len(failed) - vetoes, vetoes, lacking)) if failed else undecidable

    def _strangers(self, present: int) -> dict[str, str]:
        """The drivers that could have captured this screen but did not. Their selectors find nothing on it."""
        if self._generic:
            return {}
        captured = [name for name, bit in self._class_bits.items() if present & bit]
        if not captured:
            return dict.fromkeys(DRIVERS, "the tree was captured by a driver that trailsift does not know")
        return {
            name: f"it is written for {name}, and the tree was captured by {other}"
            for name, driver in DRIVERS.items()
            for other in captured
            if name not in captured and driver.family == DRIVERS[other].family and name != "iosMaestro"
        }

    def _question(self, condition: Condition) -> _Question:
        selector, undecidable = condition.selector, None
        if selector is None or condition.undecidable:
            return _Question(condition, None, 0, None, frozenset())
        if self._generic and (keys := selector.keys_beyond_generic()):
            selector = selector.loosened()
            undecidable = (
                f"it tests {', '.join(keys)}, which only the driver's tree has, and the capture has no such tree"
            )
        for each in selector.walk():
            self._selector_bits[id(each)] = self._filter_bits.setdefault(
                each.node_filter(), 1 << len(self._filter_bits)
            )
        drivers = frozenset(each.driver for each in selector.walk() if each.driver)
        return _Question(condition, selector, self._selector_bits[id(selector)], undecidable, drivers)

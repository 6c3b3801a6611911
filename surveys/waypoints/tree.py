"""A captured tree laid out flat, and the relations between its nodes."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from trailsift.snapshot.trees import Box, driver_box, generic_box
from trailsift.surveys.waypoints.selectors import Selector


class DriverNode(msgspec.Struct, gc=False):
    """Its details and bounds stay undecoded: the first are usually known already, and the second seldom needed."""

    detail: msgspec.Raw = msgspec.field(name="driverDetail", default=msgspec.Raw(b"null"))
    bounds: msgspec.Raw = msgspec.Raw(b"null")
    children: "list[DriverNode] | None" = None

    def key(self) -> bytes:
        return bytes(self.detail)

    def box(self) -> Box | None:
        return driver_box(msgspec.json.decode(self.bounds))


class GenericNode(msgspec.Struct, gc=False, rename="camel"):
    text: str | None = None
    accessibility_text: str | None = None
    hint_text: str | None = None
    resource_id: str | None = None
    class_name: str | None = None
    enabled: bool | None = None
    clickable: bool | None = None
    checked: bool | None = None
    focused: bool | None = None
    scrollable: bool | None = None
    selected: bool | None = None
    password: bool | None = None
    x1: float | None = None
    y1: float | None = None
    x2: float | None = None
    y2: float | None = None
    center_point: str | None = None
    dimensions: str | None = None
    children: "list[GenericNode] | None" = None

    def key(self) -> tuple[Any, ...]:
        return msgspec.structs.astuple(self)[:_GENERIC_DETAILS]

    def box(self) -> Box | None:
        return generic_box(generic_fields(msgspec.structs.astuple(self)))


_GENERIC_DETAILS = GenericNode.__struct_fields__.index("x1")
decode_driver_tree = msgspec.json.Decoder(DriverNode).decode
decode_generic_tree = msgspec.json.Decoder(GenericNode).decode

Node = DriverNode | GenericNode

_ON_SIDE: dict[str, Callable[[Box, Box], bool]] = {
    "below": lambda box, anchor: box[1] >= anchor[3],
    "above": lambda box, anchor: box[3] <= anchor[1],
    "leftOf": lambda box, anchor: box[2] <= anchor[0],
    "rightOf": lambda box, anchor: box[0] >= anchor[2],
}


def generic_fields(values: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(GenericNode.__struct_encode_fields__, values, strict=False))


def preorder(root: Node) -> list[Node]:
    nodes, pending = [], [root]
    while pending:
        node = pending.pop()
        nodes.append(node)
        if node.children:
            pending += node.children[::-1]
    return nodes


class Tree:
    """Nodes are positions in pre-order, so a node's descendants are the range that follows it.

    `masks` has the node filters that each node passes, and `bits` the filter of each selector, by `id`.
    """

    def __init__(self, nodes: list[Node], masks: list[int], bits: Mapping[int, int]) -> None:
        self._nodes, self._masks, self._bits = nodes, masks, bits
        self._boxes: dict[int, Box | None] = {}

    def select(self, selector: Selector) -> list[int]:
        bit = self._bits[id(selector)]
        found = [node for node, mask in enumerate(self._masks) if mask & bit]
        if found and selector.child_of:
            inside = set[int]()
            for parent in self.select(selector.child_of):
                if parent not in inside:
                    inside.update(range(parent + 1, self._ends[parent]))
            found = [node for node in found if node in inside]
        if found and selector.contains_child:
            children = set(self.select(selector.contains_child))
            found = [node for node in found if not children.isdisjoint(self._children(node))]
        for nested in selector.contains_descendants:
            descendants = set(self.select(nested)) if found else set()
            found = [node for node in found if not descendants.isdisjoint(range(node + 1, self._ends[node]))]
        for side, nested in selector.sides:
            anchors = self.select(nested) if found else []
            anchor = self._box(min(anchors, key=self._reading_order)) if anchors else None
            found = [node for node in found if anchor and (box := self._box(node)) and _ON_SIDE[side](box, anchor)]
        if selector.index is None:
            return found
        return sorted(found, key=self._reading_order)[selector.index :][:1] if selector.index >= 0 else []

    @cached_property
    def _ends(self) -> list[int]:
        """For each node, the position after its last descendant."""
        ends = [0] * len(self._nodes)
        for node in reversed(range(len(ends))):
            end = node + 1
            for _ in self._nodes[node].children or ():
                end = ends[end]
            ends[node] = end
        return ends

    def _children(self, node: int) -> Iterator[int]:
        child = node + 1
        while child < self._ends[node]:
            yield child
            child = self._ends[child]

    def _box(self, node: int) -> Box | None:
        if node not in self._boxes:
            self._boxes[node] = self._nodes[node].box()
        return self._boxes[node]

    def _reading_order(self, node: int) -> tuple[bool, int, int]:
        box = self._box(node)
        return (False, box[1], box[0]) if box else (True, 0, 0)

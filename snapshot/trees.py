"""View trees: which one a capture log offers, where its nodes are, and the text they show."""

from collections.abc import Iterator
from typing import Any

from trailsift.snapshot.jsonio import JsonObject, JsonView

DRIVER_TREE = "trailblazeNodeTree"
GENERIC_TREE = "viewHierarchy"

Box = tuple[int, int, int, int]

_SYSTEM_UI = "com.android.systemui"
# A node's fields, and the `source` that each has in `visibleStrings`. No two drivers give one name two meanings.
_SOURCES = {
    "text": "text",
    "label": "text",
    "ariaName": "text",
    "editableText": "editableText",
    "contentDescription": "contentDescription",
    "accessibilityText": "contentDescription",
    "hintText": "hint",
    "placeholder": "hint",
    "stateDescription": "state",
    "error": "error",
    "errorText": "error",
    "title": "title",
    "value": "value",
    "help": "help",
    "tooltipText": "tooltip",
    "labeledByText": "labeledBy",
    "roleDescription": "roleDescription",
    "paneTitle": "paneTitle",
    "customActions": "customAction",
}
TYPED_FIELDS = ("text", "editableText", "value")
_SECURE_TYPES = ("SecureTextField", "AXSecureTextField", "UISecureTextField")


def visible_strings(log: JsonView) -> list[JsonObject] | None:
    """The `visibleStrings` that a capture log's tree implies, in tree order, or None when it has no tree.

    As Trailblaze writes them: whitespace collapsed, one entry per text and source, no system UI and no password values.
    Text that is covered or hidden in place is left out. Text that is scrolled away is kept, as not visible.
    """
    root = log.get(DRIVER_TREE)
    generic = not (isinstance(root, dict) and root)
    if generic:
        root = log.get(GENERIC_TREE)
        # A generic root without children stands for "no tree".
        if not (isinstance(root, dict) and isinstance(root.get("children"), list) and root["children"]):
            return None
    screen = _box(0, 0, log.get("deviceWidth"), log.get("deviceHeight"))
    entries: dict[tuple[str, str], JsonObject] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict):
            continue
        fields = node if generic else node.get("driverDetail")
        if isinstance(fields, dict):
            if fields.get("packageName") == _SYSTEM_UI or _text(fields.get("resourceId")).startswith(f"{_SYSTEM_UI}:"):
                continue
            if not _SOURCES.keys().isdisjoint(fields):
                box = generic_box(node) if generic else driver_box(node.get("bounds"))
                on_screen = _is_on_screen(fields, box, screen)
                if not _is_hidden(fields, on_screen):
                    _add_entries(entries, fields, box, on_screen, node.get("ref"))
        if isinstance(children := node.get("children"), list):
            pending += reversed(children)
    return list(entries.values())


def driver_box(bounds: object) -> Box | None:
    """The corners in the `bounds` of a node of the driver's tree."""
    if not isinstance(bounds, dict):
        return None
    return _box(bounds.get("left", 0), bounds.get("top", 0), bounds.get("right", 0), bounds.get("bottom", 0))


def generic_box(node: JsonView) -> Box | None:
    """The corners of a node of the generic tree, which older logs give as a centre and a size."""
    box = _box(node.get("x1") or 0, node.get("y1") or 0, node.get("x2") or 0, node.get("y2") or 0)
    if box != (0, 0, 0, 0):
        return box
    try:
        x, y = map(int, _text(node.get("centerPoint")).split(","))
        width, height = map(int, _text(node.get("dimensions")).split("x"))
    except ValueError:
        return None
    left, top = x - width // 2, y - height // 2
    return _box(left, top, left + width, top + height)


def _add_entries(
    entries: dict[tuple[str, str], JsonObject], fields: JsonObject, box: Box | None, visible: bool, ref: object
) -> None:
    for text, source in _strings(fields):
        earlier = entries.get((text, source))
        # Of two copies of a string the one on screen is kept, so that `visible` answers "could it be seen?".
        if earlier is None or (visible and "visible" in earlier):
            entry: JsonObject = {"text": text, "source": source}
            if isinstance(ref, str):
                entry["ref"] = ref
            if box:
                entry["bounds"] = list(box)
            if not visible:
                entry["visible"] = False
            entries[text, source] = entry


def _strings(fields: JsonObject) -> Iterator[tuple[str, str]]:
    shows_hint = fields.get("isShowingHintText") is True
    secrets = [fields.get(name) for name in TYPED_FIELDS] if not shows_hint and is_password(fields) else ()
    for name, value in fields.items():
        source = _SOURCES.get(name)
        # AXe gives the system's name for the role, such as "button", which is not on the screen.
        if source is None or value in secrets or (name == "roleDescription" and fields.get("class") == "iosAxe"):
            continue
        for each in value if name == "customActions" and isinstance(value, list) else (value,):
            if isinstance(each, str) and (text := " ".join(each.split())):
                yield text, "hint" if shows_hint and name == "text" else source


def is_password(fields: JsonObject) -> bool:
    return (
        fields.get("isPassword") is True
        or fields.get("password") is True
        or fields.get("type") in _SECURE_TYPES
        or fields.get("role") in _SECURE_TYPES
        or fields.get("subrole") in _SECURE_TYPES
        or fields.get("className") in _SECURE_TYPES
    )


def _is_hidden(fields: JsonObject, on_screen: bool) -> bool:
    # Android's accessibility has one flag for both covered and scrolled away.
    is_covered = on_screen and fields.get("isVisibleToUser") is False
    return is_covered or fields.get("visible") is False or fields.get("isShown") is False


def _is_on_screen(fields: JsonObject, box: Box | None, screen: Box | None) -> bool:
    # Web bounds are page coordinates, which say nothing about the viewport.
    if box is None or screen is None or min(screen[2:]) <= 0 or fields.get("class") == "web":
        return True
    return box[2] > 0 and box[3] > 0 and box[0] < screen[2] and box[1] < screen[3]


def _box(*corners: Any) -> Box | None:
    for corner in corners:
        if type(corner) not in (int, float) or not -(2**31) <= corner < 2**31:
            return None
    left, top, right, bottom = corners
    return int(left), int(top), int(right), int(bottom)


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""

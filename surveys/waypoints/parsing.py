"""Reads one waypoint file. It works on YAML nodes, so that `Yes` and `1.50` stay text and every message has a line."""

from collections.abc import Callable, Collection
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import NoReturn

import yaml

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.text import place_of
from trailsift.snapshot.yaml_nodes import Invalid, NotText, TooDeep, compose, is_null
from trailsift.surveys.waypoints.definitions import Condition, DeviceConditions, Waypoint
from trailsift.surveys.waypoints.drivers import DRIVERS, Value
from trailsift.surveys.waypoints.selectors import MAX_DEPTH, SIDES, Selector

MAX_FILE_BYTES = 1_000_000
MAX_MAPPINGS = 10_000

# Far past where a selector is only left unjudged, and well within the stack.
_MAX_NESTING = 1_000
_PLATFORMS = ("android", "ios", "web", "desktop")
_RESERVED = ("id", "description", "route")
_OLD_SHAPE = ("required", "forbidden", "platforms")
_BLOCK_KEYS = ("required", "forbidden", "route", "example")
_SELECTOR_KEYS = (*DRIVERS, *SIDES, "childOf", "containsChild", "containsDescendants", "index")


def parse_waypoint(path: Path, source: str, app_ids: tuple[str, ...]) -> Waypoint:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(f"{path}: cannot be read (the file is over {MAX_FILE_BYTES:,} bytes)")
        return _Parser(path, source, app_ids).waypoint(compose(content, _MAX_NESTING))
    except (NotText, OSError) as error:
        raise UsageError(f"{path}: cannot be read ({error})") from None
    except (TooDeep, RecursionError):
        raise UsageError(f"{path}: nests too deeply") from None
    except Invalid as error:
        raise UsageError(f"{place_of(str(path), error.line)}: not valid YAML ({error.reason})") from None


class _Parser:
    def __init__(self, path: Path, source: str, app_ids: tuple[str, ...]) -> None:
        self._path, self._source, self._app_ids = path, source, app_ids
        self._warnings: list[str] = []
        self._undecidable: str | None = None
        self._mapping_count = 0

    def waypoint(self, root: yaml.Node | None) -> Waypoint:
        if root is None:
            raise UsageError(f"{self._path}: the file is empty; a waypoint needs an id")
        fields = self._mapping(root, "a waypoint", keep_null=True)
        reserved = {key: self._text(fields[key], key) for key in _RESERVED if not is_null(fields.get(key))}
        if not reserved.get("id", "").strip():
            self._fail(root, "a waypoint needs an id")
        blocks = {}
        if "required" in fields or "forbidden" in fields:
            blocks = dict.fromkeys(self._old_platforms(fields.get("platforms")), self._block(fields))
        for key, node in fields.items():
            if key in (*_RESERVED, *_OLD_SHAPE):
                continue
            if key == "captures" and isinstance(node, yaml.SequenceNode):
                self._warn(node, "captures is ignored")
                continue
            if not (is_null(node) or isinstance(node, yaml.MappingNode)):
                self._fail(node, f"{key} is not one of {', '.join(_RESERVED)}, nor a device classifier with a block")
            if key.strip().lower() in blocks:
                self._fail(node, f"{key} has conditions twice")
            self._undecidable = None
            block = self._block(known := self._known(node, f"the {key} block", _BLOCK_KEYS, essential=_BLOCK_KEYS))
            if self._undecidable and not known:
                block = replace(block, required=(Condition(None, undecidable=self._undecidable),))
            blocks[key.strip().lower()] = block
        if not blocks:
            self._warn(root, "it has no conditions for any device, so it never matches")
        elif not any(block.required or block.forbidden for block in blocks.values()):
            self._warn(root, "it has no conditions, so it matches every screen")
        warnings = tuple(dict.fromkeys(self._warnings))
        return Waypoint(reserved["id"], reserved.get("description", "").strip() or None, self._source, warnings, blocks)

    def _old_platforms(self, node: yaml.Node | None) -> list[str]:
        items = [node] if isinstance(node, yaml.ScalarNode) and not is_null(node) else self._list(node, "platforms")
        if items:
            return [self._text(item, "a platform").strip().lower() for item in items]
        folders = [part.lower() for part in self._path.absolute().parent.parts]
        # Folders above the last `waypoints` belong to the repository, not to the layout.
        inside = folders[-folders[::-1].index("waypoints") - 1 :] if "waypoints" in folders else folders[-1:]
        return [folder for folder in inside if folder in _PLATFORMS][:1] or ["all"]

    def _block(self, fields: dict[str, yaml.Node]) -> DeviceConditions:
        required, forbidden = (
            tuple(self._condition(item, forbidden=key == "forbidden") for item in self._list(fields.get(key), key))
            for key in ("required", "forbidden")
        )
        return DeviceConditions(self._source, required, forbidden, self._app_ids)

    def _condition(self, node: yaml.Node, *, forbidden: bool) -> Condition:
        self._undecidable = None
        fields = self._known(node, "a condition", ("description", "minCount", "selector"), essential={"selector"})
        description = self._text(fields["description"], "description").strip() if "description" in fields else None
        min_count = self._number(fields["minCount"], "minCount") if "minCount" in fields else 1
        if min_count < 1:
            self._fail(fields["minCount"], "minCount must be at least 1; to rule an element out, use forbidden")
        if forbidden and min_count > 1:
            self._warn(fields["minCount"], "minCount is ignored under forbidden, where one match is enough")
        selector = self._selector(fields["selector"], 0) if "selector" in fields else None
        if selector is None and not self._undecidable:
            self._warn(node, f"a condition with no selector {'rules nothing out' if forbidden else 'never holds'}")
        return Condition(selector, forbidden, 1 if forbidden else min_count, description, self._undecidable)

    def _selector(self, node: yaml.Node, depth: int, *, contained: bool = False) -> Selector:
        if depth > MAX_DEPTH:
            self._undecidable = f"its selectors nest more than {MAX_DEPTH} deep"
            self._warn(node, self._undecidable)
            return Selector()
        fields = self._known(node, "a selector", _SELECTOR_KEYS, essential=_SELECTOR_KEYS)
        for key in ("childOf", "index") if contained else ():
            if key in fields:
                self._warn(fields.pop(key), f"{key} is ignored directly inside containsChild and containsDescendants")
        driver, *others = [name for name in DRIVERS if name in fields] or [""]
        for other in others:
            self._warn(fields[other], f"{other} is ignored, because only one driver block counts and {driver} wins")
        descendants = self._list(fields.get("containsDescendants"), "containsDescendants")
        child, parent = fields.get("containsChild"), fields.get("childOf")
        return Selector(
            driver or None,
            self._tests(driver, fields[driver]) if driver else (),
            tuple((side, self._selector(fields[side], depth + 1)) for side in SIDES if side in fields),
            self._selector(parent, depth + 1) if parent else None,
            self._selector(child, depth + 1, contained=True) if child else None,
            tuple(self._selector(item, depth + 1, contained=True) for item in descendants),
            self._number(fields["index"], "index") if "index" in fields else None,
        )

    def _tests(self, driver: str, node: yaml.Node) -> tuple[tuple[str, Value], ...]:
        kinds = DRIVERS[driver].keys
        readers: dict[type, Callable[[yaml.Node, str], Value]] = {str: self._text, bool: self._flag, int: self._number}
        fields = self._known(node, driver, kinds, essential=kinds)
        return tuple((key, readers[kinds[key]](value, key)) for key, value in fields.items())

    def _known(
        self, node: yaml.Node, what: str, valid: Collection[str], essential: Collection[str]
    ) -> dict[str, yaml.Node]:
        """The mapping's valid keys. Trailblaze ignores others, and so do we, but aloud.

        If that leaves none of the `essential` keys, what remains is not what the author meant and cannot be judged.
        """
        fields = self._mapping(node, what)
        unknown = [key for key in fields if key not in valid]
        for key in unknown:
            hint = "".join(f"; did you mean {near}?" for near in get_close_matches(key, valid, n=1))
            if what in DRIVERS and key in _SELECTOR_KEYS:
                hint = f"; move it out, beside {what}"
            self._warn(self._key_node(node, key), f"{key} is ignored inside {what}{hint}")
        if unknown and essential and fields.keys().isdisjoint(essential):
            self._undecidable = f"{what} has only keys that mean nothing there: {', '.join(unknown)}"
        return {key: value for key, value in fields.items() if key in valid}

    def _mapping(self, node: yaml.Node, what: str, *, keep_null: bool = False) -> dict[str, yaml.Node]:
        if is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            self._fail(node, f"{what} must be a mapping of keys to values")
        # Aliases let a small file stand for a huge one.
        self._mapping_count += 1
        if self._mapping_count > MAX_MAPPINGS:
            self._fail(node, f"the file has more than {MAX_MAPPINGS:,} mappings, counting each use of an alias")
        merged: dict[str, yaml.Node] = {}
        fields: dict[str, yaml.Node] = {}
        for key_node, value in node.value:
            key = self._text(key_node, "a key")
            if key == "<<":
                for each in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    merged |= self._mapping(each, "what << merges")
            elif key in fields:
                self._fail(key_node, f"{key} appears twice")
            else:
                fields[key] = value
        return {key: value for key, value in (merged | fields).items() if keep_null or not is_null(value)}

    def _key_node(self, mapping: yaml.Node, key: str) -> yaml.Node:
        return next((key_node for key_node, _ in mapping.value if key_node.value == key), mapping)

    def _list(self, node: yaml.Node | None, what: str) -> list[yaml.Node]:
        if node is None or is_null(node):
            return []
        if not isinstance(node, yaml.SequenceNode):
            self._fail(node, f"{what} must be a list")
        return list(node.value)

    def _text(self, node: yaml.Node, what: str) -> str:
        if not isinstance(node, yaml.ScalarNode):
            self._fail(node, f"{what} must be text; quote it if it starts with [ or {{")
        return str(node.value)

    def _flag(self, node: yaml.Node, what: str) -> bool:
        if not isinstance(node, yaml.ScalarNode) or node.value.lower() not in ("true", "false"):
            self._fail(node, f"{what} must be true or false")
        return str(node.value).lower() == "true"

    def _number(self, node: yaml.Node, what: str) -> int:
        try:
            return int(node.value, 16 if node.value[:2] == "0x" else 10)
        except (TypeError, ValueError):
            self._fail(node, f"{what} must be a whole number")

    def _warn(self, node: yaml.Node, message: str) -> None:
        self._warnings.append(f"{self._source}:{node.start_mark.line + 1}: {message}")

    def _fail(self, node: yaml.Node, message: str) -> NoReturn:
        raise UsageError(f"{self._path}:{node.start_mark.line + 1}: {message}")

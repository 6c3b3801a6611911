"""YAML read as nodes: they keep their line, leave `on` and `1.10` as text, and cost half of what objects do."""

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

MAX_DEPTH = 200
MAX_VALUES = 1_000_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class Invalid(ValueError):
    """A file is not what it should be. The message says where and why."""

    @classmethod
    def at(cls, node: Node, reason: str) -> "Invalid":
        return cls(f"line {node.start_mark.line + 1}: {reason}")


class _Composer(yaml.CBaseLoader):
    """Stops at a depth limit, because libyaml's composer recurses until the process crashes."""

    depth = 0

    def descend_resolver(self, parent: Node | None, index: object) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Invalid(_TOO_DEEP)

    def ascend_resolver(self) -> None:
        self.depth -= 1

    def resolve(self, kind: type[Node], value: object, implicit: object) -> str:
        return ""


def parse(content: bytes) -> Node | None:
    """The root of a file's one document, or None if it has none."""
    try:
        root: Node | None = yaml.compose(content, _Composer)
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Invalid(where + ", ".join(filter(None, (error.context, error.problem)))) from None
    except yaml.reader.ReaderError as error:
        raise Invalid(f"byte {error.position}: {error.reason}; save it as UTF-8 text") from None
    if root is not None and b"&" in content:
        _check_aliases(root)
    return root


def _check_aliases(root: Node) -> None:
    """Applies the limits to the document as its aliases expand it, so that no later walk needs to."""
    pending, count = [(root, 1)], 1
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ScalarNode):
            continue
        children = node.value if isinstance(node, SequenceNode) else [part for pair in node.value for part in pair]
        count += len(children)
        if depth > MAX_DEPTH:
            raise Invalid.at(node, _TOO_DEEP)
        if count > MAX_VALUES:
            raise Invalid(f"with its aliases expanded it has more than {MAX_VALUES:,} values")
        pending.extend((child, depth + 1) for child in children)


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in _NULLS


def text(node: Node | None, what: str) -> str | None:
    if node is None or is_null(node):
        return None
    if not isinstance(node, ScalarNode):
        raise Invalid.at(node, f"{what} must be text")
    return str(node.value)


def items(node: Node | None, what: str) -> list[Node]:
    """The items of a list. A missing or null one is empty."""
    if isinstance(node, SequenceNode):
        return list(node.value)
    if node is None or is_null(node):
        return []
    raise Invalid.at(node, f"{what} must be a list")


def mapping(node: Node | None, what: str, allowed: tuple[str, ...] | None = None) -> dict[str, Node]:
    """The entries of a mapping, with `<<` merged in. A missing or null one is empty."""
    if not isinstance(node, MappingNode):
        if node is None or is_null(node):
            return {}
        raise Invalid.at(node, f"{what} must be a mapping")
    entries: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise Invalid.at(key, f"the keys of {what} must be text")
        if key.value == "<<" and not key.style:
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                merged = mapping(source, what, allowed) | merged
        elif key.value in entries:
            raise Invalid.at(key, f"{what} has the key `{key.value}` twice")
        elif allowed is not None and key.value not in allowed:
            raise Invalid.at(key, f"{what} cannot have `{key.value}`; it takes {', '.join(allowed)}")
        else:
            entries[key.value] = value
    return merged | entries if merged else entries

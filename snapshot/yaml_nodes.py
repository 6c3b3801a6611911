"""The one YAML loader. Nodes keep their line, leave `on` and `1.10` as text, and cost half of what objects do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

MAX_DEPTH = 200
MAX_VALUES = 1_000_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


class Invalid(ValueError):
    """A file is not what it should be. The message says where and why."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason if line is None else f"line {line}: {reason}")
        self.reason = reason
        self.line = line

    @classmethod
    def at(cls, node: Node, reason: str) -> "Invalid":
        return cls(reason, node.start_mark.line + 1)


class TooDeep(Invalid):
    pass


class NotText(Invalid):
    pass


if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeLoader as _SafeLoader
else:
    from yaml import SafeLoader as _SafeLoader


class _Loader(_SafeLoader):
    """Stops at a depth limit, because libyaml's composer recurses until the process crashes."""

    levels_left = MAX_DEPTH

    def descend_resolver(self, parent: Node | None, index: object) -> None:
        self.levels_left -= 1
        if self.levels_left < 0:
            raise TooDeep(_TOO_DEEP)

    def ascend_resolver(self) -> None:
        self.levels_left += 1


class _UntaggedLoader(_Loader):
    def resolve(self, kind: type[Node], value: object, implicit: object) -> str:
        return ""


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        # Newer versions of libyaml have a limit of their own, which their look-ahead reaches first.
        if "nesting depth" in (error.problem or ""):
            raise TooDeep(_TOO_DEEP, line) from None
        raise Invalid(", ".join(filter(None, (error.context, error.problem))), line) from None
    except yaml.reader.ReaderError as error:
        raise NotText(f"byte {error.position}: {error.reason}; save it as UTF-8 text") from None
    except RecursionError:
        raise TooDeep(_TOO_DEEP) from None


def compose(content: bytes, max_depth: int = MAX_DEPTH) -> Node | None:
    """The root of a file's one document, or None if it has none. Its aliases may make it endless."""
    with _our_errors():
        loader = _UntaggedLoader(content)
        loader.levels_left = max_depth
        return loader.get_single_node()


def parse(content: bytes) -> Node | None:
    """Like `compose`, and safe to walk whole."""
    root = compose(content)
    if root is not None and b"&" in content:
        _check_aliases(root)
    return root


def load(content: bytes) -> object:
    """The document as Python's own values."""
    with _our_errors():
        return yaml.load(content, _Loader)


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
            raise TooDeep.at(node, _TOO_DEEP)
        if count > MAX_VALUES:
            raise Invalid(f"with its aliases expanded it has more than {MAX_VALUES:,} values")
        pending.extend((child, depth + 1) for child in children)


def is_null(node: Node | None) -> bool:
    return node is None or (isinstance(node, ScalarNode) and not node.style and node.value in _NULLS)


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

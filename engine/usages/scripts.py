"""What one TypeScript or JavaScript file imports, and the names it might call as tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_TYPESCRIPT = (".ts", ".mts", ".cts")
CODE_SUFFIXES = (*_TYPESCRIPT, ".tsx", ".js", ".mjs", ".cjs", ".jsx")

_QUERY = """
(import_statement) @statement
(export_statement source: (_)) @statement
(call_expression function: (import)) @call
((call_expression function: (identifier) @function) @call (#eq? @function "require"))
[(identifier) (shorthand_property_identifier)] @name
(comment) @comment
[(ERROR) (MISSING)] @error
"""
_METHOD_CALL = re.compile(r"\.\s*([\w$]+)\s*(?:!|\?\.)?\s*[(<]")
_QUOTED_NAME = re.compile(r"""(["'`])([^\s"'`]+)\1(?=\s*(?:[,)\]]|as\s))""")
_TYPE_POSITIONS = ("type_annotation", "type_alias_declaration", "type_arguments", "type_query")


@dataclass(frozen=True, slots=True)
class Import:
    specifier: str
    is_require: bool = False
    optional: bool = False
    """It is inside `try`, so the script expects that it may be missing."""
    unused: bool = False
    """None of its names is used as a value, so TypeScript drops it unless configured not to."""


@dataclass(frozen=True, slots=True)
class Script:
    imports: list[Import]
    mentions: frozenset[str]
    problems: list[str]


@cache
def _grammar(with_jsx: bool) -> tuple[Parser, Query]:
    grammar = tree_sitter_typescript.language_tsx if with_jsx else tree_sitter_typescript.language_typescript
    language = Language(grammar())
    return Parser(language), Query(language, _QUERY)


def read_script(content: bytes, suffix: str) -> Script:
    parser, query = _grammar(suffix not in _TYPESCRIPT)
    found = QueryCursor(query).captures(parser.parse(content).root_node)
    statements, calls, names, comments, errors = (
        sorted(found.get(kind, []), key=lambda node: node.start_byte)
        for kind in ("statement", "call", "name", "comment", "error")
    )
    problems = [f"line {_line(error)} cannot be parsed" for error in errors if not _is_newer_syntax(error)][:1]
    drops_unused = suffix in (*_TYPESCRIPT, ".tsx")
    used = {name.text for name in names if not _binds_import(name)} if drops_unused else None
    imports = [found_import for statement in statements if (found_import := _static_import(statement, used))]
    for call in calls:
        ancestors = {node.type for node in _ancestors(call)}
        if not ancestors.isdisjoint(_TYPE_POSITIONS):
            continue
        if (specifier := _literal_argument(call)) is None:
            problems.append(f"line {_line(call)} imports a path that is built at run time")
        else:
            is_require = call.children[0].type == "identifier"
            imports.append(Import(specifier, is_require, optional="try_statement" in ancestors))
    return Script(imports, _mentions(content, comments), problems)


def _static_import(statement: Node, used: set[bytes | None] | None) -> Import | None:
    """None for `import type` and `export type`, which leave no code behind."""
    if any(child.text == b"type" and child.type in ("type", "ERROR") for child in statement.children):
        return None
    clause = statement.named_children[0]
    is_require = clause.type == "import_require_clause"
    source = (clause if is_require else statement).child_by_field_name("source")
    if source is None:
        return None
    unused = used is not None and clause.type == "import_clause" and used.isdisjoint(_identifiers(clause))
    return Import(_text(source)[1:-1], is_require, unused=unused)


def _identifiers(node: Node) -> Iterator[bytes | None]:
    for child in node.named_children:
        if child.type == "identifier":
            yield child.text
        else:
            yield from _identifiers(child)


def _binds_import(name: Node) -> bool:
    parent = name.parent
    return parent is not None and parent.type in ("import_clause", "import_specifier", "namespace_import")


def _literal_argument(call: Node) -> str | None:
    arguments = call.child_by_field_name("arguments")
    first = next((node for node in arguments.named_children if node.type != "comment"), None) if arguments else None
    if first is None or first.type not in ("string", "template_string"):
        return None
    return None if any(part.type == "template_substitution" for part in first.children) else _text(first)[1:-1]


def _is_newer_syntax(error: Node) -> bool:
    """Valid TypeScript that the grammar lacks, and that hides no import: `export type *` and `<in out T>`."""
    parent = error.parent.type if error.parent else None
    return parent == "type_parameters" or (parent == "export_statement" and error.text == b"type")


def _mentions(content: bytes, comments: list[Node]) -> frozenset[str]:
    starts = [0, *(comment.end_byte for comment in comments)]
    ends = [*(comment.start_byte for comment in comments), len(content)]
    code = b" ".join(content[start:end] for start, end in zip(starts, ends, strict=True)).decode(errors="replace")
    return frozenset([*_METHOD_CALL.findall(code), *(name for _, name in _QUOTED_NAME.findall(code))])


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent is not None:
        node = node.parent
        yield node


def _line(node: Node) -> int:
    return node.start_point[0] + 1


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")

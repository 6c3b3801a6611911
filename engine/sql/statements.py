"""What a SQL statement mentions, so that only the views and payloads it needs are set up."""

import json
import re
from functools import cached_property
from itertools import pairwise
from typing import Any

import duckdb

from trailsift.engine.sql.macros import MACROS, Macro
from trailsift.engine.sql.tables import INTERNAL, TABLES, costly_columns
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.schema import Table

Node = dict[str, Any]
_WORD = re.compile(r"\w+")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_LISTS_TABLES = re.compile(r"\b(show|information_schema|duckdb_(views|columns)|sqlite_master)\b", re.IGNORECASE)


def split(connection: duckdb.DuckDBPyConnection, sql: str) -> list["Statement"]:
    if _NOT_TEXT.search(sql):
        raise UsageError("The query is not UTF-8 text. Save it as UTF-8.")
    parsed = connection.extract_statements(sql)
    if not parsed:
        raise UsageError("The query is empty. Try: SELECT * FROM sessions")
    return [Statement(connection, _trimmed(each.query), each.type == duckdb.StatementType.SELECT) for each in parsed]


def tokens(sql: str) -> list[tuple[duckdb.token_type | None, str]]:
    """Each token's kind, and its text with the space that follows."""
    data = sql.encode()
    found = [*duckdb.tokenize(sql), (len(data), None)]
    return [(kind, data[start:end].decode(errors="replace")) for (start, kind), (end, _) in pairwise(found)]


def is_complete(sql: str) -> bool:
    """Whether the text ends with a semicolon that is outside any string or comment."""
    code = [(kind, text.strip()) for kind, text in tokens(sql) if kind != duckdb.token_type.comment]
    return bool(code) and code[-1] == (duckdb.token_type.operator, ";")


def _trimmed(sql: str) -> str:
    """The statement without its closing semicolon and comments, so that it can be a subquery."""
    found = tokens(sql)
    while found and (found[-1][0] == duckdb.token_type.comment or not found[-1][1].strip().strip(";")):
        sql = sql.removesuffix(found.pop()[1])
    return sql


class Statement:
    def __init__(self, connection: duckdb.DuckDBPyConnection, text: str, is_select: bool) -> None:
        self.text = text
        self.is_select = is_select
        self._connection = connection
        # Strings count too, as in query_table('network').
        words = set(_WORD.findall(text.lower()))
        self.macros: list[Macro] = [macro for macro in MACROS if macro.name in words]
        words.update(table for macro in self.macros for table in macro.tables)
        self.lists_tables = bool(_LISTS_TABLES.search(text))
        self.tables: list[Table] = [table for table in TABLES.values() if table.name in words or self.lists_tables]
        self.tables += [table for table in INTERNAL if table.name in words]

    @cached_property
    def names(self) -> set[str]:
        """The words outside strings and comments."""
        kinds = (duckdb.token_type.identifier, duckdb.token_type.keyword)
        return {word for kind, text in tokens(self.text) if kind in kinds for word in _WORD.findall(text.lower())}

    @cached_property
    def _parsed(self) -> tuple[Node | None, list[Node]]:
        nodes: list[Node] = []

        def collect(node: Node) -> Node:
            nodes.append(node)
            return node

        [(text,)] = self._connection.execute("SELECT json_serialize_sql(?::VARCHAR)", [self.text]).fetchall()
        document = json.loads(text, object_hook=collect)
        return (None, []) if document["error"] else (document["statements"][0]["node"], nodes)

    @property
    def tree(self) -> Node | None:
        """DuckDB's parse tree, which only a SELECT has."""
        return self._parsed[0]

    @cached_property
    def nodes(self) -> list[Node]:
        nodes = self._parsed[1]
        # ORDER BY ALL parses as a star, but reads nothing beyond the select list.
        sort_keys = {id(order["expression"]) for node in nodes for order in node.get("orders", ())}
        return [node for node in nodes if not (id(node) in sort_keys and node["class"] == "STAR" and not node["expr"])]

    def heavy_columns_read(self, table: Table) -> frozenset[str]:
        """The table's heavy columns that the statement may read. Too many costs only time."""
        heavy = costly_columns(table)
        if not heavy or heavy <= self.names:
            return heavy
        if self._reads_unnamed_columns or any(node.get("class") == "STAR" for node in self.nodes):
            return heavy
        return heavy & self.names

    @property
    def has_outermost_star(self) -> bool:
        """Whether the result's columns come from a plain `*`, and nothing else depends on which columns there are."""
        return self.tree is not None and _selects_star(self.tree) and not self._reads_unnamed_columns

    @cached_property
    def _reads_unnamed_columns(self) -> bool:
        tables = [node for node in self.nodes if node.get("type") in ("BASE_TABLE", "SUBQUERY") and "sample" in node]
        rows = {node.get(key, "").lower() for node in tables for key in ("table_name", "alias")}
        return self.tree is None or any(
            (node.get("class") == "COLUMN_REF" and node["column_names"][-1].lower() in rows)
            or (node.get("class") == "STAR" and (node["columns"] or node["expr"]))
            or node.get("class") == "POSITIONAL_REFERENCE"
            or node.get("ref_type") == "NATURAL"
            or node.get("type") == "PIVOT"
            or (node.get("type") == "BASE_TABLE" and node["column_name_alias"])
            or node.get("function_name") == "query"
            for node in self.nodes
        )


def _selects_star(query: Node) -> bool:
    if query["type"] == "SET_OPERATION_NODE":
        return any(map(_selects_star, query["children"]))
    return any(item["class"] == "STAR" for item in query.get("select_list", ()))

"""The one place that writes values and names into SQL."""

import re

_STRINGS = re.compile("'[^']*'")
_WORDS = re.compile(r"\w+")


def literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    # The parser stops at a NUL.
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def words_in(sql: str) -> set[str]:
    """In lower case, at least every name that the SQL mentions."""
    return set(_WORDS.findall(_STRINGS.sub(" ", sql).lower()))


def file_literal(path: str) -> str:
    """A path for DuckDB's readers, which take `*`, `?` and `[` for a pattern."""
    return literal("".join(f"[{character}]" if character in "*?[" else character for character in path))

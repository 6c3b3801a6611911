"""The operation of a GraphQL request, which its path does not tell. Python and SQL find it by the same patterns."""

import re

from trailsift.snapshot.sqltext import literal

_NAME = r"([A-Za-z_]\w*)"
_SPACE = r"(?:[ \t\r\n]|\\[nrt])"
_DEFINITION = rf"(?:query|mutation|subscription){_SPACE}+{_NAME}{_SPACE}*[({{@]"
_IN_QUERY = rf"(?:^|&)operationName={_NAME}"
# In order of trust. A document with no `operationName` has one operation, which fragments may precede.
_IN_BODY = (
    rf'"operationName"{_SPACE}*:{_SPACE}*"{_NAME}"',
    rf'(?:^|"query"{_SPACE}*:{_SPACE}*"){_SPACE}*(?:fragment [^"]*?\}}{_SPACE}*)?{_DEFINITION}',
)


def operation_of(query: str | None, body: str | None) -> str | None:
    """The name in a request's query string or body. Of a batch of operations, the first."""
    searches = [(_IN_QUERY, query), *((pattern, body) for pattern in _IN_BODY)]
    matches = (re.search(pattern, text, re.ASCII) for pattern, text in searches if text)
    return next((match[1] for match in matches if match), None)


def operation_sql(query: str, body: str) -> str:
    searches = [(_IN_QUERY, query), *((pattern, body) for pattern in _IN_BODY)]
    names = (f"nullif(regexp_extract({text}, {literal(pattern)}, 1), '')" for pattern, text in searches)
    return f"coalesce({', '.join(names)})"

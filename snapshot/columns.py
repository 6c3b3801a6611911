"""The forms in which readers hand over a table's rows. Those that are not lists spare a Python object for each cell."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from trailsift.snapshot.rows import Row

# A row with this key stands for many: its value is an Arrow struct array of the columns in which they differ.
EACH = "each"
# Beside columns, this lists their rows' positions in the order that the table is to have them.
ORDER = "order"
# In a bundle's tables, the number of the member that each row belongs to.
MEMBER = "member"


class Same(NamedTuple):
    """A column of a bundle in which every row has this value."""

    value: Any


class Repeats:
    """A column in which each value is repeated so many times."""

    def __init__(self, values: list[str], counts: list[int]) -> None:
        self.values = values
        self.counts = counts

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(repeat, self.values, self.counts))


class JsonLines:
    """A column of compact JSON in which a newline ends each value. An empty line is NULL."""

    def __init__(self, encoded: bytes) -> None:
        self.encoded = encoded

    def __iter__(self) -> Iterator[str | None]:
        return (line or None for line in self.encoded.decode().split("\n")[:-1])


# By column a list, Repeats or JsonLines, or in a bundle a list or Same. Columns that are left out are NULL. A heavy
# column is a list, of values, of functions that load them, or of DROPPED.
Columns = dict[str, Any]
# A table's rows for one session.
Records = list[Row] | Columns

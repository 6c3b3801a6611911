"""Where in a query DuckDB found an error.

Its own mark counts the lines of whatever the query was wrapped in, and gives a tab no width.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from trailsift.snapshot.errors import UsageError

_MARK = re.compile(r"\n\n(?P<label>LINE (?P<number>\d+): )(?P<excerpt>.*)\n(?P<indent> *)(?P<carets>\^+)\Z")
_LINE_BREAK = re.compile(r"\r\n?|\n")
_ELLIPSIS = "..."


class PlacedError(UsageError):
    """`query[start:end]` is at fault. The message is the reason, and then that line with carets under it."""

    def __init__(self, message: str, reason: str = "", start: int = 0, end: int = 0) -> None:
        super().__init__(message)
        self.reason, self.start, self.end = reason, start, end


@contextmanager
def placing_errors(sql: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if isinstance(error, PlacedError) or not (mark := _MARK.search(str(error))):
            raise
        raise _placed(sql, mark) from None


def _placed(sql: str, mark: re.Match[str]) -> UsageError:
    """A mark that cannot be found in the query for certain is left out."""
    from rich.cells import cell_len

    reason, excerpt = mark.string[: mark.start()], mark["excerpt"]
    column = len(mark["indent"]) - len(mark["label"])
    widths = [cell_len(excerpt[:length].replace("\t", "")) for length in range(len(excerpt) + 1)]
    first = max(length for length, width in enumerate(widths) if width <= max(column, 0))
    last = next((length for length, width in enumerate(widths) if width >= column + len(mark["carets"])), len(excerpt))

    text = excerpt.removeprefix(_ELLIPSIS).removesuffix(_ELLIPSIS)
    shift = len(_ELLIPSIS) * excerpt.startswith(_ELLIPSIS)
    starts = [found.start() - shift + first for found in re.finditer(f"(?={re.escape(text)})", sql)] if text else []
    places = [(len(_LINE_BREAK.findall(sql, 0, start)) + 1, start) for start in starts]
    # These are found before the query is wrapped.
    if len(places) > 1 and reason.startswith(("Parser", "Binder", "Catalog")):
        places = [place for place in places if place[0] == int(mark["number"])]
    if len(places) != 1:
        return UsageError(reason)
    [(number, start)] = places
    label, shown = f"LINE {number}: ", excerpt.replace("\t", " ")
    carets = " " * cell_len(label + shown[:first]) + "^" * max(1, cell_len(shown[first:last]))
    return PlacedError(f"{reason}\n\n{label}{shown}\n{carets}", reason, start, start + last - first)

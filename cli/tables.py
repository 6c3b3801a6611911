"""Rows as aligned text, for every command that prints a table."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from trailsift.snapshot.text import one_line

_GAP = "  "


def terminal_width() -> int | None:
    """None in a pipe, where lines may be of any length."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


class TextTable:
    def __init__(self, headers: Sequence[str], rows: Iterable[Iterable[str]], to_the_right: Sequence[bool]) -> None:
        self._rows = [[one_line(cell).replace("\t", " ") for cell in row] for row in (headers, *rows)]
        self._to_the_right = to_the_right
        self._widths = [max(map(_width, column)) for column in zip(*self._rows, strict=True)]

    def fits(self, width: int | None) -> bool:
        return width is None or _line_width(self._widths) <= width

    def lines(self, width: int | None) -> list[str]:
        """The rows under their headers. The widest columns wrap, as far as it takes to fit."""
        widths = list(self._widths)
        if width is not None:
            widths = [min(each, width) for each in widths]
            while _line_width(widths) > width and max(widths) > 1:
                widths[widths.index(max(widths))] -= 1
        headers, *rows = self._rows
        return [
            _GAP.join(map(_padded, pieces, widths, self._to_the_right)).rstrip()
            for row in (headers, ["─" * each for each in widths], *rows)
            for pieces in zip_longest(*map(_wrapped, row, widths), fillvalue="")
        ]

    def blocks(self) -> list[str]:
        """Each row as a block with a line for each column, which keeps long values whole."""
        headers, *rows = self._rows
        name_width = max(map(_width, headers))
        names = [_padded(name, name_width, False) for name in headers]
        blocks = ([f"{name}{_GAP}{cell}" for name, cell in zip(names, row, strict=True)] for row in rows)
        return [line for block in blocks for line in ("", *block)][1:]


def _line_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return [text]
    from rich.cells import chop_cells

    # textwrap counts characters, and some take two cells.
    return [piece for line in textwrap.wrap(text, width, break_on_hyphens=False) for piece in chop_cells(line, width)]


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding

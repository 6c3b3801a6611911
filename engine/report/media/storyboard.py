"""A run as one grid of numbered screenshots under its steps' titles: a WebP picture, and its twin in HTML."""

from base64 import b64encode
from collections.abc import Iterator
from html import escape
from io import BytesIO
from itertools import groupby
from typing import NamedTuple

from PIL import Image, ImageDraw

from trailsift.engine.report.media import drawing
from trailsift.engine.report.media.drawing import INK, MUTED, PAGE, font, wrap, write
from trailsift.engine.report.media.frames import Frame
from trailsift.snapshot.errors import TrailsiftError

WEBP_LIMIT = 16_383
_CELL_WIDTHS = range(300, 139, -20)
_MOST_CAPTION_LINES = 20
_GAP, _TOP, _CHIP_ROW, _CAPTION_PITCH, _TITLE_PITCH = 20, 76, 30, 15, 22

_TWIN = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ max-width: {width}px; margin: 20px auto; padding: 0 20px; font: 14px system-ui, sans-serif }}
section {{ display: grid; grid-template-columns: repeat({columns}, minmax(0, 1fr)); gap: 20px }}
figure {{ margin: 0 }} img {{ max-width: 100% }} pre {{ white-space: pre-wrap; overflow-wrap: anywhere }}
</style>
<h1>{title}</h1>
<p>{subtitle}</p>
{steps}
</html>
"""


class _Cell(NamedTuple):
    number: int
    frame: Frame
    caption: str


def default_columns(frames: list[Frame]) -> int:
    wide = sum(frame.size[0] >= 1.2 * frame.size[1] for frame in frames)
    return 3 if wide * 2 > len(frames) else 4


def _steps(frames: list[Frame], with_yaml: bool) -> list[tuple[str, list[_Cell]]]:
    def caption(frame: Frame) -> str:
        lines = ((with_yaml and frame.tool_yaml) or frame.action_name).split("\n")
        return "\n".join(lines if len(lines) <= _MOST_CAPTION_LINES else [*lines[: _MOST_CAPTION_LINES - 1], "…"])

    cells = [_Cell(number, frame, caption(frame)) for number, frame in enumerate(frames, 1)]
    return [(title, list(group)) for title, group in groupby(cells, lambda cell: cell.frame.step)]


class _Group(NamedTuple):
    """Cells of one step that stand next to each other."""

    title: str
    column: int
    cells: list[_Cell]


def _rows(steps: list[tuple[str, list[_Cell]]], columns: int) -> Iterator[list[_Group]]:
    """A step starts a new row unless all of it fits in what is left of the last."""
    row: list[_Group] = []
    used = 0
    for title, cells in steps:
        for start in range(0, len(cells), columns):
            part = cells[start : start + columns]
            if used + len(part) > columns:
                yield row
                row, used = [], 0
            row.append(_Group("" if start else title, used, part))
            used += len(part)
    yield row


def _lay_out(rows: list[list[_Group]], width: int, sheet: Image.Image | None = None) -> int:
    """The height of the storyboard with cells of this width. Given a sheet, it is drawn as well."""
    bold, mono, y = font("bold", 15), font("mono", 11), _TOP
    draw = sheet and ImageDraw.Draw(sheet)
    for row in rows:
        spans = [len(group.cells) * (width + _GAP) - _GAP for group in row]
        titles = [wrap(group.title, bold, span, 3) for group, span in zip(row, spans, strict=True)]
        top = y + max(map(len, titles)) * _TITLE_PITCH + 10
        tallest = max(drawing.height_at(cell.frame, width) for group in row for cell in group.cells)
        below, most_lines = top + tallest + 8, 1
        for group, span, title in zip(row, spans, titles, strict=True):
            left = _GAP + group.column * (width + _GAP)
            if draw:
                draw.line((left, top - 6, left + span, top - 6), fill=drawing.ACCENT, width=2)
                write(draw, left, top - 10 - len(title) * _TITLE_PITCH, title, bold, INK, _TITLE_PITCH)
            for place, cell in enumerate(group.cells):
                x, caption = left + place * (width + _GAP), wrap(cell.caption, mono, width, _MOST_CAPTION_LINES)
                most_lines = max(most_lines, len(caption))
                if sheet and draw:
                    sheet.paste(drawing.marked(cell.frame, (width, tallest)), (x, top))
                    drawing.source_chips(
                        draw, drawing.chip(draw, x, below, str(cell.number), INK, 10), below, cell.frame, 10
                    )
                    write(draw, x, below + _CHIP_ROW - 6, caption, mono, INK, _CAPTION_PITCH)
        y = below + _CHIP_ROW + most_lines * _CAPTION_PITCH + _GAP
    return y


def _webp(image: Image.Image) -> bytes:
    encoded = BytesIO()
    image.save(encoded, "WEBP", quality=82)
    return encoded.getvalue()


def storyboard(frames: list[Frame], title: str, subtitle: str, columns: int, with_yaml: bool) -> bytes:
    rows = list(_rows(_steps(frames, with_yaml), columns))
    for width in _CELL_WIDTHS:
        if (height := _lay_out(rows, width)) <= WEBP_LIMIT:
            break
    else:
        raise TrailsiftError(
            f"A storyboard of {len(frames):,} screens would be {height:,} pixels tall, and WebP stops at "
            f"{WEBP_LIMIT:,}. Try more --storyboard-columns, or --no-storyboard-yaml."
        )
    sheet = Image.new("RGB", (columns * (width + _GAP) + _GAP, height), PAGE)
    for words, face, y, colour in ((title, font("bold", 20), 14, INK), (subtitle, font("plain", 13), 42, MUTED)):
        write(ImageDraw.Draw(sheet), _GAP, y, wrap(words, face, sheet.width - 2 * _GAP, 1), face, colour, 0)
    _lay_out(rows, width, sheet)
    return _webp(sheet)


def storyboard_twin(frames: list[Frame], title: str, subtitle: str, columns: int, with_yaml: bool) -> bytes:
    """The same cells as a page, whose text can be searched and copied."""

    def figure(cell: _Cell) -> str:
        picture = b64encode(_webp(drawing.marked(cell.frame, (450, drawing.height_at(cell.frame, 450))))).decode()
        chips = f"{cell.number} · {'AI' if cell.frame.by_llm else 'REC'}{' · FAILED' * cell.frame.failed}"
        return (
            f'<figure><img alt="Screen {cell.number}" src="data:image/webp;base64,{picture}">'
            f"<figcaption><b>{chips}</b><pre>{escape(cell.caption)}</pre></figcaption></figure>"
        )

    steps = "\n".join(
        f"<h2>{escape(step)}</h2><section>{''.join(map(figure, cells))}</section>"
        for step, cells in _steps(frames, with_yaml)
    )
    fields = {"title": escape(title), "subtitle": escape(subtitle), "width": columns * 320, "columns": columns}
    return _TWIN.format(steps=steps, **fields).encode()

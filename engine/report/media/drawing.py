"""What the storyboard and the animation both draw: text, chips, and a screenshot with its mark."""

import math
from functools import cache

from PIL import Image, ImageDraw, ImageFont, ImageOps

from trailsift.engine.report.media.frames import Frame
from trailsift.snapshot.text import printable

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

PAGE, SURFACE, LINE, INK, MUTED = "#f5f6f8", "#ffffff", "#d5dae2", "#19202b", "#5c6778"
ACCENT, RED, GREEN, PINK = "#3b50d1", "#c32a36", "#14774a", "#f0398b"

_FACES = {
    "plain": ("DejaVuSans.ttf", "Arial.ttf", "arial.ttf"),
    "bold": ("DejaVuSans-Bold.ttf", "Arial Bold.ttf", "arialbd.ttf"),
    "mono": ("DejaVuSansMono.ttf", "Menlo.ttc", "consola.ttf"),
}


@cache
def font(face: str, size: int) -> Font:
    """A system font where there is one, since Pillow's own has little beyond ASCII."""
    for name in _FACES[face]:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


def wrap(words: str, face: Font, width: float, most_lines: int) -> list[str]:
    """Lines that fit a width, broken at spaces where possible. The last ends in an ellipsis if anything is cut."""
    lines: list[str] = []
    rest = printable(words[: 400 * most_lines]).expandtabs(2)
    while rest and len(lines) < most_lines:
        end = 1
        while end < len(rest) and rest[end] != "\n" and face.getlength(rest[: end + 1]) <= width:
            end += 1
        if end < len(rest) and rest[end] != "\n" and (space := rest.rfind(" ", end // 2, end + 1)) > 0:
            end = space
        lines.append(rest[:end].strip("\n"))
        rest = rest[end + 1 :] if rest[end : end + 1] in (" ", "\n") else rest[end:]
    if rest:
        lines[-1] = f"{lines[-1][:-2]}…"
    return lines


def write(draw: ImageDraw.ImageDraw, x: float, y: float, lines: list[str], face: Font, fill: str, pitch: int) -> None:
    for number, line in enumerate(lines):
        draw.text((x, y + number * pitch), line, font=face, fill=fill)


def chip(draw: ImageDraw.ImageDraw, x: float, y: float, words: str, colour: str, size: int) -> float:
    """Returns where the next thing on the line starts."""
    face = font("bold", size)
    right = x + face.getlength(words) + size
    draw.rounded_rectangle((x, y, right, y + size * 1.7), size / 2.5, fill=colour)
    draw.text(((x + right) / 2, y + size * 0.85), words, font=face, fill=SURFACE, anchor="mm")
    return right + size / 2


def source_chips(draw: ImageDraw.ImageDraw, x: float, y: float, frame: Frame, size: int) -> float:
    x = chip(draw, x, y, "AI" if frame.by_llm else "REC", ACCENT if frame.by_llm else MUTED, size)
    return chip(draw, x, y, "FAILED", RED, size) if frame.failed else x


def _mark(image: Image.Image, kind: str, points: list[float], device_size: tuple[int, int]) -> None:
    def scaled(x: float, y: float) -> tuple[float, float]:
        return min(2, max(-1, x / device_size[0])) * image.width, min(2, max(-1, y / device_size[1])) * image.height

    draw = ImageDraw.Draw(image, "RGBA")
    unit = max(4, min(image.size) / 18)
    stroke = max(2, round(unit / 5))
    if kind == "swipe":
        (x1, y1), (x2, y2) = scaled(*points[:2]), scaled(*points[2:])
        back = math.atan2(y1 - y2, x1 - x2)
        wings = [(x2 + math.cos(back + turn) * unit, y2 + math.sin(back + turn) * unit) for turn in (0.5, -0.5)]
        for start in ((x1, y1), *wings):
            draw.line((start, (x2, y2)), fill=PINK, width=stroke + 1)
    else:
        centre, colour = scaled(*points), {"unmet": RED, "met": GREEN}.get(kind, PINK)
        draw.circle(centre, unit, fill=f"{colour}40", outline=colour, width=stroke)
        draw.circle(centre, unit / 5, fill=colour)


def marked(frame: Frame, box: tuple[int, int]) -> Image.Image:
    """The frame's screenshot scaled to fit a box, with its tap, swipe or assertion drawn on it."""
    image = ImageOps.contain(frame.image(), box, Image.Resampling.LANCZOS)
    if frame.mark and frame.device_size:
        _mark(image, *frame.mark, frame.device_size)
    ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), outline=LINE)
    return image


def height_at(frame: Frame, width: int) -> int:
    """No screen is drawn more than three times as tall as it is wide; a long page is narrowed instead."""
    return max(1, min(3 * width, round(width * frame.size[1] / frame.size[0])))

"""Wireframe PNGs of the invented screens: one rounded block a view, one bar a word."""

import struct
import zlib
from collections import defaultdict
from functools import cache
from math import sqrt

from trailsift.engine.demo.screens import HEIGHT, WIDTH, Box, View, lay_out

_COLOURS = {
    "cream": "f7f1e8",
    "white": "ffffff",
    "espresso": "3b2a22",
    "caramel": "c98a4b",
    "foam": "ecdcc5",
    "green": "2f7a5b",
    "red": "c9443a",
    "grey": "a89c92",
}
# Each style's fill and the colour of its text.
_STYLES = {
    "toolbar": ("espresso", None),
    "title": (None, "cream"),
    "hero": ("caramel", "white"),
    "text": (None, "espresso"),
    "value": (None, "caramel"),
    "field": ("white", "grey"),
    "row": ("white", None),
    "banner": ("red", "white"),
    "button": ("green", "white"),
    "tabs": ("foam", None),
    "tab": (None, "espresso"),
}
_PALETTE_INDEX = {name: bytes([position]) for position, name in enumerate(_COLOURS)}


@cache
def screenshot(screen: str) -> bytes:
    rows = [bytearray(WIDTH) for _ in range(HEIGHT)]
    for view in lay_out(screen, defaultdict(lambda: "lorem")).walk():
        fill, ink = _STYLES.get(view.style, (None, None))
        left, top, right, _ = view.box
        if fill:
            _fill(rows, view.box, fill, radius=0 if right - left == WIDTH else 14)
        if view.style == "row":
            _fill(rows, (left + 12, top + 12, left + 52, top + 52), "foam", radius=20)
        if ink:
            _write(rows, view, ink)
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 3, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = (b"IHDR" + header, b"PLTE" + bytes.fromhex("".join(_COLOURS.values())), b"IDAT" + pixels, b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def _write(rows: list[bytearray], view: View, ink: str) -> None:
    left, top, right, bottom = view.box
    letter, half = (11, 8) if view.style in ("title", "hero") else (7, 5)
    middle = (top + bottom) // 2
    if view.style in ("button", "tab", "hero"):
        left = max(left, (left + right - len(view.text) * letter) // 2)
    elif view.style in ("field", "banner"):
        left += 16
    for word in view.text.split():
        end = min(left + len(word) * letter, right)
        if end - left >= 2 * half:
            _fill(rows, (left, middle - half, end, middle + half), ink, radius=half)
        left = end + letter


def _fill(rows: list[bytearray], box: Box, colour: str, *, radius: int) -> None:
    left, top, right, bottom = box
    for y in range(top, min(bottom, HEIGHT)):
        rise = max(0.0, radius - min(y - top, bottom - 1 - y) - 0.5)
        inset = round(radius - sqrt(radius**2 - rise**2))
        rows[y][left + inset : right - inset] = _PALETTE_INDEX[colour] * (right - left - 2 * inset)

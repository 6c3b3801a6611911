"""What test runners get wrong about XML: its encoding, and the characters that it forbids. No line moves."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (b"<\0", "utf-16-le"),
    (b"\0<", "utf-16-be"),
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
_LATE_DECLARATION = re.compile(r"\A(\s+)(<\?xml[^>]*>)")
_SURROGATE_PAIR = re.compile(r"&#(5[56]\d{3}|x[dD][89abAB][0-9a-fA-F]{2});&#(5[67]\d{3}|x[dD][c-fC-F][0-9a-fA-F]{2});")
_REFERENCE = re.compile(r"&#(\d{1,10}|x[0-9a-fA-F]{1,8});")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# With the escape character as `mended` leaves it, and as pytest and Surefire write it.
_COLOUR = re.compile(r"(?:\u241b|#x1B|&(?:amp)?#27;)\[[0-9;]*[A-Za-z]")


def as_utf8(data: bytes) -> bytes:
    """Its declaration may still name another encoding."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    declared = _DECLARED.match(data)
    if not declared or declared[1].lower().startswith(b"utf"):
        return data
    try:
        return data.decode(declared[1].decode()).encode()
    except (LookupError, UnicodeError):
        return data


def mended(data: bytes) -> bytes:
    """A control character becomes its picture, such as ␛, and whatever else is forbidden becomes �."""
    text = _LATE_DECLARATION.sub(r"\2\1", data.decode("utf-8", "replace").rstrip("\0"))
    text = _REFERENCE.sub(_allowed_reference, _SURROGATE_PAIR.sub(_joined, text))
    return _FORBIDDEN.sub(lambda found: _stand_in(ord(found[0])), text).encode()


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "[" in text else text


def _code(digits: str) -> int:
    return int(digits[1:], 16) if digits[0] == "x" else int(digits)


def _joined(pair: re.Match[str]) -> str:
    high, low = _code(pair[1]) - 0xD800, _code(pair[2]) - 0xDC00
    return chr(0x10000 + (high << 10) + low) if 0 <= high < 0x400 and 0 <= low < 0x400 else pair[0]


def _allowed_reference(found: re.Match[str]) -> str:
    code = _code(found[1])
    return _stand_in(code) if code > 0x10FFFF or _FORBIDDEN.match(chr(code)) else found[0]


def _stand_in(code: int) -> str:
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"

"""Java's named character classes, as sets in the `regex` package's syntax."""

import regex

NOTHING = r"[^\x00-\U0010ffff]"
ANYTHING = r"[\x00-\U0010ffff]"

_WORD = r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]"
_GRAPH = r"[^\p{White_Space}\p{Cc}\p{Cs}\p{Cn}]"
_CASED = r"[\p{Lowercase}\p{Uppercase}\p{Lt}]"
# Each POSIX class by default, and under the flag `U`.
_POSIX = {
    "Lower": ("[a-z]", r"\p{Lowercase}"),
    "Upper": ("[A-Z]", r"\p{Uppercase}"),
    "ASCII": (r"[\x00-\x7f]", r"[\x00-\x7f]"),
    "Alpha": ("[a-zA-Z]", r"\p{Alphabetic}"),
    "Digit": ("[0-9]", r"\p{Nd}"),
    "Alnum": ("[a-zA-Z0-9]", r"[\p{Alphabetic}\p{Nd}]"),
    "Punct": (r"[\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e]", r"\p{P}"),
    "Graph": (r"[\x21-\x7e]", _GRAPH),
    "Print": (r"[\x20-\x7e]", rf"[{_GRAPH}\p{{Zs}}]"),
    "Blank": (r"[\x20\t]", r"[\p{Zs}\t]"),
    "Cntrl": (r"[\x00-\x1f\x7f]", r"\p{Cc}"),
    "XDigit": ("[0-9a-fA-F]", r"[\p{Nd}\p{Hex_Digit}]"),
    "Space": (r"[\x20\t-\r]", r"\p{White_Space}"),
}
_HORIZONTAL = r"[\x20\t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000]"
_VERTICAL = r"[\n-\r\x85\u2028\u2029]"
_SHORTHANDS = {
    "d": _POSIX["Digit"],
    "s": _POSIX["Space"],
    "w": ("[a-zA-Z0-9_]", _WORD),
    "h": (_HORIZONTAL, _HORIZONTAL),
    "v": (_VERTICAL, _VERTICAL),
}
_IGNORABLE = r"[\x00-\x08\x0e-\x1b\x7f-\x9f\p{Cf}]"
_NAMED = {
    "all": ANYTHING,
    "L1": r"[\x00-\xff]",
    "LC": r"[\p{Lu}\p{Ll}\p{Lt}]",
    "LD": r"[\p{L}\p{Nd}]",
    "javaLowerCase": r"\p{Lowercase}",
    "javaUpperCase": r"\p{Uppercase}",
    "javaTitleCase": r"\p{Lt}",
    "javaAlphabetic": r"\p{Alphabetic}",
    "javaIdeographic": r"\p{Ideographic}",
    "javaDigit": r"\p{Nd}",
    "javaDefined": r"\P{Cn}",
    "javaLetter": r"\p{L}",
    "javaLetterOrDigit": r"[\p{L}\p{Nd}]",
    "javaSpaceChar": r"\p{Z}",
    "javaWhitespace": r"[\t-\r\x1c-\x1f[\p{Z}--[\xa0\u2007\u202f]]]",
    "javaISOControl": r"\p{Cc}",
    "javaMirrored": r"\p{Bidi_Mirrored}",
    "javaIdentifierIgnorable": _IGNORABLE,
    "javaJavaIdentifierStart": r"[\p{L}\p{Nl}\p{Sc}\p{Pc}]",
    "javaJavaIdentifierPart": rf"[\p{{L}}\p{{Nl}}\p{{Sc}}\p{{Pc}}\p{{Nd}}\p{{Mc}}\p{{Mn}}{_IGNORABLE}]",
    "javaUnicodeIdentifierStart": r"\p{ID_Start}",
    "javaUnicodeIdentifierPart": rf"[\p{{ID_Continue}}{_IGNORABLE}]",
}
# What may follow `Is`, in any case.
_BINARY = {
    **{name.upper(): sets[1] for name, sets in _POSIX.items()},
    **{
        spelling.upper(): rf"\p{{{name}}}"
        for name in ("Alphabetic", "Ideographic", "Lowercase", "Uppercase", "White_Space", "Join_Control")
        for spelling in (name, name.replace("_", ""))
    },
    **{
        name.upper(): rf"\p{{{name}}}"
        for name in ("Emoji", "Emoji_Presentation", "Emoji_Modifier", "Emoji_Modifier_Base", "Emoji_Component")
    },
    "EXTENDED_PICTOGRAPHIC": r"\p{Extended_Pictographic}",
    **dict.fromkeys(("HEX_DIGIT", "HEXDIGIT"), _POSIX["XDigit"][1]),
    **dict.fromkeys(("NONCHARACTER_CODE_POINT", "NONCHARACTERCODEPOINT"), r"\p{Noncharacter_Code_Point}"),
    "ASSIGNED": r"\P{Cn}",
    "CONTROL": r"\p{Cc}",
    "LETTER": r"\p{L}",
    "PUNCTUATION": r"\p{P}",
    "TITLECASE": r"\p{Lt}",
    "WORD": _WORD,
}
_CATEGORY = regex.compile("L[ultmo]?|M[nec]?|N[dlo]?|Z[slp]?|C[cfosn]?|P[dsecoif]?|S[mcko]?")
_IGNORING_CASE = {
    **dict.fromkeys(("[a-z]", "[A-Z]"), "[a-zA-Z]"),
    **dict.fromkeys((r"\p{Lu}", r"\p{Ll}", r"\p{Lt}"), _NAMED["LC"]),
    **dict.fromkeys((r"\p{Lowercase}", r"\p{Uppercase}"), _CASED),
}


def shorthand(letter: str, *, unicode: bool) -> str | None:
    r"""The set of `\d`, `\S` and their like."""
    sets = _SHORTHANDS.get(letter.lower()) if letter.isascii() else None
    return sets and (sets[unicode] if letter.islower() else f"[^{sets[unicode]}]")


def named_class(name: str, *, unicode: bool, ignore_case: bool) -> str | None:
    r"""The set of `\p{name}`, or None if Java knows no such name."""
    key, equals, value = name.partition("=")
    found = None
    if equals:
        if key.lower() in ("gc", "general_category"):
            found = _plain(value)
        elif key.lower() in ("sc", "script", "blk", "block"):
            found = _unicode_property(key, value)
    elif name.startswith("In"):
        found = _unicode_property("block", name[2:])
    elif name.startswith("Is"):
        found = _BINARY.get(name[2:].upper()) or _plain(name[2:]) or _unicode_property("script", name[2:])
    elif unicode and name.upper() in map(str.upper, _POSIX):
        found = _BINARY[name.upper()]
    else:
        found = _plain(name)
    return _IGNORING_CASE.get(found, found) if found and ignore_case else found


def _plain(name: str) -> str | None:
    if name in _POSIX:
        return _POSIX[name][0]
    return rf"\p{{{name}}}" if _CATEGORY.fullmatch(name) else _NAMED.get(name)


def _unicode_property(key: str, value: str) -> str | None:
    if not regex.fullmatch(r"[A-Za-z0-9_ -]+", value):
        return None
    try:
        return regex.compile(rf"\p{{{key}={value}}}").pattern
    except regex.error:
        return None

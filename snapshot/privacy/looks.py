"""Whether a value looks like a secret, where the name beside it does not settle that."""

import re

from trailsift.snapshot.privacy.keys import KeyKind
from trailsift.snapshot.privacy.spans import MARKER

_NO_VALUE = frozenset(("", "true", "false", "null", "nil", "none", "undefined", MARKER))
_STATES = frozenset(
    """absent active bad blank default empty error expired fail failed failure found good hidden include incorrect
    invalid malformed mismatch missing n/a na no not off ok okay omit on optional pending present required reset
    revoked same-origin set skipped stale string success timeout unavailable unknown unset valid weak wrong yes
    (null) <null> <nil> <none> <empty> (none) <private> bearer basic""".split()  # noqa: SIM905
)
_PLACEHOLDER = re.compile(
    r"(?i)[*•●·∙█x#.…_\s-]+|\W*(?:redacted|masked|filtered|hidden|scrubbed)\W*|<[\w -]+>|\$?\{\{? ?[\w.:-]+ ?\}\}?"
    r"|%[sd@]|(?-i:\$[A-Z_]+)|\?"
)
_CODE = re.compile(
    r"""[A-Za-z_][\w.$]*(?:\{.*|\(\)?|\[\])        # Token{a64f992, refresh()
    |[A-Z][a-z]+(?:[A-Z][a-z]+)*[(\[<][A-Za-z_]+[=:].*  # Token(id=4)
    |(?:[A-Za-z_][\w$]*\.)+[A-Z][\w$]*@[0-9a-f]{1,8}|(?:[A-Z][a-z]+){2,}@[0-9a-f]{5,8}
    |(?:[a-z][a-z0-9_]*\.){2,}[A-Za-z][A-Za-z_$]*[0-9]?(?:/[\w.$]+)?
    |0x[0-9a-fA-F]{1,16}|<[A-Za-z_][\w.]*:?|[\[{(<]+\W*
    |[a-z][a-z0-9+.-]*://.*|(?:~|\.{0,2})(?:/[a-z_.][\w.-]*){2,}/?|/[a-z-]+
    |[\w./-]+\.(?:py|js|ts|tsx|jsx|java|kt|swift|go|rb|rs|c|cc|cpp|m|json|ya?ml|txt|xml|html|png|pem)(?::[\w:\[\]-]+)?
    """,
    re.VERBOSE,
)
_MEASURE = re.compile(
    r"""[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.,+Z-]+)?|[0-9]{1,2}:[0-9]{2}[0-9:.]*|v?-?[0-9]{1,6}(?:[./:][0-9]{1,6})+s?
    |[0-9.]{1,8}-?(?:[mnuµ]?s|sec|min|[hdm%]|[kKMG]i?B|st|nd|rd|th|bits?|bytes?|chars?|characters?|digits?)
    |[0-9]{1,2}[-+][0-9]{0,2}|\(?[0-9]{1,3}\)?
    |(?i:sha-?[0-9]+|md5|base(?:32|64)|oauth2|utf-?8|x509|u?int[0-9]+|[hre]s(?:256|384|512)|http[/_-]?[0-9.]+|argon2\w*|pbkdf2)
    |[A-Z]{2,}(?:_(?:[A-Z]+|[0-9]{1,4}))+|[a-z_]{2}[A-Za-z_]*+=[0-9A-Za-z]{1,7}
    """,
    re.VERBOSE,
)
_ONLY_WORDS = re.compile(r"[^\W\d_]+(?:[_./'’ -][^\W\d_]+)*[!?…]*")
_SEGMENT = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNSPEAKABLE = re.compile("(?i)[b-df-hj-np-tv-xz]{6}|[a-z]{20}")
_TOKEN_CHARACTERS = re.compile(r"[\w+/=.~%:|*!$-]+", re.ASCII)
_EMAIL = re.compile(r"[\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+")


def is_no_value(value: str) -> bool:
    return len(value) <= len(MARKER) and value.lower() in _NO_VALUE


def is_placeholder(value: str) -> bool:
    """A mask or a variable, where a secret would be."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_state(value: str) -> bool:
    """A word that says how a secret fared."""
    return is_no_value(value) or value.lower() in _STATES


def is_code(value: str) -> bool:
    """An object as a runtime prints it, a class, a file or an address."""
    return len(value) < 500 and _CODE.fullmatch(value) is not None


def is_words(value: str) -> bool:
    """A word, a phrase, or an identifier made of words."""
    if not _ONLY_WORDS.fullmatch(value):
        return False
    segments = _SEGMENT.findall(value)
    is_choppy = len(segments) > 2 and value.isalpha() and sum(map(len, segments)) < 3.2 * len(segments)
    return not is_choppy and not any(map(_UNSPEAKABLE.search, segments))


def is_random(value: str, shortest: int = 16) -> bool:
    return (
        len(value) >= shortest
        and _TOKEN_CHARACTERS.fullmatch(value) is not None
        and not (is_words(value) or is_code(value) or is_placeholder(value) or _MEASURE.fullmatch(value))
    )


def looks_secret(value: str, kind: KeyKind) -> bool:
    """For one word of prose that follows a secret's name."""
    if kind is KeyKind.DOUBTFUL:
        return is_random(value)
    if len(value) < (4 if kind is KeyKind.PASSWORD else 6) or not any(map(str.isalnum, value)):
        return False
    if is_state(value) or is_placeholder(value) or is_code(value) or _MEASURE.fullmatch(value):
        return False
    if kind is not KeyKind.PASSWORD and (_EMAIL.fullmatch(value) or not value.isascii()):
        return False
    return not is_words(value.strip("()[]<>`*"))

"""What is secret in a value that has a name: a member, a parameter, a header, an element or a part."""

import re
from collections.abc import Iterator, Sequence

from trailsift.snapshot.jsonio import JsonObject
from trailsift.snapshot.privacy.keys import KeyKind, Keys
from trailsift.snapshot.privacy.looks import is_no_value, is_random, is_words
from trailsift.snapshot.privacy.shapes import basic_password
from trailsift.snapshot.privacy.spans import MARKER, PERCENT, SecretSpan, decoded
from trailsift.snapshot.trees import TYPED_FIELDS, is_password

COOKIE_LIST = re.compile(r"""[\w.%$!#*|~\[\]-]++=""")
_COOKIE = re.compile(r"""(?:^|(?<=[;\n])|(?<=, ))\s*+([^\s=;,]++)=("[^"]*"|(?:[^;\r\n,]|,(?! [^\s=;,]+=))*+)""")
_ATTRIBUTES = frozenset(("path", "domain", "expires", "max-age", "samesite", "priority", "version", "comment"))
_SETTING = re.compile(r"[a-z]{1,8}|[a-z]{2}[_-][A-Z]{2}|[0-9]{1,3}|[A-Z]{2,3}")
_IDENTIFIES = re.compile(r"(?i)^.{0,3}$|sess|id|auth|key|login|remember|user")
# What a field shows in place of a secret: a mask, or its prompt, which iOS reports as the value of an empty field.
_NO_SECRET = re.compile(r"[•●·∙*\s]*|Password|Passcode|PIN|(?:[A-Za-z]+ )+(?i:password|passcode|pin)")
_FETCH_MODES = ("include", "omit", "same-origin")


def telling(value: str, kind: KeyKind) -> tuple[str, ...]:
    """What of a secret to look for elsewhere. A machine makes no token of plain words, so those are not the secret."""
    if kind is KeyKind.PASSWORD:
        return (value,)
    scheme, _, credentials = value.partition(" ")
    if credentials and scheme.isalpha() and " " not in credentials:
        password = basic_password(credentials) if scheme.lower() == "basic" else None
        return (*telling(credentials, kind), *filter(None, [password]))
    return (value,) if len(value) >= 6 and not (is_words(value) and len(value) < 16) else ()


def find_in_field(value: str, kind: KeyKind, keys: Keys) -> Iterator[SecretSpan]:
    if is_no_value(value) or (kind is KeyKind.TOKEN and value in _FETCH_MODES):
        return
    if kind is KeyKind.COOKIES and COOKIE_LIST.match(value):
        for found in _COOKIE.finditer(value):
            if found[1].lower() not in _ATTRIBUTES:
                inner = found[2].strip().strip('"')
                start = found.start(2) + found[2].find(inner)
                if is_secret_cookie(found[1], inner, keys):
                    yield SecretSpan(start, start + len(inner), cookie_values(found[1], inner, keys))
    elif kind is not KeyKind.DOUBTFUL or is_random(value):
        yield SecretSpan(0, len(value), telling(value, kind))


def typed_secrets(node: JsonObject, fields: Sequence[str] = TYPED_FIELDS) -> list[str]:
    """Which fields of a view tree's node hold a password."""
    if not is_password(node) or node.get("isShowingHintText") is True:
        return []
    texts = {field: text for field in fields if isinstance(text := node.get(field), str)}
    return [field for field, text in texts.items() if text != node.get("hintText") and not _NO_SECRET.fullmatch(text)]


def is_secret_cookie(name: str, value: str, keys: Keys) -> bool:
    """Any cookie may be what signs a user in. Only a plain setting, such as `theme=dark`, is known not to be."""
    if not value or value == MARKER or keys.is_allowed(name):
        return False
    return not _SETTING.fullmatch(value) or bool(keys.kind(name) or _IDENTIFIES.search(name))


def cookie_values(name: str, value: str, keys: Keys) -> tuple[str, ...]:
    """Cookies also hold the ids of carts and users, which are evidence elsewhere."""
    signs_in = keys.kind(name) or re.search("(?i)sess|sid$|auth|login|remember", name)
    if signs_in or is_random(value, 20):
        return (
            *telling(value, KeyKind.TOKEN),
            *(telling(decoded(value, PERCENT), KeyKind.TOKEN) if "%" in value else ()),
        )
    return ()

"""Secrets that are known by their own shape, whatever stands beside them."""

import base64
import binascii
import re
from collections.abc import Iterator

from trailsift.snapshot.privacy.looks import is_code, is_placeholder, is_state, is_words
from trailsift.snapshot.privacy.spans import MARKER, SecretSpan

# Each provider's prefix, and what follows it.
_PROVIDERS = {
    "(?:AKIA|ASIA)": "[A-Z0-9]{16}(?![A-Za-z0-9])",
    "gh[pousr]_": "[A-Za-z0-9]{20,}",
    "github_pat_": r"\w{20,}",
    "gl(?:pat|rt|dt|ptt|cbt)-": r"[\w.-]{19,}\w",
    "(?:xox[abeoprs]|xapp)-": r"[\w-]{10,}",
    "[sr]k_(?:live|test)_": "[A-Za-z0-9]{10,}",
    "whsec_": "[A-Za-z0-9+/=]{16,}",
    "sk-": r"(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    "AIza": r"[\w-]{30,}",
    r"ya29\.": r"[\w.-]{19,}[\w-]",
    "GOCSPX-": r"[\w-]{20,}",
    r"SG\.": r"[\w-]{16,}\.[\w-]{16,}",
    "(?:npm|hf|gsk|ntn|bkua|lin_api)_": "[A-Za-z0-9]{30,}",
    "pypi-Ag": r"[\w-]{30,}",
    "do[opr]_v1_": "[0-9a-f]{40,}",
    "shp(?:at|ss|ca|pa)_": "[0-9a-fA-F]{32}",
    "sq0(?:atp|csp)-": r"[\w-]{20,}",
    "dckr_pat_": r"[\w-]{20,}",
    r"hv[sb]\.": r"[\w-]{24,}",
    "sntry[su]_": r"[\w+/=]{30,}",
    "PMAK-": r"[\w-]{30,}",
    "AGE-SECRET-KEY-": "1[A-Z0-9]{50,}",
}
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_JWT = r"eyJ[\w-]{7,}+={0,2}(?:\.[\w-]*+={0,2}){1,3}\.[\w-]++|eyJ[\w-]{7,}+\.eyJ[\w-]++\.?"
_KEY = re.compile(
    rf"(?<![A-Za-z0-9_-]eyJ){_START}(?:(?<![_-]){_JWT}|{'|'.join(start + rest for start, rest in _PROVIDERS.items())})",
    re.ASCII,
)
_WEBHOOK = re.compile(
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/){1,3}|discord(?:app)?\.com/api/webhooks/[0-9]+/"
    r"|api\.telegram\.org/bot|(?<![^\s\"'])/services/T[A-Z0-9]{8,}/B[A-Z0-9]{8,}/)([\w:-]{16,})"
)
PRIVATE_KEY_START = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_PRIVATE_KEY = re.compile(
    PRIVATE_KEY_START.pattern + r"(?:\s|\\+[nr])*+(?:((?:[^-]|-(?!----)){16,16000}?)(?:\s|\\+[nr])*+-----END"
    r"|([A-Za-z0-9+/=]{16,}+(?:(?:\s|\\+[nr])++[A-Za-z0-9+/=]{16,}+)*+))"
)
_KEY_LINE = re.compile("(?<![\\\\A-Za-z0-9+/])[A-Za-z0-9+/=]{32,}")
_SCHEME = re.compile(r"\b(?:(?i:bearer)|(Basic))(?: +|%20)([\w.~+/|:-]+=*)", re.ASCII)
_USERINFO = re.compile(r"""(?<=://)[^/?#\s"<>\\]{1,500}(?=@)""")
_CARD = re.compile(
    r"(?<![\w.+-])(?<![0-9] (?=[0-9]{4} ))(?:[2-6][0-9]{13,15}|[2-6][0-9]{3}([ -])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}"
    r"|[0-9]{6}\1[0-9]{4,5}))(?!\w|[.-][0-9A-Za-z])"
)
_ISSUERS = re.compile(
    r"(?:4[0-9]{3}|5[1-5][0-9]{2}|2(?:22[1-9]|2[3-9][0-9]|[3-6][0-9]{2}|7[01][0-9]|720)|6011|6[25][0-9]{2}|64[4-9][0-9]"
    r"|35(?:2[89]|[3-8][0-9]))[0-9]{12}|3[47][0-9]{13}|3(?:0[0-5]|[68][0-9])[0-9]{11}"
)

TRIGGER = (
    "|".join(rf"{start.lower()}[\w-]{{8}}" for start in ("eyJ", *_PROVIDERS))
    + r"|hooks\.slack|/api/webhooks/|telegram\.org/bot|/services/t|basic(?: |%20)+[\w+/]{6}|://[^/?#\s]*@"
    + r"|(?:^|[^0-9a-z.-]|%[0-9a-f]{2}|\\[nrt])[2-6][0-9]{3}"
    + r"(?:[0-9]{10,12}(?:[^0-9a-z]|$)|[ +-][0-9]{4}[ +-][0-9]{4}[ +-][0-9]{4}|[ +-][0-9]{6}[ +-][0-9]{4}|%20[0-9]{4})"
)
_TRIGGERED = re.compile(f"{TRIGGER}|bearer|private key")


def is_card_number(digits: str) -> bool:
    if not _ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def basic_password(encoded: str) -> str | None:
    """The password in the credentials of HTTP's Basic scheme, or None if that is not what they are."""
    try:
        text = base64.b64decode(encoded + "==").decode()
    except (binascii.Error, ValueError):
        return None
    user, colon, password = text.partition(":")
    return password or user if colon and text.isprintable() else None


def find_shapes(text: str) -> Iterator[SecretSpan]:
    if not _TRIGGERED.search(text.lower()):
        return
    for found in _KEY.finditer(text):
        yield SecretSpan(*found.span())
    for found in _WEBHOOK.finditer(text):
        yield SecretSpan(*found.span(1), (found[1],))
    for found in _PRIVATE_KEY.finditer(text):
        body = 1 if found[1] else 2
        if MARKER not in found[body]:
            yield SecretSpan(*found.span(body), tuple(_KEY_LINE.findall(found[body])))
    for found in _USERINFO.finditer(text):
        user, colon, password = found[0].partition(":")
        # Android writes a provider's user as `content://0@media`, and ssh's `git@` is the same for everyone.
        if found[0] != MARKER and (colon or not (user.isdigit() or user == "git")):
            yield SecretSpan(*found.span(), (password,))
    for found in _CARD.finditer(text):
        if is_card_number(found[0].replace(found[1] or " ", "")):
            yield SecretSpan(*found.span())
    yield from _after_schemes(text)


def _after_schemes(text: str) -> Iterator[SecretSpan]:
    for found in _SCHEME.finditer(text):
        value = found[2].rstrip(".:")
        start, end = found.start(2), found.start(2) + len(value)
        if found[1]:
            if len(value) >= 8 and (password := basic_password(value)):
                yield SecretSpan(start, end, (value, password))
            continue
        # A challenge has parameters there, as in `Bearer realm="api"`.
        is_word = is_words(value.rstrip("=")) and not (value.isupper() and value not in ("TOKEN", "AUTH", "JWT"))
        if len(value) >= 4 and not (is_word or is_state(value) or is_placeholder(value) or is_code(value)):
            yield SecretSpan(start, end, (value,))

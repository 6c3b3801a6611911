"""What a name says of the value that stands under it."""

import re
from enum import Enum, auto
from functools import lru_cache


class KeyKind(Enum):
    # Chosen or typed by a person, so it may be short, or a word.
    PASSWORD = auto()
    # Made by a machine.
    TOKEN = auto()
    AUTHORIZATION = auto()
    COOKIES = auto()
    # The name has other uses, so the value must look the part.
    DOUBTFUL = auto()


# A key is known by how its letters end. A space marks where it may have a separator.
_ENDINGS = {
    KeyKind.PASSWORD: (
        "pass word,passwd,pass code,pass phrase,pwd,pin,otp,ssn,cvv,cvc,card number,cc number,security code,"
        "verification code,sms code,mfa code,one time code,factor code,recovery code,recovery codes,backup code,"
        "backup codes,security answer,secret answer,seed phrase,recovery phrase,mnemonic,social security number"
    ),
    KeyKind.TOKEN: (
        "secret,secrets,token,jwt,credential,credentials,api key,api keys,private key,secret key,access key,"
        "signing key,encryption key,master key,session key,subscription key,auth key,account key,license key,"
        "app key,application key,functions key,secret key base,auth code,authorization code,code verifier,"
        "client assertion,saml response,csrf,xsrf,bearer,jsessionid,phpsessid"
    ),
    KeyKind.AUTHORIZATION: "authorization",
    KeyKind.COOKIES: "cookie,cookies",
}
_SPELLED = [ending for endings in _ENDINGS.values() for ending in endings.split(",")]
_LETTERS = {kind: tuple(endings.replace(" ", "").split(",")) for kind, endings in _ENDINGS.items()}
_ONLY_LOOKS_SO = re.compile(r"(?:(?<![a-z])(?:s|un|hair|map|cho|crispr?)pin|oldpwd)$")
_PASS = re.compile(r"(?:user|db|smtp|admin|login|new|old|mail|ftp|proxy|root|redis|mysql|auth|key|store)?(?:pass|pw)")
_DOUBTFUL = frozenset(("auth", "authentication", "signature", "sig", "hmac", "tokens", "creds", "passwords"))
# These follow a secret's name without changing what it is, as in `password_confirmation`.
_QUALIFIERS = (
    "confirmation|confirm|again|repeat|retype|verify|hash|digest|value|text|string|input|new|old|current|raw|plain|"
    "base|encoded|encrypted|hex|pem|header|code|number"
)
_QUALIFIER = re.compile(f"(?<=.)(?:{_QUALIFIERS})$")
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NOT_LETTERS = re.compile("[^a-z]+")
_LONGEST = 200
_SHORT = ("pwd", "pin", "otp", "ssn", "cvv", "cvc")

_BETWEEN = '[^a-z"]{0,3}'
_LONG = [each for each in _SPELLED if each not in _SHORT]
_STEMS = [each.replace(" ", _BETWEEN) for each in _LONG if not any(each != o and each.startswith(o) for o in _LONG)]
# Found in the lower case of any text with a secret's name, unless that is a JSON key for false, null or a count.
TRIGGER = (
    f"(?:{'|'.join(_STEMS)})"
    r'(?:[^"s]|$|"(?:[^:]|$|:\s*(?:[^fn\s]|$))|s(?:[^"]|$|"(?:[^:]|$|:\s*["\[{])))'
    f"|(?:{'|'.join(_SHORT)})(?:[^a-z]|$|{_QUALIFIERS})"
    r"""|(?:pass|pw|auth|authentication|signature|sig|hmac|creds)[0-9]?(?:\\*["']\s*[:,]|\]|\s*=|>|%|&q)"""
    r"|(?:auth|signature):\s*\S{16}"
)


def letters_of(key: str) -> str:
    return _NOT_LETTERS.sub("", key.lower())


class Keys:
    """The standard names, with more endings and less some whole keys, each given as its letters."""

    def __init__(self, more: tuple[str, ...] = (), allowed: tuple[str, ...] = ()) -> None:
        self._more = more
        self._allowed = allowed
        self._remembered = lru_cache(maxsize=4096)(self._kind)

    def kind(self, key: str) -> KeyKind | None:
        return self._remembered(key[-_LONGEST:])

    def is_allowed(self, key: str) -> bool:
        return bool(self._allowed) and letters_of(key) in self._allowed

    def is_added(self, key: str) -> bool:
        return bool(self._more) and letters_of(key).endswith(self._more)

    def _kind(self, key: str) -> KeyKind | None:
        letters = letters_of(key)
        if not letters or letters in self._allowed:
            return None
        if self.is_added(key):
            return KeyKind.PASSWORD
        words = [word.lower() for word in _WORD.findall(key)] or [letters]
        if _ONLY_LOOKS_SO.search(words[-1]) or letters == "mappin":
            return None
        if _PASS.fullmatch(letters) or _PASS.fullmatch("".join(words[-2:])):
            return KeyKind.PASSWORD
        for _ in range(3):
            for kind, endings in _LETTERS.items():
                if letters.endswith(endings):
                    return kind
            letters = _QUALIFIER.sub("", letters)
        return KeyKind.DOUBTFUL if words[-1] in _DOUBTFUL else None


_FIELD = re.compile(r"(?i:pass[ _-]?(?:word|code|phrase)|passwd|(?<![a-z])(?:pwd|pin|otp|cvv|cvc)(?![a-z]))")
_NOT_A_FIELD = re.compile(
    r"(?i)button|btn|link|forgot|error|hint|message|toggle|checkbox|strength|heading|title|user ?name|e-?mail|search"
)


def names_a_password_field(description: str) -> bool:
    """For a selector, or an element as a person describes it."""
    return len(description) <= _LONGEST and bool(_FIELD.search(description)) and not _NOT_A_FIELD.search(description)

"""Secrets in log lines, messages and steps. Nothing there says where a value ends, or that it is one."""

import re
from collections.abc import Iterator

from trailsift.snapshot.privacy import looks
from trailsift.snapshot.privacy.fields import COOKIE_LIST, find_in_field, telling
from trailsift.snapshot.privacy.keys import KeyKind, Keys, letters_of, names_a_password_field
from trailsift.snapshot.privacy.spans import JSON_STRING, MARKER, QUOTED_MARKER, SecretSpan, shifted, within

_KEY = r"(?<![\w.-])(?P<key>[\w.-]++(?:\[[\w-]*+\])*+)"
_ASSIGNMENT = re.compile(
    _KEY + r"""(?P<closed>\\*+["'](?:\]| ?\)(?= ?=))?)?[ \t]*+(?P<sign>=>|:=|={1,3}+|:(?!:))[ \t]*+"""
)
_MENTION = re.compile(_KEY + r"(?: (?P<verb>is|was|of|to|as|with)\b:?)?[ \t]++")
_WORD_BEFORE = re.compile(r"(?:[A-Za-z-]+ ){1,2}\Z")
_SECOND_WORDS = frozenset(("key", "code", "number", "phrase", "answer", "confirmation", "value"))
_OPENING = re.compile(r"""(?:Optional\(|Some\(|[bu](?=['"])|\[(?=\\*["']))?(\\*+["'`]|[“‘])""")
_CLOSERS = {"“": "”", "‘": "’"}
# A bare value runs to a space, or to the next field.
_BARE = re.compile(r"""(?:[^\s,;&<"\\]|[,;&](?![\w.%\[\]-]{1,40}[=:]|["'\s]|$)|<(?![/!]|br)|\\(?![nrt"'])|"(?=\w))++""")
_COOKIES = re.compile(
    r"""[^\s=;]++=(?:"[^"\s]*+"|[^\s;"'\\]*+)(?:; ?(?:(?i:expires)=\w+,[\w :-]+GMT|"""
    r"""[^\s=;"']++(?:=(?:"[^"\s]*+"|[^\s;"'\\]*+))?))*+"""
)
_SCHEME = re.compile(
    r"(?i:bearer|basic|token|digest|negotiate|ntlm|oauth|hawk|dpop|api-?key|key|bot|ssws|[\w-]{0,20}hmac[\w-]{0,20}) +"
)
_CREDENTIALS = re.compile(r"""(?:[\w-]++=(?:\\?"[^"\r\n]*+"|[^\s,"'=]++)(?:, *+(?=[\w-]+=))?)++""")
_QUOTED = r"""(?P<quote>["'`])(?P<value>(?:(?!(?P=quote))[^\r\n]){1,200}+)(?P=quote)"""
_TYPING = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?i:type[sd]?|typing|enter(?:s|ed|ing)?|inputs?|fill(?:s|ed)?) (?:text )?{_QUOTED} "
        r"(?:(?:in|into|as|for|on) (?P<field>(?:[^\s,.;]{1,40}+ ){0,3}?[#.]?(?i:pass\w+|pin|otp|cv[vc])\S*|\S+)"
        r"|(?P<call>(?:getBy|locator)[^\r\n]{1,120}))",
        r"\b(?i:type[sd]?|enter(?:s|ed)?|inputs?) (?P<value>\S{4,200}+) (?:in|into|as) (?P<field>(?:the |your )?\S+)",
        rf"(?P<field>\([^()\r\n]{{1,120}}\))\.(?:fill|type|pressSequentially|send_?[kK]eys|typeText)\({_QUOTED}",
        rf"""\b(?:fill|type)\((?P<field>"[^"\r\n]{{1,120}}"|'[^'\r\n]{{1,120}}'), ?{_QUOTED}""",
        rf"\b(?i:fill|set) (?P<field>(?:\S{{1,80}}+ ){{1,4}}?)(?:with|to) {_QUOTED}",
    )
]
_PAIR = re.compile(
    r"""\b(?i:name|key)\\*["']?\s?[:=]\s?\\*["']?(?P<key>[\w.-]{1,80}+)\\*["']?,\s*+\\*["']?(?i:value)(?P<closed>\\*["'])?\s?[:=]\s?"""
    r"""|[(\[](?P<quote>["'])(?P<first>[\w.-]{1,80}+)(?P=quote), ?(?=["'])"""
)
_EXPRESSION = re.compile(r"\(?[A-Za-z_]+(?:\.[A-Za-z_]+)*[(\[]|[a-z_]+(?:\.[a-z_]+)+(?!\S)")
_CURL_USER = re.compile(r"""\bcurl\b[^\r\n]{0,500}? (?:-u ?|--user[ =])["']?[^\s:"']*+:([^\s"']++)""")
_LEFT_BY_VERSION_1 = re.compile(
    _KEY + rf"[ \t]*[:=][ \t]*{re.escape(QUOTED_MARKER)}(?:(?P<list>,[^\r\n]+)|(?P<word> [^\s,]+))"
)

TRIGGER = r"curl .* (?:-u|--user)"


def find_in_prose(text: str, keys: Keys) -> Iterator[SecretSpan]:
    done = 0
    for found in _ASSIGNMENT.finditer(text):
        if found.end() > done and (kind := _kind_at(found, keys)):
            for span in _assigned(found, kind, keys):
                done = span.end
                yield span
    done = 0
    for word in re.finditer(r"(?<![\w.-])[\w.-]{3,80}+(?=[ \t])", text):
        if word.start() < done or (keys.kind(word[0]) is None and word[0].lower() not in _SECOND_WORDS):
            continue
        if (mention := _MENTION.match(text, word.start())) and (kind := _kind_at(mention, keys)):
            for span in _mentioned(mention, kind):
                done = span.end
                yield span
    for found in _PAIR.finditer(text):
        value = _value_at(text, found.end()) if (kind := keys.kind(found["key"] or found["first"])) else None
        if kind and value and (found["key"] or not (looks.is_words(value[0]) or keys.kind(value[0]))):
            yield from _field(value[0], value[1], kind, keys)
    for found in _CURL_USER.finditer(text) if "curl" in text else ():
        if found[1] != MARKER and not looks.is_placeholder(found[1]):
            yield SecretSpan(*found.span(1), (found[1],))
    yield from _typed(text)


def _kind_at(found: re.Match[str], keys: Keys) -> KeyKind | None:
    """A name in prose may be several words, as in `API key`."""
    key, start = found["key"], found.start()
    before = found.string[max(0, start - 40) : start]
    if key.lower() in _SECOND_WORDS and (words := _WORD_BEFORE.search(before)):
        key = words[0] + key
    # What a parser did not expect is a piece of its input.
    if key.lower() == "token" and before.lower().endswith("unexpected "):
        return KeyKind.DOUBTFUL
    return None if key.endswith(".") else keys.kind(key)


def _value_at(text: str, start: int) -> tuple[str, int, bool] | None:
    """The value that starts there, where its text starts, and whether it is in quotes."""
    if opening := _OPENING.match(text, start):
        quote = _CLOSERS.get(opening[1], opening[1])
        closing = re.compile(rf"(?<!\\)(?:\\\\)*+(?={re.escape(quote)})|(?=[\r\n])|\Z")
        return text[opening.end() : next(closing.finditer(text, opening.end())).end()], opening.end(), True
    if not (bare := _BARE.match(text, start)) or bare[0].startswith(MARKER):
        return None
    value = bare[0]
    # Punctuation, and brackets that were opened before it, belong to the sentence.
    unopened = {closer: value.count(closer) - value.count(opener) for opener, closer in ("()", "[]", "{}", "<>")}
    unopened["'"] = value.count("'") % 2
    end = len(value)
    while end and (value[end - 1] in ".,:" or unopened.get(value[end - 1], 0) > 0):
        end -= 1
        unopened[value[end]] = unopened.get(value[end], 0) - 1
    if value.startswith("[") and value[:end].endswith("]"):
        return value[1 : end - 1], start + 1, False
    return (value[:end], start, False) if end else None


def _field(value: str, start: int, kind: KeyKind, keys: Keys) -> list[SecretSpan]:
    return within(value, start, JSON_STRING, lambda text: find_in_field(text, kind, keys))


def _assigned(found: re.Match[str], kind: KeyKind, keys: Keys) -> Iterator[SecretSpan]:
    text, start = found.string, found.end()
    if kind is KeyKind.COOKIES and COOKIE_LIST.match(text, start) and (cookies := _COOKIES.match(text, start)):
        yield from shifted(find_in_field(cookies[0].rstrip(",}]"), kind, keys), start)
        return
    scheme = _SCHEME.match(text, start + text.startswith("[", start))
    if scheme and (kind is KeyKind.AUTHORIZATION or scheme[0].lower().startswith(("bearer", "basic"))):
        yield from _credentials(text, scheme, kind)
        return
    if not (read := _value_at(text, start)):
        return
    value, start, is_quoted = read
    if _is_assigned_secret(found, value, kind, keys, is_quoted=is_quoted):
        if is_quoted:
            yield from _field(value, start, kind, keys)
        else:
            is_json_number = found["closed"] == '"' and found["sign"] == ":" and value.isdigit()
            yield SecretSpan(
                start, start + len(value), telling(value, kind), QUOTED_MARKER if is_json_number else MARKER
            )


def _credentials(text: str, scheme: re.Match[str], kind: KeyKind) -> Iterator[SecretSpan]:
    if listed := _CREDENTIALS.match(text, scheme.end()):
        yield SecretSpan(*listed.span())
    elif read := _value_at(text, scheme.end()):
        value, start, _ = read
        is_word = looks.is_words(value) and value[1:].islower()
        ends_line = not text[start + len(value) : start + len(value) + 1].strip("\r\n\"',")
        is_sentence = is_word and not (ends_line and kind is KeyKind.AUTHORIZATION and not value.startswith("token"))
        if not (is_sentence or looks.is_state(value) or looks.is_placeholder(value)):
            yield SecretSpan(start, start + len(value), telling(scheme[0] + value, KeyKind.TOKEN))


def _is_assigned_secret(found: re.Match[str], value: str, kind: KeyKind, keys: Keys, *, is_quoted: bool) -> bool:
    text, key, letters = found.string, found["key"], letters_of(found["key"])
    # That is how a Trailblaze snapshot marks a secret, and a store has one marker.
    if value == "…":
        return True
    if looks.is_state(value) or looks.is_placeholder(value):
        return False
    # Stack traces quote source code, as in `token = line[start:]`.
    if not is_quoted and found["sign"][0] == "=" and found[0].endswith(" ") and _EXPRESSION.match(text, found.end()):
        return False
    if kind is KeyKind.DOUBTFUL:
        return looks.is_random(value)
    if is_quoted:
        # That quote ends a prompt, as in `ask("Password: ", echo)`.
        if not found["closed"] and value.startswith((", ", ")", " + ")):
            return False
        return kind is KeyKind.PASSWORD or bool(found["closed"]) or any(map(str.isalnum, value))
    if value[0] in "{[" and not value[1:2].isalnum():
        return False
    is_tight = found["sign"] == "=" and found[0].endswith("=")
    # Test runners print `PASS: name`, and shells `PWD=/home`.
    if (letters == "pass" and (not is_tight or value.isdigit())) or (letters == "pwd" and value[0] == "/"):
        return False
    if keys.is_added(key) or (letters.endswith(("cvv", "cvc", "pin")) and value.isdigit() and len(value) > 2):
        return True
    if is_tight and kind is KeyKind.PASSWORD:
        return not (looks.is_code(value) and re.search(r"[.{]|\(\)|^<", value))
    if looks.looks_secret(value, kind):
        return True
    if looks.is_code(value) or kind is KeyKind.COOKIES or not value[0].isalpha():
        return False
    if is_tight:
        return letters != "token" and not letters.endswith("wtoken") if looks.is_words(value) else True
    # A line of YAML or of a properties file, where any word is a value.
    before = text[max(0, found.start() - 40) : found.start()]
    ends_line = not text[found.end() + len(value) : found.end() + len(value) + 1].strip("\r\n")
    return ends_line and key[0].islower() and re.search(r"\n[ \t-]+\Z", before) is not None


def _mentioned(found: re.Match[str], kind: KeyKind) -> Iterator[SecretSpan]:
    """A value with no sign before it: `PIN was 4821`, or `--password x`."""
    key, letters = found["key"], letters_of(found["key"])
    if kind not in (KeyKind.PASSWORD, KeyKind.TOKEN) or letters in ("pass", "bearer", "pwd"):
        return
    if not (read := _value_at(found.string, found.end())):
        return
    value, start, is_quoted = read
    if value == "…":
        yield SecretSpan(start, start + 1)
    if not value or looks.is_state(value) or looks.is_placeholder(value) or value[0] in "-=:(":
        return
    if key.startswith("--") and not found["verb"]:
        is_secret = not looks.is_words(value) or (kind is KeyKind.PASSWORD and is_quoted)
        is_secret = is_secret or (kind is KeyKind.PASSWORD and value not in _AFTER_AN_OPTION)
    elif is_quoted and kind is KeyKind.PASSWORD:
        is_secret = any(map(str.isalnum, value)) and found.string[start + len(value) : start + len(value) + 1] != ""
    elif kind is KeyKind.PASSWORD:
        is_secret = looks.looks_secret(value, kind) and any(map(str.isdigit, value)) and "=" not in value.rstrip("=")
    else:
        is_secret = looks.is_random(value, 8) and not value.isdigit() and "=" not in value.rstrip("=")
    if is_secret:
        yield SecretSpan(start, start + len(value), telling(value, kind))


_AFTER_AN_OPTION = ("is", "or", "and", "option", "flag", "argument", "requires", "must", "was", "on", "via", "PASSWORD")


def _typed(text: str) -> Iterator[SecretSpan]:
    """Steps and calls that say what went into which field."""
    if not re.search("(?i)pass|pwd|pin|otp|cv[vc]", text):
        return
    for found in (found for pattern in _TYPING for found in pattern.finditer(text)):
        groups, value = found.groupdict(), found["value"]
        if not names_a_password_field(groups["field"] or groups.get("call") or "") or value == MARKER:
            continue
        is_bare = "quote" not in groups
        if not looks.is_placeholder(value) and (
            not is_bare or (looks.looks_secret(value, KeyKind.PASSWORD) and value[0] not in "\"'`")
        ):
            yield SecretSpan(*found.span("value"), (value,))


def find_left_by_version_1(text: str, keys: Keys) -> Iterator[SecretSpan]:
    """The first rules stopped at a comma or a space, and so left the rest of some secrets after their marker."""
    for found in _LEFT_BY_VERSION_1.finditer(text) if QUOTED_MARKER in text else ():
        kind = keys.kind(found["key"])
        if found["list"] and kind in (KeyKind.COOKIES, KeyKind.AUTHORIZATION) and "=" in found["list"]:
            yield SecretSpan(found.start("list") - len(QUOTED_MARKER), found.end())
        elif found["list"] and kind and (rest := _BARE.match(text, found.start("list"))):
            yield SecretSpan(found.start("list") - len(QUOTED_MARKER), rest.end())
        elif kind and len(word := (found["word"] or "").strip(" .)")) > 3:
            is_secret = looks.looks_secret(word, kind) or (word.isupper() and not looks.is_state(word))
            if is_secret:
                yield SecretSpan(found.start("word") - len(QUOTED_MARKER), found.end())

"""Patterns that tell a random run of letters from a name. They are for both Python and RE2."""

UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

# For some letters, those that hardly ever follow them in English or in code.
_UNLIKELY_AFTER = {
    "b": "fhkqvwxz",
    "c": "bfgjvwxz",
    "d": "kqxz",
    "f": "bghjkmqvwxz",
    "g": "bfjkqvwx",
    "h": "ghjkqvxz",
    "j": "bcfghjklmnqrtwxyz",
    "k": "hjkqxz",
    "lmp": "jqxz",
    "q": "abcdefghijkmnopqrstvwxyz",
    "rst": "jz",
    "v": "bdfghjknqtvwxz",
    "w": "gjkmqvxz",
    "x": "bdgjknqrsvwz",
    "iuy": "jy",
    "y": "hkqx",
    "z": "bcdfgjkmnpqrstvwx",
}
UNLIKELY_PAIR = "(?:{})".format(
    "|".join(f"[{first}{first.upper()}][{second}]" for first, second in _UNLIKELY_AFTER.items())
)

_CONSONANT = "[b-df-hj-np-tv-xz]"
_CLUSTER = f"(?:{_CONSONANT}{{1,2}}|[bclmnprsx][bcfgpst][fhlprt]|[bn]s[ct]r|(?:ck|ch|sh|ght){_CONSONANT}{{1,3}})"
_VOWELLED = f"{_CLUSTER}?[aeiouy]+(?:{_CLUSTER}[aeiouy]+)*{_CONSONANT}{{0,4}}"
_SHORT_WORD = "A[inst]|B[ey]|Db|Ex|Py|[DGNT]o|I[dfnpst]|M[esy]|O[fknrs]|U[ip]|[RT]x"
_ABBREVIATION = "Btn|Cfg|Cmd|Ctrl|Ctx|Https?|Html|Llm|Mgr|Msg|Pkg|Sdk|Sql|Src|Ssl|Std|Str|Xml|Sync"
_CAPITALISED = f"[A-Z](?:{_VOWELLED}[a-z]|[a-z]{_VOWELLED})|[AEIOU][a-z]{{2,5}}|{_ABBREVIATION}"


def camel_case(*, for_python: bool = False) -> str:
    """Words in camel case, as in `getUserById` or `XMLHttpRequest`.

    Python would try every way to match every word, so there a word once matched is settled.
    """
    word = f"(?>(?:{_CAPITALISED})(?![a-z]))" if for_python else f"(?:{_CAPITALISED})"
    first = "[a-z]*|[A-Z]{1,5}|(?:is|on|to|[gs]et|has|[a-z]{4,})[A-Z]{1,4}"
    return f"(?:{first})(?:{word}(?:[A-Z]{{2,4}})?|{_SHORT_WORD})+[A-Z]?"

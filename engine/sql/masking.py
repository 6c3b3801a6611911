"""Masking: a text without what varies from one occurrence to the next, so that the occurrences are equal.

RE2 has no look-around, so a rule cannot say "but not here". Instead the text's own underscores are set aside, and what
must stay is put between underscores. That hides it from the later rules, which all start and end at a word's edge.
"""

from trailsift.engine.sql.rewriting import Replacement, rewritten
from trailsift.snapshot.sqltext import literal
from trailsift.surveys.records.random_ids import UNLIKELY_PAIR, UUID, camel_case

MASKED_CHARACTERS = 10_000
# Stand-ins for the text's underscores, and for the space before a request's route.
_UNDERSCORE, _SPACE = "\x1f", "\x1e"


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_IN_URL = r"""[^\s"'<>`]*[^\s"'<>`.,;:!?)\]}]"""
_SEGMENT = r"""[^\s/\\"'<>`,;:|()\[\]{}*?]"""
_LAST_SEGMENT = rf"""{_SEGMENT}*[^\s/\\"'<>`,;:|()\[\]{{}}*?.!]"""
# A folder's name may have spaces, as in `Program Files (x86)`.
_FOLDER = rf"{_SEGMENT}+(?: (?:[A-Z]\w*|\(x\d+\))){{0,3}}"
_EXTENSION = r"\.[A-Za-z]\w{0,9}"
_PATH = _any(
    # `/tmp/a`, but not the regular expression `/pay/i` or the XPath `//form/button`.
    rf"(?:~|\.\.?)?/{_FOLDER}/+(?:(?:{_FOLDER}/+)+(?:{_LAST_SEGMENT})?|{_SEGMENT}{_LAST_SEGMENT}|[^\Wgim]\b)",
    rf"(?:~|\.\.?)/(?:{_FOLDER}/)*{_LAST_SEGMENT}",
    rf"(?:[A-Za-z]:[\\/]|\\\\)\\*(?:{_FOLDER}[\\/]+)*(?:{_LAST_SEGMENT})?",
    rf"(?:[A-Za-z_.][\w.@-]*[\\/])+[\w.@-]*[\w-]{_EXTENSION}\b",
    rf"/[\w.-]+{_EXTENSION}\b",
)
_PLACES = (
    # The endpoint that a request went to names a cause, so only its host and query go.
    Replacement(
        r'(^|[^"\w])(GET|POST|PUT|PATCH|DELETE|HEAD) (?:https?://[^\s/]+)?(/[^\s?]*)(?:\?\S*)?', rf"\1\2{_SPACE}\3"
    ),
    Replacement(rf"\b[a-z][a-z0-9+]*://{_IN_URL}", "<url>"),
    Replacement(rf"""(^|[\s"'`=:,(\[{{<>]){_PATH}(?::\d+)*(?:\?{_IN_URL})?""", r"\1<path>"),
    Replacement(r"[\w.+%-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}\b", "<email>"),
)

_HEX = "[0-9a-fA-F]"
_GROUPS = rf"{_HEX}{{1,4}}(?::{_HEX}{{1,4}})*"
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = _any(rf"\b(?:{_HEX}{{1,4}}:){{5,}}{_HEX}{{1,4}}", rf"\b{_GROUPS}::{_GROUPS}", r"\B::\d") + r"(?:%\w+)?\b"
_LABEL = "[a-z0-9][a-z0-9-]*"
# Not every top-level domain, since `user.id` and `page.click` are code.
_DOMAIN = (
    "com|net|org|edu|gov|mil|biz|io|dev|cloud|example|invalid|local|localdomain|localhost|internal|lan|corp|svc|arpa|"
    "ai|ar|au|br|ca|ch|cn|co|cz|de|dk|es|eu|fi|fr|hk|hu|il|jp|kr|mx|nl|nz|pl|pt|ro|ru|se|sg|th|tr|tv|tw|ua|uk|us|vn|za"
)
_HOSTS = (
    Replacement(
        _any(
            # Java writes an address as `name/10.0.0.1`, and the name may be empty.
            rf"(?:[\w.-]*/|::ffff:|\b){_IPV4}\b(?:/\d\d?\b)?",
            rf"\[{_IPV6}\]|{_IPV6}",
            rf"\b{_HEX}{{2}}(?:-{_HEX}{{2}}){{5}}\b",
            r"\blocalhost\b",
        )
        + r"(?::\d+)?",
        "<host>",
    ),
    Replacement(
        rf"\b(?:{_LABEL}\.)+"
        + _any(rf"(?:{_DOMAIN})(?::\d+)?", rf"{_LABEL}\.[a-z]+:\d{{2,5}}", r"[a-z]*[0-9-][a-z0-9-]*\.[a-z]+\.[a-z]{2}")
        + r"([^\w.(-]|\.\s|\.?$)",
        r"<host>\1",
    ),
)

_MONTH = _any(
    "Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?",
    "Nov(?:ember)?|Dec(?:ember)?|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC",
)
_WEEKDAY = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs?)?|Fri|Sat(?:ur)?|Sun)(?:day)?,? +)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = _any(
    r"\d{4}[-/]\d\d?[-/]\d\d?",
    r"\d\d?/\d\d?/(?:\d{4}|\d\d)",
    rf"{_DAY}(?: of |[ /-]){_MONTH}(?:,?[ /-]\d{{4}}|-\d\d)?",
    rf"{_MONTH}\.? +(?:\d{{4}}|{_DAY}(?:,? \d{{4}})?)",
)
_ZONE = r"(?:Z| ?(?:UTC|GMT|[ECMP][SD]T|[CEW]ES?T|[BIJK]ST|HKT|AE[SD]T))?(?: ?[+-]\d\d:?\d\d)?"
_HALF_DAY = r"[ \x{202f}]?[AaPp][Mm]"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,:]\d+)?)?(?:{_HALF_DAY})?{_ZONE}"
_TIME = _any(
    rf"{_WEEKDAY}{_DATE}(?:(?:T|:|,? +| at ){_CLOCK}(?: \d{{4}})?)?",
    rf"(?:\d\d-\d\d )?\d\d?:\d\d:\d\d(?:[.,:]\d+)?(?:{_HALF_DAY})?{_ZONE}",
    rf"\d\d?:\d\d{_HALF_DAY}",
)

_NUMBER = r"\d+(?:[.,]\d+)*(?:[eE][+-]?\d+)?"
_UNIT = _any(
    "[nuµμm]?s|m?secs?|(?:nano|micro|milli)?seconds?|millis|mins?|minutes?|hrs?|hours?|days?|weeks?",
    "[kKMGT]i?[Bb](?:ps|/s)?|B|[bB]ytes?|px|dp",
)
_OPAQUE = _any(
    rf"\b{UUID}\b",
    r"\beyJ[\w-]+\.[\w.-]*[\w-]",
    r"\b[A-Za-z0-9+/]{19,}==?\B",
    # Python's temporary names.
    r"\btmp[a-z0-9_]{8}\b",
    rf"(?:<|\b){_NUMBER} ?{_UNIT}\b",
)
# A value that its key shows to vary, whatever it looks like.
_NAMED_VALUE = Replacement(
    _any(
        r"((?i:\b(?:request|trace|session|correlation|transaction|span|job|run)[_ -]?id)(?:=|: ?)"
        r"|\b[Uu]ser(?:[Nn]ame)?=|\b(?:for|by|[Ii]nvalid|[Ii]llegal|[Uu]nknown) user +)"
    )
    + r"""["']?[\w-]+(?:\.[\w-]+)*["']?""",
    r"\1<n>",
)

_IS = r"""["']?(?: is| was| of)? ?[:=]? ?["'<(\[]?"""
_HTTP_ERROR = r"(?:30[1278]|4[01]\d|42[2-9]|431|451|50[0-8]|52\d)"
_HTTP_OK = "20[0124]"
_REASON = (
    "OK|Created|Moved|Found|Bad|Unauthori[sz]ed|Payment|Forbidden|Not|Method|Request|Conflict|Gone|Precondition|"
    "Payload|Unsupported|Unprocessable|Too|Internal|Service|Gateway|Client|Server|[Ee]rror|status|response"
)
_CODE_NAMES = _any(
    rf"https?(?:/[\d.]+)?|(?:status|exit|error|err|return|result|response|reason)[ {_UNDERSCORE}-]?code|status",
    "exit(?:ed)?(?: with)?(?: code| value)?|errno|error|err|hresult|sqlstate|rc",
)
_CODE_PREFIX = "ORA-|TS|CS|MSB"
_KEPT = (
    Replacement(rf"\b((?i:{_CODE_NAMES}){_IS}-?)(\d{{1,5}}|0x{_HEX}{{1,8}})\b", r"\1_\2_"),
    Replacement(
        _any(
            rf"((?i:\b(?:code|signal)){_IS})(\d{{1,3}})",
            r"(\b[Cc]ode(?: ?[:=] ?-?| -))(\d{4,5})",
            rf"((?:\b(?:returned|responded|answered|failed)(?: with)?(?: an?)?:?|→|->) )({_HTTP_ERROR})",
            # A comparison with 200 is one of statuses.
            rf"(\b(?i:expected)\D{{1,12}}{_HTTP_OK}\b\D{{1,24}}\b)({_HTTP_ERROR})",
        )
        + r"\b",
        r"\1\3\5\7_\2\4\6\8_",
    ),
    Replacement(
        rf"\b({_HTTP_ERROR}|{_HTTP_OK})((?::? \(?| - )(?:{_REASON})\b| (?:[!=]==?|to (?:be|equal)) {_HTTP_OK}\b)",
        r"_\1_\2",
    ),
    Replacement(rf"\b({_CODE_PREFIX})(\d{{4,5}})\b", r"_\1_\2_"),
)

_LETTER, _ALNUM = "[A-Za-z]", "[A-Za-z0-9]"
_SYLLABLES = "(?:[bcdfghklmnprstvw][hlrt]?[aeiouy][aeiou]?[lnrst]?)"
_WORD = rf"(?:[aeiou][cdlmnprstx]?)?{_SYLLABLES}+(?:[bcdglmpstwx][hkst]?)?"
_LONG_WORD = rf"[A-Z][hlrt]?[aeiou]{{1,2}}[lnrst]?{_SYLLABLES}+[b-df-hk-npr-t]"
# Eight or more letters, with a capital after a small one.
_MIXED_CASE = _any(*(f"{_LETTER}{{{before},}}[a-z][A-Z]{_LETTER}{{{6 - before},}}" for before in range(7)))
_NAME = _any(
    rf"[A-Z]{_ALNUM}*(?:Exception|Error)",
    rf"{_LETTER}[a-z]{{2,}}(?:[A-Z][a-z]{{2,}})*\d{{1,3}}(?:[A-Z][a-z]{{3,}})+",
    rf"(?:[a-z]|{_LETTER}+[a-z])(?:{_LONG_WORD}){_LETTER}*|{_LONG_WORD}[a-z]*[A-Z]{_LETTER}*",
    rf"[a-z]{{2,}}[A-Z]{{1,5}}|{camel_case()}",
)
_IDS = (
    # An object's hash may be short, and all letters.
    Replacement(r"\b@[0-9a-f]{4,8}\b", "@<n>"),
    Replacement(
        rf"\b(?:{_HEX}{{7,}}|[a-f]{{2,5}}\d+|{_ALNUM}*(?:{UNLIKELY_PAIR}{_ALNUM}*){{3}}"
        rf"|[a-z]*{UNLIKELY_PAIR}[a-z]*{UNLIKELY_PAIR}[a-z]*)\b",
        "<n>",
    ),
    Replacement(rf"\b{_NAME}\b", r"_\0_"),
    # A numbered name, such as `worker12` or `addressLine2`.
    Replacement(rf"\b((?:v|{_WORD}|[A-Z][a-z]?{_WORD})(?:[A-Z][a-z]{{2,}})*)\d+\b", r"_\1_<n>"),
    Replacement(rf"\b(?:{_NUMBER}|{_ALNUM}*\d{_ALNUM}*|{_MIXED_CASE})\b", "<n>"),
)
# A sign belongs to its number. The parts of an id, and the items of a list, may be any number.
_SCRAP = rf"{_LETTER}*[a-z][A-Z]{_LETTER}*"
_DASHES = f"[-{_UNDERSCORE}]+"
_JOINS = (
    Replacement(rf"(^|[^\w>]|{_UNDERSCORE})[-+~]<n>", r"\1<n>"),
    Replacement(rf"(?:\b{_SCRAP}{_DASHES})*<n>(?:(?:[+.:/, ]|, |{_DASHES})<n>| \(<n>\)|{_DASHES}{_SCRAP}\b)*", "<n>"),
    Replacement(r"<host>(?:(?:,? |[,/:])<host>|:<n>)+", "<host>"),
)

_WHOLE_VALUES = (
    Replacement(rf"\s\s+|[\t\n\r{_UNDERSCORE}{_SPACE}]", " "),
    *_PLACES,
    _NAMED_VALUE,
    *_HOSTS,
    Replacement(rf"\b{_TIME}\b", "<time>"),
    Replacement(_OPAQUE, "<n>"),
)


def mask_sql(text: str) -> str:
    """SQL for the masked text. Ids and numbers share the mark `<n>`, because a hex id can be all digits."""
    underscore, space = literal(_UNDERSCORE), literal(_SPACE)
    text = rewritten(f"left({text}, {MASKED_CHARACTERS})", _WHOLE_VALUES)
    text = rewritten(f"replace({text}, '_', {underscore})", [*_KEPT, *_IDS, *_JOINS])
    return f"trim(replace(replace(replace({text}, '_', ''), {underscore}, '_'), {space}, ' '))"


# At least every text in which a digit may be kept, also after `cause` has joined its lines.
_MAY_HAVE_CODE = _any(
    rf"(?i:code|(?:\b|_)(?:{_CODE_NAMES}|signal))\W*(?:(?:is|was|of)\W*)?\d",
    rf"(?:\b|_)(?:(?:{_HTTP_ERROR}|{_HTTP_OK})(?:\b|_)|(?:{_CODE_PREFIX})\d)",
    r"\d[A-Za-z]*(?:Exception|Error)|[a-z]{2}\d{1,3}[A-Z][a-z]{3}",
    r"\x1b|#x1B",
)
_COMMON_IDS = Replacement(rf"\b(?:{UUID}|{_HEX}{{8,}}|tmp[a-z0-9_]{{8}}|\d{{6,}})\b", "00000000")


def outline_sql(column: str) -> str:
    """SQL for a cheap stand-in for a text: it masks to the same, with or without `cause`, and far fewer are distinct.

    Masking takes ten times as long, so many texts are best masked by way of their distinct outlines.
    """
    outline = zeroed = rewritten(column, [_COMMON_IDS])
    for digit in "123456789":
        zeroed = f"replace({zeroed}, '{digit}', '0')"
    return f"CASE WHEN regexp_matches({column}, {literal(_MAY_HAVE_CODE)}) THEN {outline} ELSE {zeroed} END"

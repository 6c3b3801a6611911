import json

import pytest

from support import REFERENCE_DATA, needs_reference_data
from trailsift.snapshot.errors import TrailsiftError
from trailsift.surveys.waypoints import patterns
from trailsift.surveys.waypoints.java_regex import UnsupportedPatternError
from trailsift.surveys.waypoints.node_filters import NodeFilters
from trailsift.surveys.waypoints.selectors import NodeFilter

BOTH, NEITHER, MAESTRO_ONLY = (True, True), (False, False), (False, True)

CASES = [
    # The whole value, or the pattern's own text.
    ("Latte", "Latte", BOTH),
    ("att", "Latte", NEITHER),
    ("Latte", "Latte\n", NEITHER),
    ("^Latte$", "Latte", BOTH),
    ("Tea|Latte", "Latte", BOTH),
    ("Tea|Latte", "Tea time", NEITHER),
    ("", "", BOTH),
    ("", " ", NEITHER),
    ("$4.50", "$4.50", BOTH),
    ("$4 off", "$4 OFF", NEITHER),
    (r"\d+", r"\d+", BOTH),
    # Not a regex in Java, so only a literal.
    ("+2 shots", "+2 shots", BOTH),
    ("+2 shots", "+2 SHOTS", MAESTRO_ONLY),
    ("a)|(b", "a", NEITHER),
    ("a{,2}", "a", NEITHER),
    ("a{", "A{", MAESTRO_ONLY),
    ("(?P<n>a)", "a", NEITHER),
    ("(?#note)a", "a", NEITHER),
    (r"a\E", "a", NEITHER),
    (r"\y|a", "a", NEITHER),
    (r"\p{Latin}", "a", NEITHER),
    ("[z-a]|b", "b", NEITHER),
    # Case.
    ("latte", "LATTE", MAESTRO_ONLY),
    ("(?i)latte", "LATTE", BOTH),
    ("(?-i)latte", "LATTE", NEITHER),
    ("(?i:la)tte", "LAtte", BOTH),
    ("(?i:la)tte", "LATTE", MAESTRO_ONLY),
    ("la(?i)tte", "laTTE", BOTH),
    ("la(?i)tte", "LAtte", MAESTRO_ONLY),
    ("(a(?i)b)c", "aBC", MAESTRO_ONLY),
    ("(?i)café", "CAFÉ", MAESTRO_ONLY),
    ("(?iu)café", "CAFÉ", BOTH),
    ("(?i)[a-c]+", "aBC", BOTH),
    ("(?i)[^a]", "A", NEITHER),
    ("straße", "STRASSE", NEITHER),
    ("straße.*", "STRASSE", NEITHER),
    # Lines.
    ("a.b", "a\nb", MAESTRO_ONLY),
    ("a.b", "a\rb", MAESTRO_ONLY),
    ("a.b", "a\u2028b", MAESTRO_ONLY),
    ("(?d)a.b", "a\rb", BOTH),
    ("(?s-i)a.b", "a\nb", BOTH),
    ("(?m)^b$", "a\nb", NEITHER),
    ("a$\n^b", "a\nb", MAESTRO_ONLY),
    (r"a\Z\r\n", "a\r\n", BOTH),
    (r"a\z\n", "a\n", NEITHER),
    (r"a\Rb", "a\r\nb", BOTH),
    # Quoting and escapes.
    (r"\Q$4.50\E", "$4.50", BOTH),
    (r"\Q$4.50\E", "$4x50", NEITHER),
    (r"Pay \Q(now", "Pay (now", BOTH),
    (r"\\Q.", r"\Qx", BOTH),
    (r"\Qab\E+", "abb", BOTH),
    (r"[\Q]^\E]+", "^]", BOTH),
    (r"\x41\u00e9\0101\x{1F600}\ud83d\ude00\cI\e", "AéA😀😀\t\x1b", BOTH),
    (r"\N{HOT BEVERAGE}", "☕", BOTH),
    ("(?x) flat \\  white # a drink", "flat white", BOTH),
    # Classes.
    (r"\d", "٣", NEITHER),
    (r"\w", "é", NEITHER),
    (r"\s", "\xa0", NEITHER),
    (r"\h", "\xa0", BOTH),
    (r"(?U)\w\d", "é٣", BOTH),
    (r"\p{L}+\P{L}", "Crème!", BOTH),
    (r"\p{Alpha}", "é", NEITHER),
    (r"\p{IsAlphabetic}\p{IsGreek}\p{InCyrillic}\p{javaLowerCase}\p{Sc}", "éλжa€", BOTH),
    (r"\p{Lu}", "a", MAESTRO_ONLY),
    ("[a-z&&[^aeiou]]+", "brw", BOTH),
    ("[a-z&&[^aeiou]]+", "brew", NEITHER),
    ("[^a[b]]", "b", NEITHER),
    ("[]a-]+", "]-a", BOTH),
    ("[[:alpha:]]", "z", NEITHER),
    (r".*\btea\b.*", "iced tea!", BOTH),
    (r".*\btea\b.*", "steam", NEITHER),
    # Groups and repeats.
    ("a*+a", "aa", NEITHER),
    ("(?>a|ab)c", "abc", NEITHER),
    (r"(?<n>[ab])\k<n>\1", "bbb", BOTH),
    (r"(a)\11", "aa1", BOTH),
    (r"(a)\2|b", "b", BOTH),
    ("(?!tea).*(?<=e)", "latte", BOTH),
]


def outcomes(pattern, value):
    """Whether the native and the maestro dialect match, as a selector would ask."""
    drivers = ("androidAccessibility", "androidMaestro")
    filters = [NodeFilters([NodeFilter(driver, (("textRegex", pattern),))]) for driver in drivers]
    return tuple(bool(each.passed_by(driver, {"text": value})) for each, driver in zip(filters, drivers, strict=True))


@pytest.mark.parametrize(("pattern", "value", "expected"), CASES)
def test_the_pattern_rule(pattern, value, expected):
    assert outcomes(pattern, value) == expected
    assert tuple(patterns.Pattern(pattern, dialect).matches(value) for dialect in ("native", "maestro")) == expected


@pytest.mark.parametrize("pattern", [r"\b{g}a", "(?c)a", "a{100000}", "(" * 60 + ")" * 60])
def test_what_cannot_be_evaluated_is_not_taken_for_a_literal(pattern):
    with pytest.raises(UnsupportedPatternError):
        patterns.Pattern(pattern, "native")


def test_a_runaway_pattern_is_named(monkeypatch):
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.02)
    with pytest.raises(TrailsiftError, match=r"\(a\|aa\)\+.*nested repeats"):
        patterns.Pattern(r"((a|aa)+)\1\d", "native").matches("a" * 200)


@needs_reference_data
def test_trailblazes_parity_fixtures():
    fixtures = REFERENCE_DATA / "data" / "waypoints" / "matcher-parity-fixtures.json"
    cases = json.loads(fixtures.read_bytes())["cases"]
    assert len(cases) == 45
    for case in cases:
        assert outcomes(case["pattern"], case["text"]) == (case["nativeMatches"], case["maestroMatches"]), case["name"]

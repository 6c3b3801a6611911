"""Translates a `java.util.regex` pattern for the `regex` package.

The two dialects look alike but disagree on what is valid and on what `.`, `$`, `\\w` and ignoring case mean. So the
pattern is parsed by Java's rules, and each piece is written out with its flags already applied.
"""

import re
import unicodedata
from dataclasses import dataclass

from trailsift.surveys.waypoints.java_classes import ANYTHING, NOTHING, named_class, shorthand

MAX_GROUP_DEPTH = 50
MAX_REPEAT = 10_000

_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_IGNORED = re.compile(r"(?:[ \t-\r]|#[^\n\r\x85\u2028\u2029]*)*")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}
_LINE_END = r"\n\r\x85\u2028\u2029"
_NOT_INSIDE_CRLF = r"(?!(?<=\r)\n)"


class InvalidPatternError(ValueError):
    """Java would refuse the pattern."""


class UnsupportedPatternError(ValueError):
    """Java may accept the pattern, but it cannot be evaluated here."""


@dataclass(frozen=True)
class Translation:
    source: str
    """The pattern for `regex.fullmatch`, with the `V1` flag."""
    required: str
    """Text that every match contains, but for case if `may_ignore_case`."""
    is_literal: bool
    """Whether `required` is all there is to match, under the flags that the pattern started with."""
    may_ignore_case: bool


@dataclass(frozen=True, slots=True)
class _Piece:
    source: str
    character: str = ""
    anchor: str = ""


def translate(pattern: str, flags: str = "") -> Translation:
    """`flags` are letters as in `(?isu)`."""
    parser = _Parser(_QUOTED.sub(_unquote, pattern), flags)
    branches = parser.branches(0)
    if not parser.at_end():
        raise InvalidPatternError("unmatched )")
    source = parser.with_references(_joined(branches))
    if len(branches) > 1:
        return Translation(source, "", False, False)
    pieces = branches[0]
    required = max("".join(piece.character or "\0" for piece in pieces).split("\0"), key=len)
    anchors = sum(piece.anchor == "^" for piece in pieces[:1]) + sum(piece.anchor == "$" for piece in pieces[-1:])
    is_literal = bool(required) and len(required) + anchors == len(pieces) and not parser.switches_flags
    return Translation(source, required, is_literal, "i" in flags or parser.switches_flags)


def _unquote(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else "".join(rf"\x{{{ord(each):x}}}" for each in found[1])


def _joined(branches: list[list[_Piece]]) -> str:
    return "|".join("".join(piece.source for piece in pieces) for pieces in branches)


def _escaped(character: str) -> str:
    return character if character.isascii() and character.isalnum() else rf"\U{ord(character):08x}"


class _Parser:
    def __init__(self, pattern: str, flags: str) -> None:
        self._pattern = pattern
        self._position = 0
        self._flags = frozenset(flags)
        self._group_count = 0
        self._group_names: dict[str, int] = {}
        self.switches_flags = False

    def at_end(self) -> bool:
        return not self._peek()

    def with_references(self, source: str) -> str:
        # Java accepts a reference to a group that does not exist, and never matches it.
        return re.sub(r"\\g<(\d+)>", lambda found: found[0] if int(found[1]) <= self._group_count else NOTHING, source)

    def branches(self, depth: int) -> list[list[_Piece]]:
        if depth > MAX_GROUP_DEPTH:
            raise UnsupportedPatternError(f"its groups nest more than {MAX_GROUP_DEPTH} deep")
        branches: list[list[_Piece]] = [[]]
        while self._peek() not in ("", ")"):
            if self._accept("|"):
                branches.append([])
            elif piece := self._atom(depth):
                repeat = self._quantifier()
                branches[-1].append(_Piece(f"(?:{piece.source}){repeat}") if repeat else piece)
        return branches

    def _atom(self, depth: int) -> _Piece | None:
        if self._peek() == "{":
            return _Piece("")  # Java lets a counted repeat apply to nothing.
        character = self._next()
        match character:
            case "*" | "+" | "?":
                raise InvalidPatternError(f"dangling {character}")
            case "(":
                return self._group(depth + 1)
            case "[":
                return _Piece(self._cased(self._set(depth + 1)))
            case "\\":
                return self._escape()
            case ".":
                return _Piece(ANYTHING if "s" in self._flags else f"[^{self._line_ends()}]")
            case "^" if "m" in self._flags:
                return _Piece(rf"(?<![^{self._line_ends()}]){self._not_inside_crlf()}(?!\Z)", anchor="^")
            case "^":
                return _Piece(r"\A", anchor="^")
            case "$" if "m" in self._flags:
                return _Piece(rf"(?![^{self._line_ends()}]){self._not_inside_crlf()}", anchor="$")
            case "$":
                return _Piece(self._end_of_last_line(), anchor="$")
        return self._literal(character)

    def _quantifier(self) -> str:
        if self._peek() in ("*", "+", "?"):
            repeat = self._next()
        elif self._accept("{"):
            least = self._digits() if self._pattern[self._position : self._position + 1].isdigit() else ""
            most = self._digits() if self._accept(",") else least
            too_long = max(len(least.lstrip("0")), len(most.lstrip("0"))) > 10
            if not least or not self._accept("}") or too_long or not int(least) <= int(most or least) < 2**31:
                raise InvalidPatternError("illegal repetition")
            if int(least) > MAX_REPEAT:
                raise UnsupportedPatternError(f"it repeats something more than {MAX_REPEAT:,} times")
            repeat = f"{{{least},{most}}}"
        else:
            return ""
        return repeat + (self._next() if self._peek() in ("?", "+") else "")

    def _group(self, depth: int) -> _Piece | None:
        outer = self._flags
        opening = "("
        if not self._accept("?"):
            self._group_count += 1
        elif kind := self._take(r"[:=!>]|<[=!]"):
            opening = f"(?{kind[0]}"
        elif name := self._take(r"<([a-zA-Z][a-zA-Z0-9]*)>"):
            if name[1] in self._group_names:
                raise InvalidPatternError("repeated group name")
            self._group_names[name[1]] = self._group_count = self._group_count + 1
        else:
            self._switch_flags()
            if self._accept(")"):
                return None  # The flags last to the end of the enclosing group.
            self._expect(":")
            opening = "(?:"
        body = _joined(self.branches(depth))
        self._expect(")")
        self._flags = outer
        return _Piece(f"{opening}{body})")

    def _switch_flags(self) -> None:
        switch = self._expect(r"([idmsuxUc]*)(?:-([idmsuxUc]*))?")
        on, off = (set((letters or "").replace("U", "Uu")) for letters in switch.groups())
        if "c" in on:
            raise UnsupportedPatternError("it asks for canonical equivalence")
        self._flags = (self._flags | on) - off
        self.switches_flags = True

    def _escape(self) -> _Piece:
        if self._take(r"b\{g\}"):
            raise UnsupportedPatternError(r"it uses \b{g}")
        if letter := self._take("[AGzZRXbB]"):
            word = shorthand("w", unicode="U" in self._flags)
            sources = {
                "A": r"\A",
                "G": r"\A",
                "z": r"\Z",
                "Z": self._end_of_last_line(),
                "R": r"(?:\r\n|[\n-\r\x85\u2028\u2029])",
                "X": r"\X",
                "b": f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))",
                "B": f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}))",
            }
            return _Piece(sources[letter[0]])
        if digit := self._take("[1-9]"):
            group = int(digit[0])
            # Further digits belong to the reference only while such a group exists.
            while self._peek() in tuple("0123456789") and group * 10 + int(self._peek()) <= self._group_count:
                group = group * 10 + int(self._next())
            return self._reference(group)
        if name := self._take(r"k<([a-zA-Z0-9]+)>"):
            if name[1] not in self._group_names:
                raise InvalidPatternError("unknown group name")
            return self._reference(self._group_names[name[1]])
        if members := self._class_escape():
            return _Piece(members)
        return self._literal(self._character_escape())

    def _reference(self, group: int) -> _Piece:
        flags = "" if "i" not in self._flags else "i-f" if "u" in self._flags else "ai-f"
        return _Piece(rf"(?{flags}:\g<{group}>)")

    def _class_escape(self) -> str | None:
        unicode = "U" in self._flags
        if letter := self._take("[dDsSwWhHvV]"):
            return shorthand(letter[0], unicode=unicode)
        if name := self._take(r"([pP])(?:\{([^}]*)\}|([^{]))"):
            members = named_class(name[2] or name[3] or "", unicode=unicode, ignore_case="i" in self._flags)
            if members is None:
                raise InvalidPatternError("unknown character property")
            return members if name[1] == "p" else f"[^{members}]"
        return None

    def _character_escape(self) -> str:
        if octal := self._take("0([0-3][0-7]{2}|[0-7]{1,2})"):
            return chr(int(octal[1], 8))
        if pair := self._take(r"u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})"):
            return bytes.fromhex(pair[1] + pair[2]).decode("utf-16-be")
        if code := self._take(r"x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|x\{0*((?:10|[0-9a-fA-F])?[0-9a-fA-F]{1,4})\}"):
            return chr(int(code[1] or code[2] or code[3], 16))
        if control := self._take(r"c([\s\S])"):
            return chr(ord(control[1]) ^ 64)
        if name := self._take(r"N\{([^}]*)\}"):
            try:
                return unicodedata.lookup(name[1].strip())[0]
            except KeyError:
                raise InvalidPatternError("unknown character name") from None
        character = self._expect("[^0-9A-Za-z]|[tnrfae]")[0]
        return _CONTROLS.get(character, character)

    def _set(self, depth: int) -> str:
        """A bracketed class, after its `[`. Negation applies last, to the intersection of the unions."""
        if depth > MAX_GROUP_DEPTH:
            raise UnsupportedPatternError(f"its classes nest more than {MAX_GROUP_DEPTH} deep")
        negation = "^" if self._take(r"\^") else ""
        unions = [""]
        while not (any(unions) and self._accept("]")):
            if self._accept("["):
                unions[-1] += self._set(depth + 1)
            elif self._take("&&"):
                if not any(unions) and self._peek() in ("]", "&"):
                    raise InvalidPatternError("bad class syntax")
                unions.append("")
            else:
                unions[-1] += self._set_member()
        return f"[{negation}{'&&'.join(f'[{union}]' for union in unions if union)}]"

    def _set_member(self) -> str:
        low = self._next()
        if low == "\\":
            if members := self._class_escape():
                return members
            low = self._character_escape()
        high = low
        if self._peek() == "-" and self._take(r"-(?![\[\]])"):
            high = self._next()
            high = self._character_escape() if high == "\\" else high
            if high < low:
                raise InvalidPatternError("illegal character range")
        ranges = [(low, high)]
        if "i" in self._flags:
            letters = (max(low, "a"), min(high, "z")), (max(low, "A"), min(high, "Z"))
            ranges += [(first.swapcase(), last.swapcase()) for first, last in letters if first <= last]
        return "".join(f"{_escaped(first)}-{_escaped(last)}" for first, last in ranges)

    def _literal(self, character: str) -> _Piece:
        source = _escaped(character)
        if "i" in self._flags and character.isascii() and character.isalpha():
            source = f"[{character}{character.swapcase()}]"
        return _Piece(self._cased(source), character)

    def _cased(self, source: str) -> str:
        """ASCII letters are spelt out in both cases. Others ignore case only under the flag `u`, one for one."""
        return f"(?i-f:{source})" if self._flags >= {"i", "u"} else source

    def _line_ends(self) -> str:
        return r"\n" if "d" in self._flags else _LINE_END

    def _not_inside_crlf(self) -> str:
        return "" if "d" in self._flags else _NOT_INSIDE_CRLF

    def _end_of_last_line(self) -> str:
        return r"(?=\n?\Z)" if "d" in self._flags else rf"(?=(?:\r\n|[{_LINE_END}])?\Z){_NOT_INSIDE_CRLF}"

    def _digits(self) -> str:
        digits = ""
        while "0" <= self._peek() <= "9":
            digits += self._next()
        return digits

    def _peek(self) -> str:
        if "x" in self._flags:
            self._take(_IGNORED)
        return self._pattern[self._position : self._position + 1]

    def _next(self) -> str:
        character = self._peek()
        if not character:
            raise InvalidPatternError("unexpected end")
        self._position += 1
        return character

    def _accept(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _take(self, syntax: str | re.Pattern[str]) -> re.Match[str] | None:
        found = re.compile(syntax).match(self._pattern, self._position)
        if found:
            self._position = found.end()
        return found

    def _expect(self, syntax: str) -> re.Match[str]:
        found = self._take(re.escape(syntax) if len(syntax) == 1 else syntax)
        if not found:
            raise InvalidPatternError(f"unexpected character at {self._position}")
        return found

"""Finds what was typed into password fields.

Only a trace shows what kind of field a call typed into. Text that may have gone into a password field is left out.
"""

import re
from collections.abc import Collection, Iterable

from trailsift.snapshot.formats.playwright.attempts import ReportedStep
from trailsift.snapshot.formats.playwright.calls import TYPING, name_and_args
from trailsift.snapshot.jsonio import text

LEFT_OUT = "[not stored]"
_NAMES_A_PASSWORD = re.compile(r"passw(?:or)?d|passwort|passcode|passphrase|(?<![a-z])(?:pwd|pass|pin)(?![a-z])", re.I)
_PASSWORD_INPUT = re.compile(r"""<input\b[^\n]*\btype=["']?password[^\n]*""", re.IGNORECASE)
_VALUE = re.compile(r'(?<![\w-])value="([^"]*)"')
_LOGGED_TYPING = re.compile(r'\b(fill|type|pressSequentially|insertText)\("(.*)"\)')
_COMPARED = re.compile(r'^\s*(?:- unexpected value|(?:Expected|Received)(?: string)?:) +"(.*)"$', re.MULTILINE)
# Shorter text is left out only where it stands alone, as a longer title might hold it by chance.
_SHORTEST_IN_TITLES = 4


def names_a_password(name: str) -> bool:
    return _NAMES_A_PASSWORD.search(name) is not None


class Typing:
    """`in_password_fields` and `in_other_fields` are the values that the page's snapshots show."""

    def __init__(self, in_password_fields: Iterable[str], in_other_fields: Collection[str]) -> None:
        self.passwords = set(in_password_fields)
        self._harmless = set(in_other_fields) - self.passwords

    def leave_out_of(self, steps: list[ReportedStep]) -> None:
        doubtful = set()
        for call in (step for step in steps if step.kind == "call"):
            name, args = name_and_args(call)
            key = "value" if name == "fill" else "text"
            if name not in TYPING or not (typed := text(args.get(key))):
                continue
            locator = text(args.get("locator"), args.get("selector"), args.get("target")) or ""
            if _PASSWORD_INPUT.search(call.element or "") or names_a_password(locator):
                self.passwords.add(typed)
            elif typed not in self.passwords and (call.element or typed in self._harmless):
                self._harmless.add(typed)
                continue
            doubtful.add(typed)
            call.args = args | {key: LEFT_OUT}
        in_titles = sorted((each for each in doubtful if len(each) >= _SHORTEST_IN_TITLES), key=len, reverse=True)
        for step in steps:
            step.error = self.left_out_of(step.error)
            for typed in in_titles if step.kind == "step" else ():
                step.title = step.title.replace(typed, LEFT_OUT)

    def left_out_of(self, message: str | None) -> str | None:
        """An error's call log repeats the text, and shows the field."""
        if not message:
            return message
        if fields := _PASSWORD_INPUT.findall(message):
            self.passwords.update(value for field in fields for value in _VALUE.findall(field))
            self.passwords.update(typed for _, typed in _LOGGED_TYPING.findall(message))
            self.passwords.update(_COMPARED.findall(message) if "toHaveValue" in message else ())
        return _LOGGED_TYPING.sub(self._unless_harmless, message)

    def _unless_harmless(self, logged: re.Match[str]) -> str:
        return logged[0] if logged[2] in self._harmless - self.passwords else f'{logged[1]}("{LEFT_OUT}")'

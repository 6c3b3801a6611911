"""Hides what was typed into password fields, for the report."""

from functools import cached_property

from trailsift.snapshot.formats.trailblaze.layout import LOG_FILE
from trailsift.snapshot.formats.trailblaze.passwords import passwords_in
from trailsift.snapshot.inputs.files import SessionFiles
from trailsift.snapshot.privacy.spans import replaced
from trailsift.snapshot.privacy.values import Secrets


class Passwords:
    def __init__(self, files: SessionFiles) -> None:
        self._files = files

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(
            each
            for name in filter(LOG_FILE.fullmatch, self._files.sizes)
            for each in passwords_in(self._files.read(name))
        )

    def hide(self, text: str) -> str:
        return replaced(text, self._secrets.find(text, "text"))

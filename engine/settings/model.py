"""What `trailsift.toml` may hold. Plain dataclasses, so that pydantic is loaded only where there is a file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import ClassVar, TypedDict

from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.filters import parse_tags
from trailsift.snapshot.keep import parse_parts

# What `KnownIssue.covers` reads.


class FailureRow(TypedDict):
    """What a known issue asks of a row of `failures`."""

    test: str | None
    device: str | None
    failure_group: str
    cause: str | None
    message: str | None


FAILURE_COLUMNS = ", ".join(FailureRow.__annotations__)
GROUP_ID = re.compile("[0-9a-f]{12}")


class _Section:
    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}


class BadValueError(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True, kw_only=True)
class KnownIssue(_Section):
    """Everything that is given must hold of a failure."""

    link: str
    group: str | None = None
    test: str | None = None
    device: str | None = None
    # A regular expression, searched for in the failure's message and cause.
    message: str | None = None
    # The last day on which it counts, in UTC.
    expires: date | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if not (self.group or self.test):
            raise BadValueError("", 'names no failure. Add group = "ID", from `trailsift failures`, or test = "NAME"')
        if self.group is not None and not GROUP_ID.fullmatch(self.group):
            raise BadValueError("group", "is not a group's id. Copy all 12 characters from `trailsift failures`")
        if not self.link.strip():
            raise BadValueError("link", "is empty. Give the address of the ticket")
        try:
            matches_all = self.message is not None and re.search(self.message, "")
        except re.error as error:
            raise BadValueError("message", f"is not a regular expression ({error}). Escape ( [ and *") from None
        if matches_all:
            raise BadValueError("message", "matches every message. Leave it out, or give some of the text")

    def covers(self, failure: FailureRow) -> bool:
        """Whether it is about a row of `failures`, expired or not."""
        device, texts = (failure["device"] or "").lower(), (failure["cause"] or "", failure["message"] or "")
        return (
            self.group in (None, failure["failure_group"])
            and self.test in (None, failure["test"])
            and (self.device is None or f"-{self.device.lower()}-" in f"-{device}-")
            and (self.message is None or any(re.search(self.message, text) for text in texts))
        )

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC).date()


@dataclass(frozen=True, kw_only=True)
class OwnerRules(_Section):
    """The first of these that names an owner decides."""

    metadata_key: str = "owner"
    # Owners by a glob on the test's name or file. The last that matches counts, as in CODEOWNERS.
    patterns: dict[str, str | list[str]] = field(default_factory=dict)
    # The file, or whether to look in the usual places.
    codeowners: bool | str = True


@dataclass(frozen=True, kw_only=True)
class PackDefaults(_Section):
    """Each adds to what the option of that name gives."""

    keep: list[str] = field(default_factory=list)
    keep_failed: list[str] = field(default_factory=list)
    redact_keys: list[str] = field(default_factory=list)
    allow_keys: list[str] = field(default_factory=list)
    redact_env: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for key in ("keep", "keep_failed"):
            try:
                parse_parts(getattr(self, key))
            except UsageError as error:
                raise BadValueError(key, f"is wrong. {str(error).rstrip('.')}") from None

    def in_force(self, environment: Mapping[str, str], *, redact: bool) -> "PackDefaults":
        """Those that apply to one pack. The team's variables are set in CI, and need not be elsewhere."""
        if not redact:
            return replace(self, redact_keys=[], allow_keys=[], redact_env=[])
        return replace(self, redact_env=[name for name in self.redact_env if environment.get(name)])


@dataclass(frozen=True, kw_only=True)
class Decisions(_Section):
    store: str | None = None
    against: str | None = None
    pack: PackDefaults = field(default_factory=PackDefaults)
    owners: OwnerRules = field(default_factory=OwnerRules)
    known: list[KnownIssue] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            parse_tags([] if self.against is None else [self.against])
        except UsageError:
            raise BadValueError("against", 'is not a tag. Write it like against = "branch=main"') from None


@dataclass(frozen=True)
class Settings:
    # What its paths are relative to: the file's folder, else the repository's root, else the current folder.
    root: Path
    file: Path | None = None
    decided: Decisions = field(default_factory=Decisions)

    @property
    def found_at(self) -> Path:
        """The path from which `find_settings` gives these again."""
        return self.file or self.root

    @property
    def store(self) -> str | None:
        store = self.decided.store
        return store if not store or "://" in store else str(self.root / Path(store).expanduser())

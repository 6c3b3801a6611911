"""Finds and reads `trailsift.toml`, and says what is wrong with it by key."""

import os
from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from trailsift.engine.settings.model import BadValueError, Decisions, KnownIssue, OwnerRules, PackDefaults, Settings
from trailsift.snapshot.errors import UsageError
from trailsift.snapshot.inputs.paths import Input

FILE_NAME = "trailsift.toml"
_SECTIONS: dict[str, Any] = {"": Decisions, "pack": PackDefaults, "owners": OwnerRules, "known": KnownIssue}
# By the first word of pydantic's name for the error.
_WANTED = {
    "string": "text in quotes",
    "list": 'a list, such as ["a", "b"]',
    "dict": "a table",
    "bool": "true, false or a path in quotes",
    "date": "a date, such as 2027-03-31",
}


def find_settings(start: Input | None = None) -> Settings:
    """From the nearest file at or above a folder, within its repository. `start` may also be the file itself."""
    here = Path(os.path.abspath(start or "."))
    if here.is_file():
        return Settings(here.parent, here, _read(here))
    if not here.is_dir():
        raise UsageError(f"There is no {FILE_NAME} or folder at {start}.")
    for folder in (here, *here.parents):
        if os.path.isfile(file := folder / FILE_NAME):
            return Settings(folder, file, _read(file))
        if os.path.exists(folder / ".git"):
            return Settings(folder)
    return Settings(here)


def read_text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None


def _read(file: Path) -> Decisions:
    return parse_settings(read_text(file), file)


def parse_settings(text: str, file: Path) -> Decisions:
    import tomllib

    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(Decisions).validate_python(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    except ValidationError as error:
        faults = dict(map(_fault, reversed(error.errors())))
        raise UsageError("\n".join(f"{file}: {key} {fault}." for key, fault in reversed(faults.items()))) from None


def _fault(error: Mapping[str, Any]) -> tuple[str, str]:
    """The key, as a person would point at it, and what to do about it."""
    place, kind = list(error["loc"]), error["type"]
    if isinstance(cause := error.get("ctx", {}).get("error"), BadValueError):
        place, fault = [*place, cause.key], str(cause)
    elif kind == "missing":
        fault = f'is missing. Add {place[-1]} = "..."'
    elif kind == "unexpected_keyword_argument":
        valid = [each.name for each in fields(_SECTIONS[place[0] if len(place) > 1 else ""])]
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(place[-1], valid, n=1))
        fault = f"is not a setting.{hint} Valid here: {', '.join(valid)}"
    elif place == ["known"] or kind == "dataclass_type":
        fault = f"must be a table. Start {'each with [[known]]' if place[0] == 'known' else f'it with [{place[0]}]'}"
    else:
        fault = f"must be {_WANTED.get(kind.partition('_')[0], error['msg'])}"
        if place[0] == "owners":
            # Pydantic adds the member of the union that it tried.
            place = place[: 3 if place[1:2] == ["patterns"] else 2]
    parts = (f" (number {part + 1})" if isinstance(part, int) else f".{part}" for part in place if part != "")
    return "".join(parts).lstrip("."), fault

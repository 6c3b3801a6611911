"""Supplies the default store to every command that was not given one."""

import os
from typing import Any

from trailsift.cli.arguments import STORE_VARIABLE
from trailsift.snapshot.inputs.locations import is_store, is_url


def default_store() -> str | None:
    from trailsift.engine.settings.file import find_settings

    return os.environ.get(STORE_VARIABLE) or find_settings().store


def with_default_store(command: Any, arguments: list[str]) -> list[str]:
    """The arguments with the store put in, where the command has a parameter that TRAILSIFT_STORE can stand for.

    Typer's own use of the variable would take the test in `why TEST` for the store.
    """
    wanted = next((each for each in command.params if each.envvar == STORE_VARIABLE), None)
    if wanted is None or not {"--help", "-h"}.isdisjoint(arguments):
        return arguments
    if wanted.param_type_name == "option":
        is_given = any(each.partition("=")[0] in wanted.opts for each in arguments)
        return arguments if is_given or not (store := default_store()) else [wanted.opts[0], store, *arguments]
    slots = [each for each in command.params if each.param_type_name == "argument"]
    given = _positional(command, arguments)
    has_room = len(given) < len(slots) or slots[-1].nargs == -1
    # With one too few, the store is what is missing. Otherwise a first argument that names nothing is not one.
    is_missing = len(given) < max(1, sum(each.required for each in slots)) and not any(map(_is_store, given[:1]))
    if is_missing or (len(slots) > 1 and has_room and not _exists(given[0])):
        return [store, *arguments] if (store := default_store()) else arguments
    return arguments


def _positional(command: Any, arguments: list[str]) -> list[str]:
    takes_value = {flag for each in command.params if not getattr(each, "is_flag", True) for flag in each.opts}
    found, rest = list[str](), iter(arguments)
    for each in rest:
        if each == "--":
            found += rest
        elif each in takes_value:
            next(rest, None)
        elif not each.startswith("-"):
            found.append(each)
    return found


def _is_store(location: str) -> bool:
    return is_url(location) or (os.path.isdir(location) and is_store(location))


def _exists(location: str) -> bool:
    return is_url(location) or os.path.exists(location)
